"""A model folder's `model.json`: all about a model but its network."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, PositiveInt, model_validator

from rerankner._errors import InputError, check_format_version
from rerankner._settings import Strict, validate
from rerankner.config.limits import MAX_BEAMS
from rerankner.corpus.chains import LABEL
from rerankner.model.mentions.evidence import MAX_WIDTH
from rerankner.scoring.recall import Recalls
from rerankner.tasks.reranking.policy import Combiner, Overlap

FILE = "model.json"
FORMAT_VERSION = 4

_Threshold = Annotated[float, Field(ge=0, le=1)] | None


class StoredScorer(Strict):
    width: Annotated[int, Field(ge=1, le=MAX_WIDTH)]
    gaps: bool


class StoredLexicon(Strict):
    salt: str
    slots: PositiveInt


class StoredCombiner(Strict):
    reads_scorer: bool
    weights: dict[str, float]  # a feature that came after the model was fitted has none
    label_weights: list[float]
    lexicon: StoredLexicon | None = None


class Description(Strict):
    model_config = ConfigDict(extra="ignore")

    format_version: int
    network: Literal["small", "bart"]
    task: dict[str, Any]
    beams: Annotated[int, Field(ge=1, le=MAX_BEAMS)]
    scorer: StoredScorer | None = None
    portable: bool = False
    combiner: StoredCombiner
    threshold: _Threshold = None
    gap_threshold: _Threshold = None
    overlaps: list[Overlap]
    length_power: Literal[0, 1]
    recalls: Recalls | None = None

    @model_validator(mode="after")
    def _combiner_fits(self) -> Self:
        reads_scorer, labels = self.combiner.reads_scorer, self.task.get("labels") or [LABEL]
        if (
            (reads_scorer and not self.scorer)
            or self.combiner.weights.keys() - Combiner(reads_scorer=reads_scorer).features._fields
            or len(self.combiner.label_weights) != len(labels) * reads_scorer
        ):
            raise ValueError("the combiner's weights do not fit the model's scorer and labels")
        return self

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
    try:
        return validate(Description, content if content["format_version"] == 4 else _from_1_to_3(content), where)
    except (AttributeError, LookupError, TypeError) as error:
        raise InputError(f"{where}: {error!r}") from None


def _from_1_to_3(old: dict[str, Any]) -> dict[str, Any]:
    """These had either a `reranker`, or a `calibrator` of the beam's mass."""
    if reranker := old.get("reranker"):
        combiner = {key: reranker.get(key) for key in ("weights", "label_weights", "lexicon")}
        new = {key: reranker[key] for key in ("overlaps", "gap_threshold")}
    else:
        line = old.get("calibrator", {})
        combiner = {"weights": {"bias": line.get("intercept", 0), "mass": line.get("slope", 1)}, "label_weights": []}
        new = {"overlaps": ["read together"]}
    task = {"window" if key == "familiar" else key: value for key, value in old["task"].items()}
    return old | new | {"format_version": 4, "task": task, "combiner": combiner | {"reads_scorer": bool(reranker)}}
