"""`rerankner retrain`."""

import json
from dataclasses import asdict

import rerankner
from rerankner.cli.options import JobArgument, JsonOption, OverridesOption, WorkspaceOption, parse_assignments
from rerankner.cli.run import resumable


def retrain(
    job: JobArgument, settings: OverridesOption = None, as_json: JsonOption = False, workspace: WorkspaceOption = None
) -> None:
    """Run a job if anything has changed, and promote its model if it is at least as good as the champion."""
    with resumable():
        result = rerankner.retrain(job, workspace=workspace, overrides=parse_assignments(settings))
    if as_json:
        print(json.dumps(asdict(result), indent=2))
    else:
        print(f"{result.decision.capitalize()}. {result.reason} The champion is {result.champion or 'yet to come'}.")
