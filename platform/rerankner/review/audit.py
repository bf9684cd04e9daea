"""`rerankner.audit`: each training sentence is judged by a model that did not see it."""

import operator
import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from rerankner._errors import InputError, quote
from rerankner._files import output_path, write_whole
from rerankner._progress import show_progress
from rerankner._settings import MAX_FOLDS
from rerankner.backends.failures import explained
from rerankner.backends.ray.runtime import Ray
from rerankner.backends.workspace.folders import Part, Workspace
from rerankner.config.job_file import read_job
from rerankner.corpus.document import Document, Mention
from rerankner.corpus.facts import Triple
from rerankner.corpus.formats.jsonl import mention_record, to_json
from rerankner.corpus.reading.overwrites import refuse_overwrite, refuse_texts_file
from rerankner.pipeline.checking import CheckedJob, check, read_files, refuse_empty_folds
from rerankner.reports.pages import Excerpt, context_span, excerpt, quoted, standalone_page
from rerankner.rerank.policy import overlaps_in
from rerankner.review.fact_mistakes import fact_excerpt
from rerankner.review.findings import (
    FACT_KINDS,
    KINDS,
    Finding,
    Inconsistency,
    ambiguities,
    fact_findings,
    findings,
    inconsistencies,
    ranked,
)
from rerankner.training.folds import Fold

if TYPE_CHECKING:
    from rerankner.training.tables import StoredDocuments, StoredExamples

_USUAL_FOLDS = 3
_SHOWN, _IDS_SHOWN = 300, 5

Findings = Sequence[tuple[int, Finding]]
"""The likeliest first, each with its document's index."""


@dataclass(frozen=True, kw_only=True)
class AuditResult:
    findings: list[dict[str, Any]]  # the lines of the .jsonl
    inconsistent: list[dict[str, Any]]  # strings, with how often they are `annotated`, and the `places` where not
    ambiguous: list[dict[str, Any]]  # strings, with how often they have each of their different `concepts`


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
        refuse_texts_file(path, settings.data.mapping.texts_file)
    if not (settings.data.train or settings.data.corpus):
        raise InputError("An audit is of data.train, and this job has none.")
    # It is not searched for, and learns from nothing else, since that may have seen the text.
    unset = dict.fromkeys(("model.start_from", "model.teacher", "candidates.folds", "data.raw", "data.weak"))
    settings = settings.with_settings(unset | {"data.folds": 0})
    with explained(place.location), show_progress(quiet) as progress, Ray() as ray:
        files = read_files(settings)
        checked, documents = check(files, place, ray, progress), files.data.documents["train"]
        refuse_empty_folds(count, checked.splits, "folds")
        found = ranked([*_findings(checked, documents, count)], documents)
    strings = inconsistencies(documents)
    result = _result(documents, found, strings)
    if path and path.suffix.lower() == ".html":
        write_whole(path, audit_page(settings.name, documents, found, strings).encode(errors="replace"))
    elif path:
        write_whole(path, b"".join(to_json(finding) + b"\n" for finding in result.findings))
    return result


def _findings(checked: CheckedJob, documents: Sequence[Document], count: int) -> Iterator[tuple[int, Finding]]:
    """Each with its document's index."""
    from rerankner.pipeline.arms import prepare_stage, train_stage  # these import torch
    from rerankner.pipeline.stages.train import train_side_by_side
    from rerankner.training.fit import MODEL

    context, splits, folds = checked.context, checked.splits, [Fold(number, count) for number in range(count)]
    (prepare := prepare_stage(checked)).build(context)
    train, data = train_stage(checked, checked.job.seeds[0]), prepare.stored_in(context.workspace)
    assert data.train and data.dev
    models = train_side_by_side([replace(train, fold=fold) for fold in folds], context)

    parts: list[dict[int, set[int]]] = [defaultdict(set) for _ in folds]  # the examples of each document
    for own, fold in zip(parts, folds, strict=True):
        for example in fold.held_out(splits.train):
            index, part = example.place
            own[index].add(part)
    work = [
        partial(_offered, model.part(MODEL), fold, data.train, data.dev, [documents[index] for index in own])
        for model, fold, own in zip(models, folds, parts, strict=True)
    ]
    context.progress.say("Judging each fold's sentences")
    overlaps = overlaps_in(splits.train)
    for number, offered in context.cluster.map(lambda: operator.call, work):
        for (index, own_parts), (mentions, facts) in zip(parts[number].items(), offered, strict=True):
            document = documents[index]
            starts = [start for start, _ in splits.task.example_spans(document)]
            of_mentions = findings(document.mentions or (), mentions, overlaps)
            for finding in (*of_mentions, *fact_findings(document, facts)):
                if bisect_right(starts, finding.mention.spans[0][0]) - 1 in own_parts:
                    yield index, finding


