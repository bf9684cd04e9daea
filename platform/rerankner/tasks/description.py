"""A model folder's `model.json`: all about a model but its network."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from rerankner._errors import InputError, check_format_version
from rerankner._settings import Strict, validate
from rerankner.config.limits import MAX_BEAMS
from rerankner.corpus.chains import LABEL
from rerankner.model.mentions.evidence import MAX_WIDTH
from rerankner.scoring.recall import Recalls
from rerankner.tasks.reranking.features import Features
from rerankner.tasks.reranking.reranker import Overlap

FILE = "model.json"
FORMAT_VERSION = 3  # of a portable model. Another is written as the lowest that has all that it needs

_TASK_KEYS_OF_1 = {"name", "labels", "steps_a_word", "singletons", "joins"}


class Line(Strict):
    slope: PositiveFloat = 1.0
    intercept: float = 0.0


class Scorer(Strict):
    width: Annotated[int, Field(ge=1, le=MAX_WIDTH)]
    gaps: bool


class Hashing(Strict):
    salt: str
    slots: PositiveInt


class Combiner(Strict):
    weights: dict[str, float]
    label_weights: list[float]
    overlaps: list[Overlap]
    gap_threshold: Annotated[float, Field(ge=0, le=1)] | None
    lexicon: Hashing | None = None


class Description(Strict):
    model_config = ConfigDict(extra="ignore")

    format_version: int
    network: Literal["small", "bart"]
    task: dict[str, Any]
    beams: Annotated[int, Field(ge=1, le=MAX_BEAMS)]
    length_power: Literal[0, 1]
    threshold: Annotated[float, Field(ge=0, le=1)] | None = None
    calibrator: Line = Line()
    scorer: Scorer | None = None
    reranker: Combiner | None = None
    portable: bool = False
    recalls: Recalls | None = None

    @model_validator(mode="after")
    def _reranker_fits(self) -> Self:
        if (reranker := self.reranker) and not (
            self.scorer
            and self.threshold is not None
            and reranker.weights.keys() <= set(Features._fields)
            and len(reranker.label_weights) == len(self.task.get("labels") or [LABEL])
        ):
            raise ValueError("a reranker needs a scorer, a threshold, and a weight for each label, and known features")
        return self

    def write(self, folder: Path) -> None:
        (folder / FILE).unlink(missing_ok=True)  # it may be a hard link
        (folder / FILE).write_text(json.dumps(self.model_dump(exclude_unset=True), indent=2) + "\n", encoding="utf-8")


def least_version(task: Mapping[str, Any], has_scorer: bool) -> int:
    return 2 if has_scorer or task.keys() - _TASK_KEYS_OF_1 else 1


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
