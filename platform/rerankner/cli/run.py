"""`rerankner run`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Annotated

import typer

import rerankner
from rerankner._errors import InputError
from rerankner._progress import console
from rerankner.cli.options import JobsArgument, JsonOption, OverridesOption, WorkspaceOption, parse_assignments
from rerankner.cli.tables import print_job


def run(
    jobs: JobsArgument,
    settings: OverridesOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check settings and data, and show what would run.")
    ] = False,
    as_json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Train, calibrate, evaluate and register a model, reusing every finished stage."""
    overrides = parse_assignments(settings)
    with resumable():
        result = rerankner.run(*jobs, workspace=workspace, overrides=overrides, dry_run=dry_run)
    if as_json:
        print(json.dumps(asdict(result), indent=2))
    else:
        for job in result.jobs:
            print_job(job, workspace)
    if result.skipped:
        raise InputError(f"These jobs did not run, for want of their corpus: {', '.join(result.skipped)}.")


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        console.print("Interrupted. The same command resumes from the last finished epoch and shard.")
        raise typer.Exit(130) from None
