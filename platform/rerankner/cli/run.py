"""`rerankner run`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

import rerankner
from rerankner._errors import InputError
from rerankner._progress import console
from rerankner.cli.options import WorkspaceOption
from rerankner.cli.tables import print_job
from rerankner.stages.yaml_files import parse_yaml


def run(
    jobs: Annotated[
        list[str], typer.Argument(metavar="JOB...", help="A job file, a folder of them, or a shipped name.")
    ],
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a setting, as in train.epochs=3.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check settings and data, and show what would run.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")] = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Train, calibrate, evaluate and register a model, reusing every finished stage."""
    overrides = dict(map(_override, settings or ()))
    try:
        result = rerankner.run(*jobs, workspace=workspace, overrides=overrides, dry_run=dry_run)
    except KeyboardInterrupt:
        console.print("Interrupted. The same command resumes from the last finished epoch and shard.")
        raise typer.Exit(130) from None
    if as_json:
        print(json.dumps(asdict(result), indent=2))
    else:
        for job in result.jobs:
            print_job(job, workspace)


def _override(setting: str) -> tuple[str, object]:
    key, equals, value = setting.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set takes KEY=VALUE, as in train.epochs=3, but was given {setting!r}.")
    # Outside brackets and quotes, these characters belong to a path or a name and are not YAML's.
    if not value.startswith(("[", "{", '"', "'")) and (value.startswith("*") or " #" in value or ": " in value):
        return key.strip(), value
    return key.strip(), parse_yaml(value, f"--set {setting}")
