"""`rerankner.run`: checks all the jobs, and their services, before any is trained."""

import logging
import os
from collections.abc import Mapping
from typing import Any

from rerankner._errors import InputError
from rerankner._progress import show_progress
from rerankner.backends.failures import explained
from rerankner.backends.ray.runtime import Ray
from rerankner.backends.workspace.folders import Workspace
from rerankner.config.job_file import read_jobs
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
    files, skipped = [], {}
    with explained(place.location), show_progress(quiet) as progress, Ray() as ray:
        for job in settings:
            try:
                files.append(read_files(job))
            except MissingCorpusError as error:
                skipped[job.name] = str(error)
        if not files:
            raise InputError("\n".join(skipped.values()))
        check_services(place)
        checked = [check(files.pop(0), place, ray, progress) for _ in range(len(files))]  # the documents can go
        for name, reason in skipped.items():
            _log.warning("%s is skipped. %s", name, reason)
        from rerankner.pipeline.seeds import plan_jobs, run_jobs  # only now, so that a typo is refused at once

        return RunResult(jobs=plan_jobs(checked) if dry_run else run_jobs(checked), skipped=skipped)
