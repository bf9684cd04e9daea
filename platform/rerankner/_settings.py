"""Settings in YAML: finding their files, parsing them, and saying what is wrong with them."""

import re
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from rerankner._errors import InputError, quote, suggest
from rerankner.corpus.files import read_file
from rerankner.corpus.source import Source

_Settings = TypeVar("_Settings", bound="Strict")
SUFFIXES = (".yaml", ".yml")


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


def as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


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
    package = Path(__file__).parent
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


def validate(kind: type[_Settings], settings: Mapping[str, Any], where: str) -> _Settings:
    try:
        return kind.model_validate(settings)
    except ValidationError as error:
        problems = error.errors()
    # A misspelt key also leaves the right one missing, and the misspelling is the cause.
    problem = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
    path: list[str] = []
    section: type[Strict] = kind
    for part in problem["loc"]:
        if problem["type"] == "extra_forbidden" and part not in section.model_fields:
            key = ".".join([*path, str(part)])
            raise InputError(f"{where}: there is no setting {key!r}. {suggest(str(part), section.model_fields)}")
        if part in section.model_fields:
            path.append(str(part))
            annotation = section.model_fields[str(part)].annotation
            kinds = (annotation, *get_args(annotation))
            section = next((inner for inner in kinds if isinstance(inner, type) and issubclass(inner, Strict)), section)
    key, message = ".".join(path), problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "missing":
        raise InputError(f"{where}: the setting {key!r} is required.")
    if problem["type"] == "value_error" and isinstance(problem["input"], dict):  # a section's own check
        raise InputError(f"{where}: {message}.")
    if problem["type"] == "model_type":
        message = f"it should hold settings such as {next(iter(section.model_fields))!r}"
    message = message[0].lower() + message[1:].rstrip(".")
    raise InputError(
        f"{where}: {key} is {quote(problem['input'])}, but {message.replace('input should', 'it should')}."
    )
