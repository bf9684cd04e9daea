"""`rerankner.audit`: each training sentence is judged by a model that did not see it."""

import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from rerankner._errors import InputError, quote
from rerankner._files import output_path, write_whole
from rerankner._progress import show_progress
from rerankner.backends.failures import explained
from rerankner.backends.ray.runtime import Ray
from rerankner.backends.workspace.folders import Workspace
from rerankner.config.job_file import read_job
from rerankner.config.limits import MAX_FOLDS
from rerankner.corpus.document import Document
from rerankner.corpus.formats.jsonl import to_json
from rerankner.corpus.reading.overwrites import refuse_overwrite
from rerankner.pipeline.checking import CheckedJob, check, read_files, refuse_empty_folds
from rerankner.rerank.policy import overlaps_in
from rerankner.review.audit_output import AuditResult, audit_page, audit_result
from rerankner.review.findings import Finding, findings, inconsistencies, ranked
from rerankner.training.folds import Fold

_USUAL_FOLDS = 3


def audit(
    job: str | os.PathLike[str],
    *,
    output: str | os.PathLike[str] | None = None,
    folds: int | None = None,
    workspace: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> AuditResult:
    """Trains `folds` models, or finds them in the workspace. `output` is a .jsonl of the findings, or an .html."""
    place, settings = Workspace.at(workspace), read_job(job, overrides or {})
    count = settings.candidates.folds or _USUAL_FOLDS if folds is None else folds
    if type(count) is not int or not 2 <= count <= MAX_FOLDS:
        raise InputError(f"folds is {quote(count)}, but it should be from 2 to {MAX_FOLDS}.")
    if path := output_path(output, ".jsonl", ".html") if output else None:
        for location in (each for split in ("train", "dev", "test") for each in getattr(settings.data, split) or ()):
            refuse_overwrite(path, location)
    # It is not searched for, and has no parent, which may have seen the text.
    settings = settings.with_settings({"model.start_from": None, "candidates.folds": None})
    with explained(place.location), show_progress(quiet) as progress, Ray() as ray:
        files = read_files(settings)
        checked, documents = check(files, place, ray, progress), files.data.documents["train"]
        refuse_empty_folds(count, checked.splits, "folds")
        found = ranked([*_findings(checked, documents, count)], documents)
    strings = inconsistencies(documents)
    result = audit_result(documents, found, strings)
    if path and path.suffix.lower() == ".html":
        write_whole(path, audit_page(settings.name, documents, found, strings).encode(errors="replace"))
    elif path:
        write_whole(path, b"".join(to_json(finding) + b"\n" for finding in result.findings))
    return result


def _findings(checked: CheckedJob, documents: Sequence[Document], count: int) -> Iterator[tuple[int, Finding]]:
    """Each with its document's index."""
    from rerankner.pipeline.job import prepare_stage, train_stage  # these import torch
    from rerankner.pipeline.stages.train import train_side_by_side
    from rerankner.review.held_out import HeldOut
    from rerankner.training.fit import MODEL

    context, splits, folds = checked.context, checked.splits, [Fold(number, count) for number in range(count)]
    prepare_stage(checked).build(context)
    train = train_stage(checked, checked.job.seeds[0])
    models = train_side_by_side([replace(train, fold=fold) for fold in folds], context)

    parts: list[dict[int, set[int]]] = [defaultdict(set) for _ in folds]  # the examples of each document
    for own, fold in zip(parts, folds, strict=True):
        for example in fold.held_out(splits.train):
            index, part = map(int, example.id.split("."))
            own[index].add(part)
    work = [
        HeldOut(
            model=model.part(MODEL), fold=fold, train=train.train, dev=train.dev, documents=[documents[i] for i in own]
        )
        for model, fold, own in zip(models, folds, parts, strict=True)
    ]
    context.progress.say("Judging each fold's sentences")
    overlaps = overlaps_in(splits.train)
    for number, offered in context.cluster.map(lambda: lambda each: (each.fold.number, each.offered()), work):
        for (index, own_parts), mentions in zip(parts[number].items(), offered, strict=True):
            starts = [start for start, _ in splits.task.example_spans(documents[index])]
            for finding in findings(documents[index].mentions or (), mentions, overlaps):
                if bisect_right(starts, finding.mention.spans[0][0]) - 1 in own_parts:
                    yield index, finding
