"""`rerankner submit`."""

import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from rerankner._progress import console
from rerankner.cli.options import JobsArgument, JsonOption, OverridesOption, WorkspaceOption, parse_assignments


def submit(
    jobs: JobsArgument,
    settings: OverridesOption = None,
    address: Annotated[
        str | None, typer.Option(help="Ray's dashboard. Otherwise $RAY_API_SERVER_ADDRESS, or http://127.0.0.1:8265.")
    ] = None,
    retrain: Annotated[bool, typer.Option("--retrain", help="Call `retrain` there, and not `run`.")] = False,
    detach: Annotated[bool, typer.Option("--detach", help="Return once the job is submitted.")] = False,
    as_json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Run jobs on a Ray cluster: send it this code and the local inputs, show the log, and exit as the job does."""
    from rerankner.backends.ray.jobs import JobServer, Outcome
    from rerankner.config.job_file import read_job, read_jobs
    from rerankner.pipeline import submission

    overrides, variables = parse_assignments(settings), submission.variables(workspace)
    if retrain and len(jobs) > 1:
        raise typer.BadParameter("--retrain takes one job.")
    found = [read_job(jobs[0], overrides)] if retrain else [job for name in jobs for job in read_jobs(name, overrides)]
    with tempfile.TemporaryDirectory() as folder:
        submission.pack(found, Path(folder))
        server = JobServer(address)
        id = server.submit(["retrain" if retrain else "run", f"./{submission.JOBS}"], Path(folder), variables)
    console.print(f"Submitted as {id}.")
    try:
        outcome = Outcome(id, "PENDING", None) if detach else server.follow(id, sys.stderr.write)
    except KeyboardInterrupt:
        console.print("Stopping the job. The same command resumes from the last finished epoch and shard.")
        server.stop(id)
        raise typer.Exit(130) from None
    print(json.dumps(asdict(outcome)) if as_json else f"{id} {outcome.status}")
    if outcome.status in ("FAILED", "STOPPED"):
        raise typer.Exit(2 if outcome.exit_status == 2 else 1)
