"""Runs each job at each of its seeds, and nominates the best one for the registry's alias."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from rerankner.backends.failures import redacted
from rerankner.backends.mlflow.registry import Registry
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.ray.cluster import check_shared, side_by_side
from rerankner.backends.threads import threads
from rerankner.pipeline.checking import CheckedJob
from rerankner.pipeline.costs import Costs
from rerankner.pipeline.job import plan_seed, run_seed
from rerankner.pipeline.results import JobResult, trained_arms
from rerankner.scoring.facts import overall

_SEEDS_AT_ONCE = 32

_log = logging.getLogger(__name__)


def plan_jobs(jobs: Sequence[CheckedJob]) -> list[JobResult]:
    plans = [(costs, plan_seed(costs.checked, seed)) for costs in map(Costs, jobs) for seed in costs.checked.job.seeds]
    return [replace(plan, estimate=costs.estimate(plan.stages)) for costs, plan in plans]


def run_jobs(jobs: Sequence[CheckedJob]) -> list[JobResult]:
    """On one machine, a seed at a time and no further than the first failure. On a cluster, all that fit."""
    ray, tracker = jobs[0].context.cluster.ray, Tracker(jobs[0].context.workspace)
    if not ray.is_remote:
        return [result for checked in jobs for result in _nominate(_one_by_one(checked, tracker), tracker)]

    check_shared(tracker.workspace)
    seeds = [(checked, seed) for checked in jobs for seed in checked.job.seeds]
    calls = [partial(run_seed, _named(job, seed) if len(seeds) > 1 else job, seed, tracker) for job, seed in seeds]
    at_once = min(len(seeds), max(checked.context.cluster.workers().count for checked in jobs), _SEEDS_AT_ONCE)
    outcomes = side_by_side(calls, at_once, ray.stopping)
    errors = [(*each, error) for each, error in zip(seeds, outcomes, strict=True) if isinstance(error, BaseException)]
    for checked, seed, error in errors if len(seeds) > 1 else ():
        _log.warning("%s, seed %d, failed: %s", checked.job.name, seed, redacted(error))
    results = []
    for count in (len(checked.job.seeds) for checked in jobs):
        own, outcomes = outcomes[:count], outcomes[count:]
        if len(finished := [each for each in own if isinstance(each, JobResult)]) == count:
            results += _nominate(finished, tracker)
    if errors:
        raise errors[0][2]
    return results


def _one_by_one(checked: CheckedJob, tracker: Tracker) -> list[JobResult]:
    with threads(checked.job.resources.cpus):
        return [run_seed(checked, seed, tracker) for seed in checked.job.seeds]


def _named(checked: CheckedJob, seed: int) -> CheckedJob:
    progress = checked.context.progress.named(f"{checked.job.name} {seed}")
    return replace(checked, context=replace(checked.context, progress=progress))


def _nominate(seeds: Sequence[JobResult], tracker: Tracker) -> list[JobResult]:
    best = max(seeds, key=lambda each: overall(trained_arms(each.dev)[str(each.selected)]) if each.dev else 0)
    alias = Registry(tracker).nominate(*str(best.model).split("/"))
    return [replace(result, alias=alias if result is best else None) for result in seeds]
