"""A job as the stages get it, for the benchmarks that run them singly."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from rerankner._progress import show_progress
from rerankner.backends.ray.runtime import Ray
from rerankner.backends.workspace.folders import Workspace
from rerankner.config.job_file import read_job
from rerankner.pipeline.arms import prepare_stage
from rerankner.pipeline.checking import CheckedJob, check, read_files


@contextmanager
def prepared_job(file: str, settings: Mapping[str, object], workspace: str | None = None) -> Iterator[CheckedJob]:
    with show_progress(quiet=True) as progress, Ray() as ray:
        checked = check(read_files(read_job(file, settings)), Workspace.at(workspace), ray, progress)
        prepare_stage(checked).build(checked.context)
        yield checked
