"""`rerankner.evaluate`: models against a gold corpus and against one another, and the page of their mistakes."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from markupsafe import Markup

from rerankner._errors import InputError
from rerankner._files import output_path, write_whole
from rerankner._progress import Progress, show_progress
from rerankner._settings import validate
from rerankner.backends.failures import explained
from rerankner.backends.given import Annotated, as_corpus
from rerankner.corpus.document import Document
from rerankner.corpus.reading.options import ReadSettings
from rerankner.corpus.reading.overwrites import refuse_overwrite
from rerankner.corpus.reading.read import read_corpus
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.seen_text import was_seen
from rerankner.model.loading import Location, Model, as_asked, as_model
from rerankner.model.runtimes import Runtime
from rerankner.model.trained_on import seen_by
from rerankner.reports.pages import Excerpt, excerpt, quoted, standalone_page
from rerankner.review.fact_mistakes import fact_excerpts, fact_tables, score_rows
from rerankner.scoring.confidence import curve
from rerankner.scoring.coreference import chain_report
from rerankner.scoring.entities import entity_report
from rerankner.scoring.mistakes import ERRORS, LINK_ERRORS, Mistake, link_mistakes, mistakes
from rerankner.scoring.significance import interval, paired_interval, resampled_totals
from rerankner.tasks.task import Task

_Rows = list[Sequence[object]]
_Mistakes = list[tuple[int, Mistake]]
"""Each with its document's index."""

_RESAMPLES = 1000
_SHOWN = 100  # mistakes of each kind, on the page
_CHAIN_METRICS = {"mentions": "Mentions", "muc": "MUC", "bcub": "B-cubed", "ceafe": "CEAF-e", "lea": "LEA"}
_SHAPES = {"overlapping": "(overlapping)", "discontinuous": "(discontinuous)", "boundaries": "(labels ignored)"}
_SCORES = ("Precision", "Recall", "F1")
_NOTHING = "(nothing)"

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _ScoredModel:
    name: str
    is_coref: bool
    gold: Sequence[Document]
    predicted: Sequence[Document]
    offered: Sequence[Document]  # at a threshold of 0
    report: dict[str, Any]  # as `score` prints it

    @cached_property
    def mistakes(self) -> _Mistakes:
        """Those that the model was surest of come first."""
        found = []
        for index, documents in enumerate(zip(self.gold, self.predicted, self.offered, strict=True)):
            gold, predicted, offered = (set(each.mentions or ()) for each in documents)
            chances = {mention: mention.confidence or 0 for mention in offered}
            for each in (*mistakes(gold, predicted), *(link_mistakes(gold, predicted) if self.is_coref else ())):
                absent = 1 - chances.get(each.gold, 0) if each.gold else 0
                found.append((index, each, (each.predicted.confidence or 0) if each.predicted else absent))
        return [(index, mistake) for index, mistake, _ in sorted(found, key=lambda each: -each[2])]


@dataclass(frozen=True, kw_only=True)
class EvaluationResult:
    models: list[dict[str, Any]]  # each with `model`, and the keys of `rerankner score --json`
    differences: list[dict[str, Any]]  # each later `model` less the first: its `f1`, and the `interval` of that
    warnings: list[str]


