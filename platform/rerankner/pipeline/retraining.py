"""Runs a job if anything has changed, and lets its challenger take the champion's place if it deserves to."""

import os
from collections.abc import Mapping
from typing import Any

from rerankner._checksums import fingerprint
from rerankner._errors import InputError
from rerankner._progress import show_progress
from rerankner.backends.failures import explained
from rerankner.backends.ray.runtime import Ray
from rerankner.backends.workspace.folders import Workspace
from rerankner.config.job import Job
from rerankner.config.job_file import read_job
from rerankner.pipeline.checking import check, check_services, read_files
from rerankner.pipeline.results import RetrainResult


def for_retraining(job: Job) -> Job:
    """A challenger is judged on documents that it has not seen, and cross-validation would leave none."""
    if job.data.folds:
        raise InputError("Retraining needs a dev split of its own, and so cannot go with data.folds.")
    if job.teacher_job:
        raise InputError("Retraining takes a trained model as model.teacher, and not a job file. Give its name.")
    return job.model_copy(update={"data": job.data.model_copy(update={"folds": 0})})


def retrain(
    job: str | os.PathLike[str],
    *,
    workspace: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> RetrainResult:
    """Safe to call at any time: with nothing new it trains nothing, and beside another call it steps back."""
    place, settings = Workspace.at(workspace), read_job(job, overrides or {})
    settings = for_retraining(settings)
    with explained(place.location):
        files = read_files(settings)
        # Only now, so that a typo is refused at once.
        from rerankner.backends.mlflow.registry import CHAMPION, Registry
        from rerankner.backends.mlflow.tracking import Tracker
        from rerankner.pipeline.judging import decide
        from rerankner.pipeline.seeds import run_jobs

        check_services(place)
        with place.try_lock(f"retrain-{fingerprint(settings.name)}") as held, Ray() as ray:
            if not held:
                champion = Registry(Tracker(place)).holder(settings.name, CHAMPION)
                reason = f"{settings.name} is being retrained already."
                return RetrainResult(decision="busy", reason=reason, champion=champion)
            with show_progress(quiet) as progress:
                checked, tracker = check(files, place, ray, progress), Tracker(place)
                had_champion = Registry(tracker).holder(settings.name, CHAMPION) is not None
                run_jobs([checked])
            return decide(settings, checked.splits, tracker, checked.context.cluster, had_champion)
