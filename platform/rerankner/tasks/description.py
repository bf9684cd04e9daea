"""A model folder's `model.json`: all about a model but its network."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, PositiveFloat

from rerankner._errors import InputError, check_format_version
from rerankner._settings import Strict, validate
from rerankner.config.limits import MAX_BEAMS

FILE = "model.json"
FORMAT_VERSION = 1


class Line(Strict):
    slope: PositiveFloat = 1.0
    intercept: float = 0.0


class Description(Strict):
    model_config = ConfigDict(extra="ignore")

    format_version: int = FORMAT_VERSION
    network: Literal["small", "bart"]
    task: dict[str, Any]
    beams: Annotated[int, Field(ge=1, le=MAX_BEAMS)]
    length_power: Literal[0, 1]
    threshold: Annotated[float, Field(ge=0, le=1)] | None = None
    calibrator: Line = Line()

    def write(self, folder: Path) -> None:
        (folder / FILE).unlink(missing_ok=True)  # it may be a hard link
        (folder / FILE).write_text(json.dumps(self.model_dump(), indent=2) + "\n", encoding="utf-8")


def read_description(folder: Path) -> Description:
    if not (folder / FILE).is_file():
        raise InputError(f"{folder} is not a model folder: there is no {FILE} in it.")
    where = f"The model in {folder} is damaged. In its {FILE}"
    try:
        content = json.loads((folder / FILE).read_bytes())
    except (RecursionError, ValueError) as error:
        raise InputError(f"{where}: not valid JSON: {error}.") from None
    if not (isinstance(content, dict) and type(content.get("format_version")) is int):
        raise InputError(f"{where}: there is no format_version.")
    check_format_version(content["format_version"], FORMAT_VERSION, f"The model in {folder}")
    return validate(Description, content, where)
