"""Runs jobs: checks them all, and their services, before any is trained; then nominates each one's best seed."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from rerankner._errors import InputError
from rerankner._progress import Progress, show_progress
from rerankner.backends.failures import explained, redacted
from rerankner.backends.mlflow.registry import Registry
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.ray.cluster import Cluster
from rerankner.backends.ray.runtime import Ray
from rerankner.backends.ray.shared_workspace import check_shared
from rerankner.backends.workspace.folders import Workspace
from rerankner.config.job import Job
from rerankner.config.job_file import read_jobs
from rerankner.config.spaces import read_space
from rerankner.corpus.catalogue.copies import MissingCorpusError
from rerankner.model.backbone import find_backbone
from rerankner.runs.pipeline import plan, run_seed
from rerankner.runs.results import JobResult, RunResult
from rerankner.runs.side_by_side import side_by_side
from rerankner.stages.data.splits import read_splits
from rerankner.stages.stage import Context

_SEEDS_AT_ONCE = 32

_log = logging.getLogger(__name__)


def run(
    *jobs: str | os.PathLike[str],
    workspace: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    dry_run: bool = False,
    quiet: bool = False,
) -> RunResult:
    """Runs or resumes jobs, each a job file, a folder of them, or a shipped name.

    A job whose catalogued corpus is missing is skipped, unless they all are.

    `overrides` maps dotted keys to values, as `--set` does. A dry run checks the settings and the data and
    says which stages are cached. `quiet` turns progress off; warnings go to the `rerankner` logger.
    """
    if not jobs:
        raise InputError("Name at least one job to run.")
    place = Workspace.at(workspace)
    settings = [job for reference in jobs for job in read_jobs(reference, overrides or {})]
    checked, skipped = [], {}
    with explained(place.location), show_progress(quiet) as progress, Ray() as ray:
        tracker = check_services(place)
        for job in settings:
            try:
                checked.append(check(job, place, ray, progress))
            except MissingCorpusError as error:
                skipped[job.name] = str(error)
        if not checked:
            raise InputError("\n".join(skipped.values()))
        for name, reason in skipped.items():
            _log.warning("%s is skipped. %s", name, reason)
        if dry_run:
            return RunResult(jobs=[plan(context) for seeds in checked for context in seeds], skipped=skipped)
        return RunResult(jobs=run_jobs(checked, tracker or Tracker(place)), skipped=skipped)


def check_services(workspace: Workspace) -> Tracker | None:
    """S3 and a named MLflow store. A local workspace is not created until its jobs have been checked."""
    tracker = Tracker(workspace) if Tracker.exists(workspace) else None
    if workspace.root is None:
        workspace.storage.check()
    return tracker


def check(job: Job, workspace: Workspace, ray: Ray, progress: Progress) -> list[Context]:
    """Everything that can be found wrong without training."""
    space = read_space(job.calibrate.space, job.calibrate.settings)
    cluster = Cluster(ray, **job.resources.model_dump())
    cluster.check()
    splits = read_splits(job)
    backbone = find_backbone(job.backbone, job.model.revision)
    if job.network == "bart" and backbone.model_type != "bart":
        raise InputError(
            f"The paper preset needs a BART backbone, but {backbone.name!r} is {backbone.model_type}. "
            "The base preset takes any encoder."
        )
    for warning in splits.warnings:
        _log.warning("%s: %s", job.name, warning)
    return [Context(job, seed, splits, backbone, space, workspace, cluster, progress) for seed in job.seeds]


def run_jobs(jobs: Sequence[Sequence[Context]], tracker: Tracker) -> list[JobResult]:
    """On one machine, a seed at a time and no further than the first failure. On a cluster, all that fit."""
    contexts = [context for seeds in jobs for context in seeds]
    ray = contexts[0].cluster.ray
    if not ray.is_remote:
        return [result for seeds in jobs for result in _nominate(_one_by_one(seeds, tracker), tracker)]

    check_shared(tracker.workspace)
    if len(contexts) > 1:
        contexts = [replace(c, progress=c.progress.named(f"{c.job.name} {c.seed}")) for c in contexts]
    at_once = min(len(contexts), max(seeds[0].cluster.workers().count for seeds in jobs), _SEEDS_AT_ONCE)
    outcomes = side_by_side([partial(run_seed, context, tracker) for context in contexts], at_once, ray.stopping)
    errors = [(c, outcome) for c, outcome in zip(contexts, outcomes, strict=True) if isinstance(outcome, BaseException)]
    for context, error in errors if len(contexts) > 1 else ():
        _log.warning("%s, seed %d, failed: %s", context.job.name, context.seed, redacted(error))
    results = []
    for seeds in jobs:
        own, outcomes = outcomes[: len(seeds)], outcomes[len(seeds) :]
        if len(finished := [each for each in own if isinstance(each, JobResult)]) == len(seeds):
            results += _nominate(finished, tracker)
    if errors:
        raise errors[0][1]
    return results


def _one_by_one(seeds: Sequence[Context], tracker: Tracker) -> list[JobResult]:
    with _threads(seeds[0].job.resources.cpus):
        return [run_seed(context, tracker) for context in seeds]


def _nominate(seeds: Sequence[JobResult], tracker: Tracker) -> list[JobResult]:
    best = max(seeds, key=lambda result: (result.dev or {})[str(result.selected)]["f1"])
    alias = Registry(tracker).nominate(*str(best.model).split("/"))
    return [replace(result, alias=alias if result is best else None) for result in seeds]


@contextmanager
def _threads(count: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)
