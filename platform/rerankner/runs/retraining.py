"""Runs a job if anything has changed, and lets its challenger take the champion's place if it deserves to."""

import os
from collections.abc import Mapping
from typing import Any

from rerankner._progress import show_progress
from rerankner.backends.failures import explained
from rerankner.backends.mlflow.registry import CHALLENGER, CHAMPION, Registry
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.ray.cluster import Cluster
from rerankner.backends.ray.runtime import Ray
from rerankner.backends.workspace.folders import Workspace, fingerprint
from rerankner.config.job import Job
from rerankner.config.job_file import read_job
from rerankner.runs.judging import judge
from rerankner.runs.results import RetrainResult
from rerankner.runs.running import check, check_services, run_jobs
from rerankner.stages.data.splits import Splits


def retrain(
    job: str | os.PathLike[str],
    *,
    workspace: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> RetrainResult:
    """Safe to call at any time: with nothing new it trains nothing, and beside another call it steps back."""
    place, settings = Workspace.at(workspace), read_job(job, overrides or {})
    with explained(place.location):
        tracker = check_services(place)
        with place.try_lock(f"retrain-{fingerprint(settings.name)}") as held, Ray() as ray:
            if not held:
                champion = Registry(tracker or Tracker(place)).holder(settings.name, CHAMPION)
                reason = f"{settings.name} is being retrained already."
                return RetrainResult(decision="busy", reason=reason, champion=champion)
            with show_progress(quiet) as progress:
                seeds = check(settings, place, ray, progress)
                tracker = tracker or Tracker(place)
                had_champion = Registry(tracker).holder(settings.name, CHAMPION) is not None
                run_jobs([seeds], tracker)
            return decide(settings, seeds[0].splits, tracker, seeds[0].cluster, had_champion)


def decide(job: Job, splits: Splits, tracker: Tracker, cluster: Cluster, had_champion: bool) -> RetrainResult:
    registry = Registry(tracker)
    champion, challenger = (registry.holder(job.name, alias) for alias in (CHAMPION, CHALLENGER))
    if champion and not had_champion:
        reason = f"{job.name} had no champion."
        registry.record_decision(champion, "promoted", reason)
        return RetrainResult(decision="promoted", reason=reason, champion=champion)
    if champion is None or challenger is None or registry.is_decided(challenger):
        return RetrainResult(decision="unchanged", reason="There is no new model to judge.", champion=champion)

    key = fingerprint([champion, challenger, splits.checksums["dev"], job.promotion.model_dump()])
    tags = {"job": job.name, "dataset": job.dataset, "stage": "judge"}
    with tracker.job(job.dataset, f"{challenger} against {champion}", key, tags) as run:
        verdict = judge(registry, cluster, champion, challenger, splits.task, splits.dev, job.promotion)
        decision, reason = "promoted" if verdict.wins else "rejected", verdict.reason
        # Judging has loaded it, so it needs no other check.
        if verdict.wins and not registry.replace_champion(champion, challenger):
            decision, reason = "busy", f"The champion changed while {challenger} was judged. It will be judged again."
        elif verdict.wins is not None:  # one that could not be compared may be, once there are more documents
            registry.record_decision(challenger, decision, reason)
        run.log_params({"champion": champion, "challenger": challenger, **job.promotion.model_dump()})
        run.log_metrics(verdict.metrics)
        run.set_tags(decision=decision, reason=reason)
    return RetrainResult(decision=decision, reason=reason, champion=registry.holder(job.name, CHAMPION))
