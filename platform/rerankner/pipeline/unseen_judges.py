"""Keeps a job from being judged on what its parent or its teacher was trained on.

That would flatter its scores and its confidence, even by way of a teacher, which hands on the names that it has learnt.
"""

import logging
from collections.abc import Callable, Set
from dataclasses import replace

from rerankner._errors import InputError
from rerankner.backends.workspace.folders import Workspace
from rerankner.config.job import Job
from rerankner.corpus.seen_text import was_seen
from rerankner.model.trained_on import trained_on
from rerankner.pipeline.gathering import Gathered
from rerankner.pipeline.splits import Splits

_log = logging.getLogger(__name__)


def without_seen(
    job: Job,
    data: Gathered,
    splits: Splits,
    split_up: Callable[[Gathered], Splits],
    workspace: Workspace,
    **models: str,
) -> tuple[Gathered, Splits]:
    """`models` has their references, by the keys that name them in the job's section `model`."""
    fair, seen_text = data, splits.seen_text
    for key, model in models.items():
        if (seen := trained_on(model, workspace.location)) is None:
            advice = "Keep that text out of dev and test"
            _log.warning("%s: there is no record of what %s was trained on. %s.", job.name, model, advice)
            continue
        try:
            fair = _unseen_folds(_unseen_splits(fair, model, seen, splits.seen_text), model, seen, job)
        except InputError as error:
            raise InputError(f"model.{key}: {error}") from None
        seen_text = seen_text | seen
    if reasons := fair.not_comparable[len(data.not_comparable) :]:
        splits = replace(split_up(fair), warnings=splits.warnings + [f"{reason}." for reason in reasons])
    return fair, replace(splits, seen_text=seen_text)


def _unseen_splits(data: Gathered, model: str, seen: Set[str], own: Set[str]) -> Gathered:
    documents, reasons = dict(data.documents), []
    for split in [split for split in ("dev", "test") if split in documents]:
        new = [each for each in documents[split] if not was_seen(each, seen) or was_seen(each, own)]
        if count := len(documents[split]) - len(new):
            if not any(document.mentions for document in new):
                raise InputError(f"{model} was trained on the {split} split. Give another data.{split}.")
            reasons.append(f"{model} was trained on {count} of the {split} documents, which are left out")
        documents[split] = new
    return replace(data, documents=documents, not_comparable=data.not_comparable + reasons)


def _unseen_folds(data: Gathered, model: str, seen: Set[str], job: Job) -> Gathered:
    """The documents that it has seen are still trained on."""
    train = data.documents["train"]
    folds = [new for fold in data.folds if (new := [at for at in fold if not was_seen(train[at], seen)])]
    if not (count := sum(map(len, data.folds)) - sum(map(len, folds))):
        return data
    reason = f"{model} was trained on {count} of the folds' documents, which are left out of the score"
    if not any(train[at].mentions for fold in folds for at in fold):
        reason = f"{model} was trained on all the folds' documents, so none can judge. Give a data.dev that it lacks"
        if job.data.folds:
            raise InputError(f"{reason}, in place of data.folds.")
        folds = []
    return replace(data, folds=folds, not_comparable=[*data.not_comparable, reason])
