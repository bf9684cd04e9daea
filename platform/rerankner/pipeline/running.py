"""`rerankner.run`: checks all the jobs, and their services, before any is trained."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rerankner._errors import InputError
from rerankner._progress import show_progress
from rerankner.backends.failures import explained
from rerankner.backends.ray.runtime import Ray
from rerankner.backends.workspace.folders import Workspace
from rerankner.config.job import Job
from rerankner.config.job_file import read_job, read_jobs
from rerankner.corpus.catalogue import MissingCorpusError
from rerankner.pipeline.checking import check, check_services, read_files
from rerankner.pipeline.results import RunResult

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
    teachers = {path: _teacher(path, overrides or {}) for job in settings if (path := job.teacher_job)}
    files, skipped = [], {}
    with explained(place.location), show_progress(quiet) as progress, Ray() as ray:
        for job in [*teachers.values(), *settings]:
            try:
                files.append(read_files(job))
            except MissingCorpusError as error:
                if any(job is each for each in teachers.values()):
                    raise
                skipped[job.name] = str(error)
        if not files:
            raise InputError("\n".join(skipped.values()))
        check_services(place)
        students = [each for each in files if each.job.teacher_job]
        files = [each for each in files if not each.job.teacher_job]
        checked = [check(files.pop(0), place, ray, progress) for _ in range(len(files))]  # the documents can go
        for name, reason in skipped.items():
            _log.warning("%s is skipped. %s", name, reason)
        from rerankner.pipeline.seeds import plan_jobs, run_jobs  # only now, so that a typo is refused at once

        results = (plan_jobs if dry_run else run_jobs)(checked)
        for student in students:
            name = teachers[str(student.job.teacher_job)].name
            if dry_run:
                progress.say(f"{student.job.name} is planned once its teacher, {name}, is given by name.")
                continue
            own = [result for result in results if result.name == name]
            model = next((result for result in own if result.alias), own[0]).model
            taught = student.job.model_copy(update={"model": student.job.model.model_copy(update={"teacher": model})})
            results += run_jobs([check(replace(student, job=taught), place, ray, progress)])
        return RunResult(jobs=results, skipped=skipped)


def _teacher(path: str, overrides: Mapping[str, Any]) -> Job:
    """Of the overrides, it takes those that say where to work."""
    try:
        job = read_job(path, {key: value for key, value in overrides.items() if key.startswith("resources.")})
    except InputError as error:
        raise InputError(f"model.teacher: {error}") from None
    if job.teacher_job:
        raise InputError(f"model.teacher: {path} has a job as its own teacher. Run it first, and give its name.")
    return job