def evaluate(
    *models: Model | Location,
    data: Location | Annotated,
    output: Location | None = None,
    workspace: Location | None = None,
    runtime: Runtime | None = None,
    reading: Mapping[str, Any] | None = None,
    given_mentions: bool = False,
    quiet: bool = False,
) -> EvaluationResult:
    """`data` is a corpus's location, or its documents. `reading` holds the reading settings of a job's `data`.

    `output` names an HTML page of the mistakes. With `given_mentions`, the models get the gold's, and predict the rest.
    """
    if not models:
        raise InputError("Name at least one model to evaluate.")
    location = os.fspath(data) if isinstance(data, str | os.PathLike) else None
    if (page := output_path(output, ".html", ".htm") if output else None) and location:
        refuse_overwrite(page, location)
    settings, notes = validate(ReadSettings, dict(reading or {}), "The reading settings"), Notes()
    with explained(), show_progress(quiet) as progress:
        loaded = [as_model(model, workspace, runtime) for model in models]
        task = _one_task(loaded)
        settings = settings.model_copy(update={"layer": task.traits.layer})
        if isinstance(data, str | os.PathLike):
            gold = read_corpus(os.fspath(data), settings, notes).documents
        else:
            gold = as_corpus(data, settings, notes)
        if not any(document.mentions for document in gold):
            raise InputError(f"{location or 'The list of documents'} has no mentions to score against.")
        gold = [replace(each, id=number) if each.id is None else each for number, each in enumerate(gold, start=1)]
        warnings = notes.warnings()
        for model in loaded:
            warnings += _caveats(model, gold, seen_by(model, workspace))
        for warning in warnings:
            _log.warning("%s", warning)
        scored = [_score(model, gold, given_mentions, progress) for model in loaded]

    first, *later = (task.tallies(gold, each.predicted) for each in scored)
    differences = [
        {
            "model": each.name,
            "f1": each.report["f1"] - scored[0].report["f1"],
            "interval": [*paired_interval(first, tallies, task.f1_of)] if len(gold) > 1 else None,
        }
        for each, tallies in zip(scored[1:], later, strict=True)
    ]
    reports = [{"model": each.name, **each.report} for each in scored]
    result = EvaluationResult(models=reports, differences=differences, warnings=warnings)
    if page:
        write_whole(page, _page(Path(location or "the documents").name, scored, result).encode(errors="replace"))
    return result


def summary(result: EvaluationResult) -> _Rows:
    """A table, with its headings first."""

    def with_interval(value: float, ends: Sequence[float] | None, sign: str = "") -> str:
        figures = [f"{100 * each:{sign}z.1f}" for each in (value, *(ends or ()))]
        return "{} ({} to {})".format(*figures) if ends else figures[0]

    rows: _Rows = [("Model", "F1", *["Gain over the first"] * bool(result.differences))]
    gains = [[], *([with_interval(each["f1"], each["interval"], "+")] for each in result.differences)]
    for each, gain in zip(result.models, gains, strict=True):
        rows.append((each["model"], with_interval(each["f1"], each["intervals"] and each["intervals"]["f1"]), *gain))
    return rows


def _one_task(models: Sequence[Model]) -> Task:
    task, *others = (as_asked(model).task for model in models)
    if any(type(other) is not type(task) for other in others):
        raise InputError("Some of these models find entities and some coreference, so they cannot be compared.")
    return task


def _caveats(model: Model, gold: Sequence[Document], seen: set[str] | None) -> Iterator[str]:
    if seen and (known := [each.id for each in gold if each.text.strip() and was_seen(each, seen)]):
        yield f"{model.name} was trained on {len(known)} of the {len(gold)} gold documents (first: {known[0]})."
    if lacking := sorted({m.label for each in gold for m in each.mentions or ()}.difference(model.labels)):
        yield (
            f"The gold has labels that {model.name} lacks, which count as missed: {', '.join(lacking)}. "
            "See the reading settings `rename` and `labels`."
        )


def _score(model: Model, gold: Sequence[Document], given: bool, progress: Progress) -> _ScoredModel:
    predictor, done = as_asked(model, given_mentions=given), 0
    task, total = predictor.task, predictor.task.coverage(gold, training=False).examples

    def advance(examples: int) -> None:
        nonlocal done
        progress.update(model.name, done := done + examples, total)

    whole_beam = replace(predictor.policy, nbest=1)  # as a job searches its test split, so that the scores are equal
    if given:
        predicted = offered = [*predictor.predict(gold, on_batch=advance)]
    else:
        predicted, offered = predictor.predict_with([whole_beam, predictor.policy.keeping(0)], gold, advance)
    is_coref = task.traits.layer == "coreference"
    if is_coref:
        report = chain_report(gold, predicted, by_heads=False, singletons=True)
        f1 = interval(map(task.f1_of, resampled_totals(task.tallies(gold, predicted), _RESAMPLES, seed=0)))
        report |= {"f1": report["conll_f1"], "intervals": {"f1": [*f1]} if len(gold) > 1 else None}
    else:
        report = entity_report(gold, predicted, _RESAMPLES, seed=0) | predictor.fact_report(gold, predicted)
    return _ScoredModel(model.name, is_coref, gold, predicted, offered, report)


def _page(data: str, models: Sequence[_ScoredModel], result: EvaluationResult) -> str:
    sections = [_section(model, models[0]) for model in models]
    return standalone_page(
        "evaluation.html", data=data, models=sections, summary=summary(result), warnings=result.warnings
    )


