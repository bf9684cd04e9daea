"""A model folder: its `model.json`, which says all about the model but its network, and the files beside that."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, PositiveFloat, PositiveInt, model_validator
from safetensors.numpy import load, save

from rerankner._checksums import first_damaged, write_list
from rerankner._errors import InputError, RerankNERError, check_format_version, trying_to
from rerankner._settings import MAX_BEAMS, Strict, validate
from rerankner.corpus.chains import LABEL
from rerankner.corpus.terms import Term, Terms
from rerankner.facts.concepts import learned
from rerankner.facts.concepts.store import load_linker
from rerankner.facts.policy import FactPolicy, Source
from rerankner.facts.questions import Rule
from rerankner.network.span_logits import MAX_WIDTH
from rerankner.network.subwords import Subwords
from rerankner.rerank.lexicon import Lexicon
from rerankner.rerank.policy import Combiner, Overlap, Policy
from rerankner.scoring.recall import Recalls
from rerankner.tasks import task_from_spec
from rerankner.tasks.entities.gazetteer import Gazetteer
from rerankner.tasks.task import Task

FILE = "model.json"
FORMAT_VERSION = 4

_Threshold = Annotated[float, Field(ge=0, le=1)] | None
BACKBONE, CONCEPTS, GRAPHS, TERMS = "backbone", "concepts", "graphs", "terms.json"
GAZETTEER = "gazetteer.safetensors"
WEIGHTS, COUNTS, _EMBEDDINGS = "weights.safetensors", "lexicon.safetensors", "embeddings.onnx"
LEARNED_NAMES = f"the phrases that had a concept in training ({CONCEPTS}/{learned.FILE})"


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
    certainty: PositiveFloat | None = None  # without one, the beam is searched everywhere


class StoredRule(Strict):
    weights: dict[str, float]
    threshold: Annotated[float, Field(ge=0, le=1)]


class Description(Strict):
    model_config = ConfigDict(extra="ignore")

    format_version: int
    network: Literal["small", "bart"]
    task: dict[str, Any]
    beams: Annotated[int, Field(ge=1, le=MAX_BEAMS)]
    scorer: StoredScorer | None = None
    reads_matches: bool = False
    portable: bool = False
    combiner: StoredCombiner
    threshold: _Threshold = None
    gap_threshold: _Threshold = None
    overlaps: list[Overlap]
    length_power: Literal[0, 1]
    recalls: Recalls | None = None
    rules: dict[Source, dict[str, StoredRule]] = Field(default_factory=dict)  # of its facts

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


@contextmanager
def opened(folder: Path) -> Iterator[Description]:
    """Checks its files. What fails in the block is put down to them, as each library has errors of its own for that."""
    with trying_to(f"read the model in {folder}"):
        description = read_description(folder)
        needed = _EMBEDDINGS if description.portable else WEIGHTS
        if damaged := first_damaged(folder, needed):
            raise InputError(
                f"The model in {folder} is damaged: {damaged} is missing, or is not as it was saved. "
                "Copy or export the model again."
            )
        with suppress(FileNotFoundError):  # safetensors reports a file that it may not read as missing
            (folder / needed).open("rb").close()
    try:
        yield description
    except (ImportError, MemoryError, RerankNERError):
        raise
    except Exception as error:
        raise InputError(f"The model in {folder} is damaged or incomplete: {error!r}") from None


def load_policy(description: Description, folder: Path) -> Policy:
    stored, lexicon = description.combiner, Lexicon()
    if stored.lexicon:
        counts = load((folder / COUNTS).read_bytes())["counts"]
        lexicon = Lexicon(stored.lexicon.salt, stored.lexicon.slots, dict(counts.tolist()))
    features = Combiner(reads_scorer=stored.reads_scorer).features._fields
    weights = (*(stored.weights.get(name, 0) for name in features), *stored.label_weights)
    return Policy(
        combiner=Combiner(weights, stored.reads_scorer, lexicon, stored.certainty or math.inf),
        threshold=description.threshold,
        gap_threshold=description.gap_threshold,
        overlaps=tuple(description.overlaps),
        length_power=description.length_power,
        recalls=description.recalls,
    )


def save_policy(policy: Policy, folder: Path) -> dict[str, Any]:
    """Writes its lexicon, and returns its part of the description."""
    combiner, features = policy.combiner, policy.combiner.features._fields
    if (lexicon := combiner.lexicon).counts:
        (folder / COUNTS).unlink(missing_ok=True)  # it may be a hard link
        (folder / COUNTS).write_bytes(save({"counts": np.array([*lexicon.counts.items()], np.int64)}))
    stored = StoredCombiner(
        reads_scorer=combiner.reads_scorer,
        weights=dict(zip(features, combiner.weights, strict=False)),
        label_weights=list(combiner.weights[len(features) :]),
        lexicon=StoredLexicon(salt=lexicon.salt, slots=lexicon.slots) if lexicon.counts else None,
        certainty=combiner.certainty if math.isfinite(combiner.certainty) else None,
    )
    as_they_are = {key: getattr(policy, key) for key in ("threshold", "gap_threshold", "length_power", "recalls")}
    return as_they_are | {"combiner": stored, "overlaps": [*policy.overlaps]}


def load_facts(description: Description, folder: Path, subwords: Subwords) -> FactPolicy:
    rules = {
        source: {name: Rule(**dict(rule)) for name, rule in own.items()} for source, own in description.rules.items()
    }
    links = (folder / CONCEPTS).exists()
    return FactPolicy(load_linker(folder / CONCEPTS, subwords, description.task["labels"]) if links else None, rules)


def stored_rules(facts: FactPolicy) -> dict[Source, dict[str, StoredRule]]:
    return {source: {name: StoredRule(**asdict(own[name])) for name in own} for source, own in facts.rules.items()}


def load_task(description: Description, folder: Path) -> Task:
    task: Any = task_from_spec(description.task)
    if description.reads_matches:
        task = replace(task, gazetteer=Gazetteer(**load((folder / GAZETTEER).read_bytes())))
    return _with_stored_terms(task, folder)


def _with_stored_terms(task: Task, folder: Path) -> Task:
    if not (folder / TERMS).exists():
        return task
    return task.with_terms(Terms.of(Term(**each) for each in json.loads((folder / TERMS).read_bytes())))


def save_terms(terms: Terms | None, folder: Path) -> None:
    (folder / TERMS).unlink(missing_ok=True)  # it may be a hard link
    if terms:
        (folder / TERMS).write_bytes(terms.as_json())


def save_gazetteer(gazetteer: Gazetteer | None, folder: Path) -> None:
    (folder / GAZETTEER).unlink(missing_ok=True)  # it may be a hard link
    if gazetteer:
        (folder / GAZETTEER).write_bytes(save({"keys": gazetteer.keys, "labels": gazetteer.labels}))


def backbone_config(folder: Path) -> dict[str, Any]:
    return dict(json.loads((folder / BACKBONE / "config.json").read_bytes()))


def training_text_in(folder: Path) -> list[str]:
    """The parts of a model, besides its weights, from which words of its training data can be recovered."""
    parts = {
        f"a lexicon ({COUNTS})": (folder / COUNTS).exists(),
        f"a vocabulary of its own (in {BACKBONE}/)": not backbone_config(folder).get("pretrained", True),
        LEARNED_NAMES: (folder / CONCEPTS / learned.FILE).exists(),
    }
    return [part for part, is_there in parts.items() if is_there]


def add_checksums(folder: Path) -> None:
    """The description has none: people may edit it, and it is checked as it is read."""
    write_list(folder, but=FILE)
