"""Finds all that can be found wrong with a job without training it.

Settings and files come first, because torch, Ray and MLflow take seconds to import.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING

from rerankner._errors import InputError, quote
from rerankner._progress import Progress
from rerankner.backends.given import as_terms
from rerankner.backends.ray.runtime import Ray
from rerankner.backends.workspace.folders import Workspace
from rerankner.config.job import Job
from rerankner.config.spaces import Space, read_search_space, read_space
from rerankner.config.trial import Point
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.terms import Terms
from rerankner.facts.concepts.index import Names
from rerankner.facts.concepts.learned import learn_names
from rerankner.facts.concepts.store import check_labels, names_at
from rerankner.pipeline.gathering import Gathered, gather

if TYPE_CHECKING:
    from rerankner.network.modules.backbone import Backbone
    from rerankner.pipeline.splits import Splits
    from rerankner.training.parent import Parent
    from rerankner.training.workers import Context


NAME_A_BACKBONE = ("model.preset", "model.backbone", "model.revision", "model.track")
_log = logging.getLogger(__name__)


class Variants:
    def __init__(
        self, job: Job, space: Space, data: Gathered, splits: "Splits", find: Callable[[Job], "Backbone"]
    ) -> None:
        """Checks every backbone that a trial could have."""
        self.space, self._data, self._splits = space, data, {job.model.context: splits}
        choices = {key: space.settings[key] for key in NAME_A_BACKBONE if key in space.settings}
        jobs = [job.with_settings(dict(zip(choices, each, strict=True))) for each in product(*choices.values())]
        self._backbones = {(each.backbone, each.model.revision): find(each) for each in jobs}

    def backbone(self, job: Job) -> "Backbone":
        return self._backbones[job.backbone, job.model.revision]

    def splits(self, job: Job) -> "Splits":
        """The last are kept, and no others, since an interval of `model.context` has hundreds."""
        from rerankner.pipeline.splits import make_splits

        if (splits := self._splits.get(job.model.context)) is None:
            splits = make_splits(job, self._data, Notes())
            self._splits = {job.model.context: splits}
        return splits


def checked_backbone(job: Job) -> "Backbone":
    from rerankner.network.modules.backbone import find_backbone, known_by_files

    backbone = known_by_files(find_backbone(job.backbone, job.model.revision), pretrained=job.model.track == "open")
    if job.network == "bart" and backbone.model_type != "bart":
        raise InputError(
            f"The paper preset needs a BART backbone, but {backbone.name!r} is {backbone.model_type}. "
            "The base preset takes any encoder."
        )
    return backbone


@dataclass(frozen=True)
class JobFiles:
    """A job, with the content of the files that it names."""

    job: Job
    space: Space
    search: Space | None
    data: Gathered
    notes: Notes
    terms: Terms | None
    vocabulary: Names | None  # if it links mentions to concepts, even with no names but the training data's


@dataclass(frozen=True)
class CheckedJob:
    job: Job
    space: Space
    splits: "Splits"
    backbone: "Backbone"
    context: "Context"
    variants: Variants | None = None  # if it searches for its base
    parent: "Parent | None" = None
    terms: Terms | None = None
    vocabulary: Names | None = None

    def with_settings(self, point: Point) -> "CheckedJob":
        """The job that a trial of its search stands for."""
        assert self.variants
        job = self.job.with_settings(point)
        return replace(
            self, job=job, splits=self.variants.splits(job), backbone=self.variants.backbone(job), variants=None
        )


def read_files(job: Job) -> JobFiles:
    space, search, notes = read_space(job.calibrate.space, job.calibrate.settings), read_search_space(job), Notes()
    searched = search.settings.keys() if search else set()
    if clash := searched & {"model.start_from", *(NAME_A_BACKBONE if job.model.start_from else ())}:
        raise InputError(f"{min(clash)} cannot be searched: model.start_from gives one network for all the trials.")
    try:
        terms = as_terms(job.model.terms) or None
    except InputError as error:
        raise InputError(f"model.terms: {error}") from None
    data = gather(job.reading, notes)
    if terms:
        terms.note_new_labels({m.label for each in data.documents["train"] for m in each.mentions or ()}, notes)
    return JobFiles(job, space, search, data, notes, terms, _vocabulary(job, data, notes) if job.links else None)


def _vocabulary(job: Job, data: Gathered, notes: Notes) -> Names:
    if not job.model.vocabulary:
        return Names.of((), notes)
    train = data.documents["train"]
    labels, learned = sorted({m.label for each in train for m in each.mentions or ()}), learn_names(train)
    try:
        check_labels(labels, names := names_at(job.model.vocabulary, notes), learned)
    except InputError as error:
        raise InputError(f"model.vocabulary: {error}") from None
    for id in sorted({id for each in learned for id in each.concepts if names.preferred(id) is None}):
        notes.add("Ids in train that the vocabulary lacks, which are known only by their mentions there", quote(id))
    return names


def check_services(workspace: Workspace) -> None:
    """S3 and a named MLflow store. A local workspace is not created until its jobs have been checked."""
    from rerankner.backends.mlflow.tracking import Tracker

    if Tracker.exists(workspace):
        Tracker(workspace)
    if workspace.root is None:
        workspace.storage.check()


def check(files: JobFiles, workspace: Workspace, ray: Ray, progress: Progress) -> CheckedJob:
    from rerankner.backends.ray.cluster import Cluster
    from rerankner.pipeline.splits import make_splits
    from rerankner.training.workers import Context

    job, cluster = files.job, Cluster(ray, **files.job.resources.model_dump())
    device = cluster.check(job.train.workers)
    splits = make_splits(job, files.data, files.notes)
    _check_batches(job)
    _check_folds(job, files.space, splits)
    data, start = files.data, None
    if job.model.start_from:
        from rerankner.pipeline.warm_start import warm_start, without_seen

        start = warm_start(job, splits, workspace)
        job = job.model_copy(
            update={"model": job.model.model_copy(update={"start_from": start and start.parent.reference})}
        )
        if start:
            data, splits = without_seen(job, data, splits, start)
    find_backbone = (lambda _: start.backbone) if start else checked_backbone
    variants = Variants(job, files.search, data, splits, find_backbone) if files.search else None
    backbone = variants.backbone(job.with_settings(variants.space.start)) if variants else find_backbone(job)
    for warning in splits.warnings:
        _log.warning("%s: %s", job.name, warning)
    progress.say(f"{job.name} runs on {device}.")
    return CheckedJob(
        job,
        files.space,
        splits,
        backbone,
        Context(workspace, cluster, progress),
        variants,
        start.parent if start else None,
        files.terms,
        files.vocabulary,
    )


def _check_batches(job: Job) -> None:
    if job.recipe.micro_batches > job.recipe.batch_size:
        raise InputError(
            f"train.workers is {job.train.workers} and train.accumulation is {job.train.accumulation}, but a "
            f"train.batch_size of {job.recipe.batch_size} cannot be cut into that many parts."
        )


def refuse_empty_folds(count: int, splits: "Splits", setting: str) -> None:
    from rerankner.training.folds import Fold

    folds = (Fold(number, count) for number in range(count))
    if not all(fold.held_out(splits.train) and fold.training(splits.train) for fold in folds):
        raise InputError(f"{setting} is {count}, but there are too few different training sentences for that.")


def _check_folds(job: Job, space: Space, splits: "Splits") -> None:
    if not job.candidates.folds:
        return
    refuse_empty_folds(job.candidates.folds, splits, "candidates.folds")
    if not (job.calibrate.trials and space.reads_stored_candidates):
        _log.warning(
            "%s: candidates.folds has no effect, since no trial reads stored candidates. Those of `calibrate.space: "
            "paper` do.",
            job.name,
        )