def _section(model: _ScoredModel, first: _ScoredModel) -> dict[str, Any]:
    points = curve(model.gold, model.offered)
    tables: dict[str, _Rows] = {"Scores": _chain_scores(model) if model.is_coref else _label_scores(model)}
    if not model.is_coref:
        tables["Label confusions: the gold's down, and the model's across"] = _confusions(model)
    tables["Thresholds"] = [("Threshold", "Precision", "Recall"), *((p.threshold, *_percent(*p[1:])) for p in points)]
    kinds = ("missed", "spurious", "wrong_boundary", *(LINK_ERRORS if model.is_coref else ERRORS[:3:2]))
    by_kind = {_words(kind): _shown(model, [each for each in model.mistakes if each[1].kind == kind]) for kind in kinds}
    changes = {"Mended": _shown(first, _only_in(first, model)), "Broken": _shown(model, _only_in(model, first))}
    of_facts = fact_excerpts(model.gold, model.predicted, model.report, _SHOWN)
    return {
        "name": model.name,
        "curve": points,
        "tables": tables,
        "fact_tables": fact_tables(model.report),
        "mistakes": by_kind | {_words(kind): shown for kind, shown in of_facts.items()},
        "changes": model is not first and changes,
    }


def _chain_scores(model: _ScoredModel) -> _Rows:
    return [("", *_SCORES), *((name, *_scores(model.report[key])) for key, name in _CHAIN_METRICS.items())]


def _label_scores(model: _ScoredModel) -> _Rows:
    shapes = ((name, model.report[key]) for key, name in _SHAPES.items())
    return score_rows([("(all)", model.report), *model.report["labels"].items(), *shapes])


def _confusions(model: _ScoredModel) -> _Rows:
    """A mention with wrong bounds counts under its pair of labels, so the diagonal holds more than the right ones."""
    counts = Counter({(label, label): scores["tp"] for label, scores in model.report["labels"].items()})
    counts.update(
        (each.gold.label if each.gold else _NOTHING, each.predicted.label if each.predicted else _NOTHING)
        for _, each in model.mistakes
    )
    labels = [*model.report["labels"], _NOTHING]
    totals = {label: scores["tp"] + scores["fn"] for label, scores in model.report["labels"].items()}
    rows = ((gold, totals.get(gold, ""), *(counts[gold, label] or "" for label in labels)) for gold in labels)
    return [("", "Gold", *labels), *rows]


def _only_in(model: _ScoredModel, other: _ScoredModel) -> _Mistakes:
    """A gold mention that both get wrong, however differently, is neither mended nor broken."""

    def about(index: int, mistake: Mistake) -> Iterator[object]:
        yield from ((index, mistake.kind in LINK_ERRORS, mention) for mention in mistake[1:3] if mention)

    theirs = {key for index, mistake in other.mistakes for key in about(index, mistake)}
    return [each for each in model.mistakes if next(about(*each)) not in theirs]


def _shown(model: _ScoredModel, found: _Mistakes) -> tuple[int, list[Excerpt]]:
    return len(found), [_excerpt(model, index, mistake) for index, mistake in found[:_SHOWN]]


def _excerpt(model: _ScoredModel, index: int, mistake: Mistake) -> Excerpt:
    gold, predicted = (set(each[index].mentions or ()) for each in (model.gold, model.predicted))
    about = [mention for mention in mistake[1:3] if mention]
    heading = f"{_words(mistake.kind)} by {model.name}: " + Markup(" as ").join(dict.fromkeys(map(quoted, about)))
    agreed = [mention for mention in predicted if mention in gold]
    if mistake.antecedent:
        verb = "is" if mistake.kind == "wrong_link" else "should be"
        heading += f" {verb} joined to " + quoted(mistake.antecedent)
        gold, predicted, agreed = set(), set(about), [mention for mention in agreed if mention not in about]
    sides = {"gold": gold - predicted, "model": predicted - gold, "both": agreed}
    return excerpt(heading, model.gold[index], about, sides)


def _words(kind: str) -> str:
    return kind.replace("_", " ").capitalize()


def _scores(scores: Mapping[str, float]) -> list[str]:
    return _percent(*(scores[name.lower()] for name in _SCORES))


def _percent(*shares: float) -> list[str]:
    return [f"{100 * share:.1f}" for share in shares]
