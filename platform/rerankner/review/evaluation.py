"""`rerankner.evaluate`: models against a gold corpus, and against one another."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from rerankner._errors import InputError
from rerankner._files import output_path, write_whole
from rerankner._progress import Progress, show_progress
from rerankner._settings import validate
from rerankner.backends.failures import explained
from rerankner.corpus.document import Document
from rerankner.corpus.reading.options import ReadSettings
from rerankner.corpus.reading.overwrites import refuse_overwrite
from rerankner.corpus.reading.read import read_corpus
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.seen_text import was_seen
from rerankner.model.loading import Location, Model, as_asked, is_folder, load
from rerankner.model.runtimes import Runtime
from rerankner.model.trained_on import trained_on
from rerankner.review.evaluation_page import evaluation_page
from rerankner.review.judged import Judged
from rerankner.scoring.breakdown import entity_report
from rerankner.scoring.chain_report import chain_report
from rerankner.scoring.significance import paired_interval, resampled_totals
from rerankner.tasks.task import Task

_RESAMPLES = 1000

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class EvaluationResult:
    models: list[dict[str, Any]]  # each with `model`, and the keys of `rerankner score --json`
    differences: list[dict[str, Any]]  # each later `model` less the first: its `f1`, and the `interval` of that
    warnings: list[str]


def evaluate(
    *models: Location,
    data: Location,
    output: Location | None = None,
    workspace: Location | None = None,
    runtime: Runtime | None = None,
    reading: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> EvaluationResult:
    """`reading` holds the reading settings of a job's `data`. `output` names an HTML page of the mistakes."""
    if not models:
        raise InputError("Name at least one model to evaluate.")
    if page := output_path(output, ".html", ".htm") if output else None:
        refuse_overwrite(page, str(data))
    settings, notes = validate(ReadSettings, dict(reading or {}), "The reading settings"), Notes()
    with explained(), show_progress(quiet) as progress:
        loaded = [load(model, workspace=workspace, runtime=runtime) for model in models]
        task = _one_task(loaded)
        gold = read_corpus(str(data), settings.model_copy(update={"layer": task.traits.layer}), notes).documents
        if not any(document.mentions for document in gold):
            raise InputError(f"{data} has no mentions to score against.")
        gold = [replace(each, id=number) if each.id is None else each for number, each in enumerate(gold, start=1)]
        warnings = notes.warnings()
        for given, model in zip(models, loaded, strict=True):
            warnings += _unfairness(model, gold, trained_on(given if is_folder(given) else model.name, workspace))
        for warning in warnings:
            _log.warning("%s", warning)
        judged = [_judge(model, gold, progress) for model in loaded]

    first, *later = (task.tallies(gold, each.predicted) for each in judged)
    differences = [
        {
            "model": each.name,
            "f1": each.report["f1"] - judged[0].report["f1"],
            "interval": [*paired_interval(first, tallies, task.f1_of)] if len(gold) > 1 else None,
        }
        for each, tallies in zip(judged[1:], later, strict=True)
    ]
    reports = [{"model": each.name, **each.report} for each in judged]
    result = EvaluationResult(models=reports, differences=differences, warnings=warnings)
    if page:
        write_whole(page, evaluation_page(Path(data).name, judged, summary(result), warnings).encode(errors="replace"))
    return result


def summary(result: EvaluationResult) -> list[Sequence[object]]:
    """A table, with its headings first."""

    def with_interval(value: float, interval: Sequence[float] | None, sign: str = "") -> str:
        figures = [f"{100 * each:{sign}z.1f}" for each in (value, *(interval or ()))]
        return "{} ({} to {})".format(*figures) if interval else figures[0]

    rows: list[Sequence[object]] = [("Model", "F1", *["Gain over the first"] * bool(result.differences))]
    gains = [[], *([with_interval(each["f1"], each["interval"], "+")] for each in result.differences)]
    for each, gain in zip(result.models, gains, strict=True):
        rows.append((each["model"], with_interval(each["f1"], each["intervals"] and each["intervals"]["f1"]), *gain))
    return rows


def _one_task(models: Sequence[Model]) -> Task:
    task, *others = (as_asked(model).task for model in models)
    if any(type(other) is not type(task) for other in others):
        raise InputError("Some of these models find entities and some coreference, so they cannot be compared.")
    return task


def _unfairness(model: Model, gold: Sequence[Document], seen: set[str] | None) -> Iterator[str]:
    if seen and (known := [each.id for each in gold if each.text.strip() and was_seen(each, seen)]):
        yield f"{model.name} was trained on {len(known)} of the {len(gold)} gold documents (first: {known[0]})."
    if lacking := sorted({m.label for each in gold for m in each.mentions or ()}.difference(model.labels)):
        yield (
            f"The gold has labels that {model.name} lacks, which count as missed: {', '.join(lacking)}. "
            "See the reading settings `rename` and `labels`."
        )


def _judge(model: Model, gold: Sequence[Document], progress: Progress) -> Judged:
    predictor, done = as_asked(model), 0
    task, total = predictor.task, predictor.task.coverage(gold, training=False).examples

    def advance(examples: int) -> None:
        nonlocal done
        progress.update(model.name, done := done + examples, total)

    whole_beam = replace(predictor.policy, nbest=1)  # as a job searches its test split, so that the scores are equal
    predicted, offered = predictor.predict_with([whole_beam, predictor.policy.keeping(0)], gold, advance)
    if not (is_coref := task.traits.layer == "coreference"):
        return Judged(
            model.name, is_coref, gold, predicted, offered, entity_report(gold, predicted, _RESAMPLES, seed=0)
        )
    report = chain_report(gold, predicted, by_heads=False, singletons=True)
    f1 = [task.f1_of(each) for each in resampled_totals(task.tallies(gold, predicted), _RESAMPLES, seed=0)]
    intervals = {"f1": np.percentile(f1, [2.5, 97.5]).tolist()} if len(gold) > 1 else None
    return Judged(
        model.name, is_coref, gold, predicted, offered, report | {"f1": report["conll_f1"], "intervals": intervals}
    )