def _offered(
    stored: Part, fold: Fold, train: "StoredExamples", dev: "StoredDocuments", held_out: Sequence[Document]
) -> tuple[int, list[tuple[Sequence[Mention], Document]]]:
    """The fold's number. For each document that its model did not see: every mention that it would consider, and the
    facts that it gives the annotated ones."""
    from rerankner.model.trained import TrainedModel  # these import torch
    from rerankner.rerank.lexicon import Lexicon

    model = TrainedModel.in_part(stored)
    if model.network.scorer:  # a lexicon is safe here, since it is never stored
        model.use_lexicon(Lexicon.learn(fold.training(train.read()), len(model.task.labels)))
        model.fit_for_given_mentions(model.choose_policy(dev.read(), hasty=True).mentions)
    rivals = model.policy.keeping_rivals()
    offered = model.task.predict(held_out, replace(model, policy=rivals).search, rivals)
    facts = replace(model, given_mentions=True).predict(held_out) if model.outputs else held_out
    return fold.number, [(each.mentions or (), own) for each, own in zip(offered, facts, strict=True)]


def _result(documents: Sequence[Document], found: Findings, strings: Sequence[Inconsistency]) -> AuditResult:
    def record(document: Document, finding: Finding) -> dict[str, Any]:
        spans, relation = finding.mention.spans, finding.fact and finding.fact.relation
        return {
            "id": document.id,
            "kind": finding.kind,
            "annotated": finding.annotated and mention_record(finding.annotated),
            "suggested": finding.suggested and mention_record(finding.suggested),
            **({"relation": _relation_record(relation)} if relation else {}),
            "score": round(finding.score, 6),
            "context": document.text[slice(*context_span(document.text, spans[0][0], spans[-1][1]))],
        }

    inconsistent = [
        vars(each) | {"places": [{"id": documents[index].id, "span": [*span]} for index, span in each.places]}
        for each in strings
    ]
    return AuditResult(
        findings=[record(documents[index], each) for index, each in found],
        inconsistent=inconsistent,
        ambiguous=[*map(vars, ambiguities(documents))],
    )


def _relation_record(relation: Triple) -> dict[str, Any]:
    head, tail = (mention_record(end) if isinstance(end, Mention) else end for end in (relation.head, relation.tail))
    return {"label": relation.label, "head": head, "tail": tail}


def audit_page(job: str, documents: Sequence[Document], found: Findings, strings: Sequence[Inconsistency]) -> str:
    kinds = [*KINDS, *(kind for kind in FACT_KINDS.values() if any(each.kind == kind for _, each in found))]
    by_kind = {kind.capitalize(): [each for each in found if each[1].kind == kind] for kind in kinds}
    shown = {
        kind: (len(own), [_excerpt(documents[i], each) for i, each in own[:_SHOWN]]) for kind, own in by_kind.items()
    }
    rows = [
        (s.text, s.label, s.annotated, len(s.places), ", ".join(str(documents[i].id) for i, _ in s.places[:_IDS_SHOWN]))
        for s in strings[:_SHOWN]
    ]
    ambiguous = [
        (each.text, each.label, ", ".join(f"{ids} ({count})" for ids, count in each.concepts.items()))
        for each in ambiguities(documents)[:_SHOWN]
    ]
    return standalone_page("audit.html", job=job, findings=shown, strings=rows, ambiguous=ambiguous)


def _excerpt(document: Document, finding: Finding) -> Excerpt:
    if finding.fact:
        return fact_excerpt(document, finding.fact, ("annotated", "suggested"))
    sides = {"annotated": [*filter(None, [finding.annotated])], "suggested": [*filter(None, [finding.suggested])]}
    others = [mention for mention in document.mentions or () if mention != finding.annotated]
    heading = f"Score {finding.score:.2f}: " + quoted(finding.mention)
    return excerpt(heading, document, sides["annotated"] + sides["suggested"], sides | {"other": others})
