"""Finds and parses the YAML files that settings come in."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from rerankner._errors import InputError, quote, suggest
from rerankner.corpus.reading.files import read_file
from rerankner.corpus.reading.source import Source

SUFFIXES = (".yaml", ".yml")


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        """PyYAML would keep the last of two equal keys, and drop the first without a word."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


# YAML 1.1 takes 2e-5 for a string.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?[0-9]+\.?[0-9]*[eE][-+]?[0-9]+$"), list("-+0123456789")
)


def parse_yaml(text: str, name: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{name}{line}: not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{name}: not valid YAML: {error}.") from None


def read_yaml(path: Path) -> dict[str, Any]:
    settings = parse_yaml(Source(str(path), read_file(path)).text, str(path))
    if not isinstance(settings, dict):
        raise InputError(f"{path}: expected settings as `key: value` lines, but found {quote(settings)}.")
    return settings


def is_shipped_name(reference: str) -> bool:
    return "/" not in reference and reference not in (".", "..") and not reference.endswith(SUFFIXES)


def find_yaml(reference: str, shipped_in: str) -> Path:
    """A path as it is; a bare name, in the package's `jobs` or `tune_spaces`."""
    if not is_shipped_name(reference):
        return Path(reference)
    package = Path(__file__).parents[1]
    # A wheel has these folders inside the package, and a checkout at its root.
    folder = (package / "_data" if (package / "_data").is_dir() else package.parents[1]) / shipped_in
    files = list(folder.rglob("*.yaml"))
    names = {path.stem: path for path in files} | {f.parent.name: f.parent for f in files if f.parent != folder}
    if reference not in names:
        raise InputError(
            f"Nothing called {reference!r} is shipped in {shipped_in}/. {suggest(reference, names)} "
            "A path of your own needs a slash or .yaml."
        )
    return names[reference]
