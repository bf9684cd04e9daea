"""The commands that write and run jobs: `init`, `run`, `retrain`, `submit` and `schedule`."""

import json
import logging
import os
import shlex
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

import rerankner
from rerankner._errors import InputError
from rerankner._files import user_path
from rerankner._package import __version__
from rerankner._progress import console
from rerankner.cli import options
from rerankner.cli.printing import print_job, print_json, print_reading, warn
from rerankner.config.yaml_files import is_shipped_name
from rerankner.corpus.reading.source import Notes

_VARIABLES = (
    "MLFLOW_TRACKING_URI",
    "RAY_ADDRESS",
    "RERANKNER_DATA",
    "HF_HOME",
    "AWS_ENDPOINT_URL",
    "AWS_ACCESS_KEY_ID",
    "AWS_PROFILE",
)


def init(
    train: Annotated[
        str | None, typer.Argument(help="The training data: a file, a folder, a glob, or ARCHIVE[::FOLDER].")
    ] = None,
    dev: Annotated[str | None, typer.Option(help="Otherwise some of the training data is held out.")] = None,
    test: Annotated[str | None, typer.Option(help="Scored once, after everything has been chosen.")] = None,
    raw: Annotated[str | None, typer.Option(help="Text without annotations, for a student to learn from.")] = None,
    output: Annotated[Path, typer.Option(help="The job file to write. Its stem names the model.")] = Path("job.yaml"),
    vocabulary: options.Vocabulary = None,
    format: options.Format = None,
    settings: options.Reading = None,
) -> None:
    """Write a commented job file that fits the data and this machine."""
    from rerankner.pipeline.new_job import write_new_job  # it imports torch, to look for a GPU

    notes = Notes()
    if train is None and not (raw and vocabulary):
        raise typer.BadParameter("Give the training data, or else both --raw and --vocabulary.")
    given = {"train": train, "dev": dev, "test": test, "raw": raw}
    locations = {split: location for split, location in given.items() if location is not None}
    print_reading(write_new_job(locations, options.reading_keys(format, settings), vocabulary, output, notes), notes)
    warn(notes)
    print(f"Wrote {output}. Train with: rerankner run {shlex.quote(str(output))}")


def run(
    jobs: options.Jobs,
    settings: options.Overrides = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check settings and data, and show what would run and cost.")
    ] = False,
    as_json: options.Json = False,
    workspace: options.Workspace = None,
) -> None:
    """Train, calibrate, evaluate and register a model, reusing every finished stage."""
    overrides = options.parse_assignments(settings)
    with _resumable():
        result = rerankner.run(*jobs, workspace=workspace, overrides=overrides, dry_run=dry_run)
    if as_json:
        print_json(asdict(result))
    else:
        for job in result.jobs:
            print_job(job, workspace)
    if result.skipped:
        raise InputError(f"These jobs did not run, for want of their corpus: {', '.join(result.skipped)}.")


def retrain(
    job: options.Job,
    settings: options.Overrides = None,
    as_json: options.Json = False,
    workspace: options.Workspace = None,
) -> None:
    """Run a job if anything has changed, and promote its model if it is at least as good as the champion."""
    with _resumable():
        result = rerankner.retrain(job, workspace=workspace, overrides=options.parse_assignments(settings))
    if as_json:
        print_json(asdict(result))
    else:
        print(f"{result.decision.capitalize()}. {result.reason} The champion is {result.champion or 'yet to come'}.")


def submit(
    jobs: options.Jobs,
    settings: options.Overrides = None,
    address: Annotated[
        str | None, typer.Option(help="Ray's dashboard. Otherwise $RAY_API_SERVER_ADDRESS, or http://127.0.0.1:8265.")
    ] = None,
    retrain: Annotated[bool, typer.Option("--retrain", help="Call `retrain` there, and not `run`.")] = False,
    detach: Annotated[bool, typer.Option("--detach", help="Return once the job is submitted.")] = False,
    as_json: options.Json = False,
    workspace: options.Workspace = None,
) -> None:
    """Run jobs on a Ray cluster: send it this code and the local inputs, show the log, and exit as the job does."""
    from rerankner.backends.ray.jobs import JobServer, Outcome
    from rerankner.config.job_file import read_job, read_jobs
    from rerankner.pipeline import submission
    from rerankner.pipeline.retraining import for_retraining

    overrides, variables = options.parse_assignments(settings), submission.variables(workspace)
    if retrain and len(jobs) > 1:
        raise typer.BadParameter("--retrain takes one job.")
    found = [read_job(jobs[0], overrides)] if retrain else [job for name in jobs for job in read_jobs(name, overrides)]
    found = [*map(for_retraining, found)] if retrain else found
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


def schedule(
    job: options.Job,
    scheduler: Annotated[Literal["cron", "systemd", "kubernetes"], typer.Option("--for", help="Whose entry to print.")],
    image: Annotated[str | None, typer.Option(help="For Kubernetes: an image with rerankner installed.")] = None,
    claim: Annotated[str, typer.Option(help="For Kubernetes: the volume claim with the job's folder.")] = "rerankner",
    workspace: options.Workspace = None,
) -> None:
    """Print an entry that calls `retrain` on the job file's schedule. It installs nothing."""
    from rerankner.backends.workspace.folders import Workspace
    from rerankner.config.job_file import read_job
    from rerankner.config.schedule import MOUNT, cron_job, crontab, systemd_units

    settings = read_job(job, {})
    if (times := settings.schedule) is None:
        raise InputError(f"{job} has no schedule. Add one, such as schedule: {{cron: '0 3 * * MON', timezone: UTC}}")
    if scheduler == "kubernetes":
        if workspace and Workspace.at(workspace).root:
            raise InputError("On Kubernetes a local workspace is on the claim, so leave --workspace out or give s3://.")
        # A bare name would be looked up in a public registry, where it is not ours.
        image = image or f"localhost/rerankner:{__version__}"
        mounted = job if is_shipped_name(job) else f"{MOUNT}/{Path(job).name}"
        entry = cron_job(settings.name, times, mounted, image, claim, workspace)
    else:
        named = job if is_shipped_name(job) else str(user_path(job).absolute())
        command = [sys.executable, "-m", "rerankner", "retrain", named, "--workspace", Workspace.at(workspace).location]
        write = crontab if scheduler == "cron" else systemd_units
        entry = write(settings.name, times, command, Path.cwd())
    print(entry, end="")
    if names := [name for name in _VARIABLES if os.environ.get(name)]:
        logging.getLogger(__name__).warning(
            "%s will not see %s unless you set it there too. It may hold a secret, so the entry leaves it out.",
            scheduler,
            " or ".join(names),
        )
    upcoming = (f"{time:%a %Y-%m-%d %H:%M}" for time in times.next_times(datetime.now(UTC), 3))
    console.print(f"Next, in {times.timezone}: {', '.join(upcoming)}.")


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        console.print("Interrupted. The same command resumes from the last finished epoch and shard.")
        raise typer.Exit(130) from None
