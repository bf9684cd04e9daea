"""`rerankner schedule`."""

import logging
import os
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from rerankner._errors import InputError
from rerankner._files import user_path
from rerankner._progress import console
from rerankner._version import __version__
from rerankner.cli.options import JobArgument, WorkspaceOption
from rerankner.config.yaml_files import is_shipped_name

_VARIABLES = (
    "MLFLOW_TRACKING_URI",
    "RAY_ADDRESS",
    "RERANKNER_DATA",
    "HF_HOME",
    "AWS_ENDPOINT_URL",
    "AWS_ACCESS_KEY_ID",
    "AWS_PROFILE",
)


def schedule(
    job: JobArgument,
    scheduler: Annotated[Literal["cron", "systemd", "kubernetes"], typer.Option("--for", help="Whose entry to print.")],
    image: Annotated[str | None, typer.Option(help="For Kubernetes: an image with rerankner installed.")] = None,
    claim: Annotated[str, typer.Option(help="For Kubernetes: the volume claim with the job's folder.")] = "rerankner",
    workspace: WorkspaceOption = None,
) -> None:
    """Print an entry that calls `retrain` on the job file's schedule. It installs nothing."""

    from rerankner.backends import schedulers
    from rerankner.backends.workspace.folders import Workspace
    from rerankner.config.job_file import read_job

    settings = read_job(job, {})
    if (times := settings.schedule) is None:
        raise InputError(f"{job} has no schedule. Add one, such as schedule: {{cron: '0 3 * * MON', timezone: UTC}}")
    if scheduler == "kubernetes":
        if workspace and Workspace.at(workspace).root:
            raise InputError("On Kubernetes a local workspace is on the claim, so leave --workspace out or give s3://.")
        # A bare name would be looked up in a public registry, where it is not ours.
        image = image or f"localhost/rerankner:{__version__}"
        mounted = job if is_shipped_name(job) else f"{schedulers.MOUNT}/{Path(job).name}"
        entry = schedulers.cron_job(settings.name, times, mounted, image, claim, workspace)
    else:
        command = [
            sys.executable,
            "-m",
            "rerankner",
            "retrain",
            job if is_shipped_name(job) else str(user_path(job).absolute()),
        ]
        command += ["--workspace", Workspace.at(workspace).location]
        write = schedulers.crontab if scheduler == "cron" else schedulers.systemd_units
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
