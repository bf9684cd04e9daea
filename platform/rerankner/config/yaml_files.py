"""Finds and parses the YAML files that settings come in."""

import re
from collections.abc import Hashable
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from rerankner._errors import InputError, quote, suggest, trying_to
from rerankner._files import user_path
from rerankner._package import SHIPPED
from rerankner._settings import MAX_YAML
from rerankner.corpus.reading.source import Source

SUFFIXES = (".yaml", ".yml")


class _Loader(yaml.SafeLoader):
    def construct_document(self, node: yaml.Node) -> Any:
        if _written_out(node, {}) > MAX_YAML:
            raise yaml.YAMLError(f"with its aliases written out, it is over the limit of {MAX_YAML} characters")
        return super().construct_document(node)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            value = super().construct_object(node, deep)
            if isinstance(value, int):
                float(value)  # a larger one could not even be shown in a message
        except (ArithmeticError, AttributeError, LookupError, ValueError):  # PyYAML trusts a tag such as !!bool
            problem = f"{quote(node.value)} cannot be read as {node.tag.rpartition(':')[2]}"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from None
        return value

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        """PyYAML would keep the last of two equal keys, and drop the first without a word."""
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _written_out(node: yaml.Node, sizes: dict[yaml.Node, int | None]) -> int:
    """About how many characters the node would take without aliases."""
    if isinstance(node, yaml.ScalarNode):
        return 1 + len(node.value)
    if node not in sizes:
        sizes[node] = None
        parts = chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else node.value
        sizes[node] = 1 + sum(_written_out(part, sizes) for part in parts)
    if (size := sizes[node]) is None:
        raise yaml.MarkedYAMLError(problem="an alias refers to something that holds it", problem_mark=node.start_mark)
    return size


# YAML 1.1 takes 2e-5 for a string.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?[0-9]+\.?[0-9]*[eE][-+]?[0-9]+$"), list("-+0123456789")
)


def parse_yaml(text: str, name: str) -> Any:
    if len(text) > MAX_YAML:
        raise InputError(f"{name} is over the limit of {MAX_YAML} characters for settings. Is it a data file?")
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{name}{line}: not valid YAML: {error.problem}.") from None
    except RecursionError:
        raise InputError(f"{name}: not valid YAML: it is nested too deeply.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{name}: not valid YAML: {' '.join(str(error).split())}.") from None


def read_yaml(path: Path) -> dict[str, Any]:
    with trying_to(f"read {path}"), path.open("rb") as file:
        content = file.read(4 * MAX_YAML + 8)  # enough to be over the limit in any encoding
    settings = parse_yaml(Source(str(path), content).text, str(path))
    if not isinstance(settings, dict):
        raise InputError(f"{path}: expected settings as `key: value` lines, but found {quote(settings)}.")
    return settings


def is_shipped_name(reference: str) -> bool:
    return "/" not in reference and reference not in (".", "..") and not reference.endswith(SUFFIXES)


def find_yaml(reference: str, shipped_in: str) -> Path:
    """A path as it is; a bare name, in the package's `jobs` or `tune_spaces`."""
    if not is_shipped_name(reference):
        return user_path(reference)
    folder = SHIPPED / shipped_in
    files = list(folder.rglob("*.yaml"))
    names = {path.stem: path for path in files} | {f.parent.name: f.parent for f in files if f.parent != folder}
    if reference not in names:
        raise InputError(
            f"Nothing called {quote(reference)} is shipped in {shipped_in}/. {suggest(reference, names)} "
            "A path of your own needs a slash or .yaml."
        )
    return names[reference]
