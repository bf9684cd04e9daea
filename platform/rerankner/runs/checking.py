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
from rerankner.config.spaces import Space, read_space
from rerankner.corpus.reading.source import Notes
from rerankner.stages.data.gathering import Gathered, gather

if TYPE_CHECKING:
    from rerankner.model.backbone import Backbone
    from rerankner.stages.data.splits import Splits
    from rerankner.stages.stage import Context

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class JobFiles:
    """A job, with the content of the files that it names."""

    job: Job
    space: Space
    data: Gathered
    notes: Notes


@dataclass(frozen=True)
class CheckedJob:
    job: Job
    space: Space
    splits: "Splits"
    backbone: "Backbone"
    context: "Context"


def read_files(job: Job) -> JobFiles:
    notes = Notes()
    return JobFiles(job, read_space(job.calibrate.space, job.calibrate.settings), gather(job.reading, notes), notes)


def check_services(workspace: Workspace) -> None:
    """S3 and a named MLflow store. A local workspace is not created until its jobs have been checked."""
    from rerankner.backends.mlflow.tracking import Tracker

    if Tracker.exists(workspace):
        Tracker(workspace)
    if workspace.root is None:
        workspace.storage.check()


def check(files: JobFiles, workspace: Workspace, ray: Ray, progress: Progress) -> CheckedJob:
    from rerankner.backends.ray.cluster import Cluster
    from rerankner.model.backbone import check_weights, find_backbone
    from rerankner.stages.data.splits import make_splits
    from rerankner.stages.stage import Context

    job = files.job
    cluster = Cluster(ray, **job.resources.model_dump())
    cluster.check()
    splits = make_splits(job, files.data, files.notes)
    backbone = find_backbone(job.backbone, job.model.revision)
    if job.model.track == "open":
        check_weights(backbone)
    if job.network == "bart" and backbone.model_type != "bart":
        raise InputError(
            f"The paper preset needs a BART backbone, but {backbone.name!r} is {backbone.model_type}. "
            "The base preset takes any encoder."
        )
    for warning in splits.warnings:
        _log.warning("%s: %s", job.name, warning)
    return CheckedJob(job, files.space, splits, backbone, Context(workspace, cluster, progress))
