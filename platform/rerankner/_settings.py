"""What all settings have in common: their limits, and how a wrong one is explained."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rerankner._errors import InputError, quote, suggest

_Settings = TypeVar("_Settings", bound="Strict")

# Marks a stage's input that cannot change the result: a title, say, or what another input's checksum stands for.
IGNORED = "ignored"

# Each limit is far above real use, and keeps a slip from taking all the memory hours later.
MAX_CONTEXT = 512
MAX_BEAMS = 1000
MAX_PASSES = 1000
MAX_CHOICES = 1000  # of one setting in a search space
MAX_FOLDS = 100
MAX_TRIALS = 10_000  # of a search for the base
MAX_GRID = 100_000
MAX_YAML = 1 << 20  # characters, with its aliases written out

Count = Annotated[int, Field(gt=0, le=10**9)]
Epochs = Annotated[int, Field(gt=0, le=10**6)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


def setting(default: Any, meaning: str, **checks: Any) -> Any:
    """The meaning is the setting's row in docs/reference/settings.md."""
    return Field(default, description=meaning, **checks)


def as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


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
