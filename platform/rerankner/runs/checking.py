"""Finds all that can be found wrong with a job without training it.

Settings and files come first, because torch, Ray and MLflow take seconds to import.
"""

import logging
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rerankner._errors import InputError
from rerankner._progress import Progress
from rerankner.backends.ray.runtime import Ray
from rerankner.backends.workspace.folders import Workspace
from rerankner.config.job import Job
from rerankner.config.spaces import Space, read_search_space, read_space
from rerankner.config.trial import Point
from rerankner.corpus.reading.source import Notes
from rerankner.runs.variants import Variants, checked_backbone
from rerankner.stages.data.gathering import Gathered, gather

if TYPE_CHECKING:
    from rerankner.model.networks.backbone import Backbone
    from rerankner.stages.data.splits import Splits
    from rerankner.stages.stage import Context

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class JobFiles:
    """A job, with the content of the files that it names."""

    job: Job
    space: Space
    search: Space | None
    data: Gathered
    notes: Notes


@dataclass(frozen=True)
class CheckedJob:
    job: Job
    space: Space
    splits: "Splits"
    backbone: "Backbone"
    context: "Context"
    variants: Variants | None = None  # if it searches for its base

    def with_settings(self, point: Point) -> "CheckedJob":
        """The job that a trial of its search stands for."""
        assert self.variants
        job = self.job.with_settings(point)
        return CheckedJob(job, self.space, self.variants.splits(job), self.variants.backbone(job), self.context)


def read_files(job: Job) -> JobFiles:
    space, search, notes = read_space(job.calibrate.space, job.calibrate.settings), read_search_space(job), Notes()
    return JobFiles(job, space, search, gather(job.reading, notes), notes)


def check_services(workspace: Workspace) -> None:
    """S3 and a named MLflow store. A local workspace is not created until its jobs have been checked."""
    from rerankner.backends.mlflow.tracking import Tracker

    if Tracker.exists(workspace):
        Tracker(workspace)
    if workspace.root is None:
        workspace.storage.check()


def check(files: JobFiles, workspace: Workspace, ray: Ray, progress: Progress) -> CheckedJob:
    from rerankner.backends.ray.cluster import Cluster
    from rerankner.stages.data.splits import make_splits
    from rerankner.stages.stage import Context

    job, cluster = files.job, Cluster(ray, **files.job.resources.model_dump())
    cluster.check(job.train.workers)
    splits = make_splits(job, files.data, files.notes)
    _check_batches(job)
    _check_folds(job, files.space, splits)
    variants = Variants(job, files.search, files.data, splits) if files.search else None
    backbone = variants.backbone(job.with_settings(variants.space.start)) if variants else checked_backbone(job)
    for warning in splits.warnings:
        _log.warning("%s: %s", job.name, warning)
    return CheckedJob(job, files.space, splits, backbone, Context(workspace, cluster, progress), variants)


def _check_batches(job: Job) -> None:
    if job.recipe.micro_batches > job.recipe.batch_size:
        raise InputError(
            f"train.workers is {job.train.workers} and train.accumulation is {job.train.accumulation}, but a "
            f"train.batch_size of {job.recipe.batch_size} cannot be cut into that many parts."
        )


def _check_folds(job: Job, space: Space, splits: "Splits") -> None:
    from rerankner.stages.data.folds import Fold

    if not (count := job.candidates.folds):
        return
    folds = (Fold(number, count) for number in range(count))
    if not all(fold.held_out(splits.train) and fold.training(splits.train) for fold in folds):
        raise InputError(f"candidates.folds is {count}, but there are too few different training sentences for that.")
    if not (job.calibrate.trials and space.reads_stored_candidates):
        _log.warning(
            "%s: candidates.folds has no effect, since no trial reads stored candidates. Those of `calibrate.space: "
            "paper` do.",
            job.name,
        )
