"""`rerankner clean`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from rerankner.cli.options import JsonOption, WorkspaceOption


def clean(
    unfinished: Annotated[
        bool, typer.Option("--unfinished", help="Also give up the work of jobs that failed or were interrupted.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be removed.")] = False,
    as_json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Remove the stages' files behind models that have no alias. Every registered version still loads."""
    from rerankner.backends.workspace.folders import Workspace
    from rerankner.pipeline import cleaning  # MLflow takes seconds to import

    cleaned = cleaning.clean(Workspace.at(workspace), unfinished=unfinished, dry_run=dry_run)
    if as_json:
        print(json.dumps(asdict(cleaned), indent=2))
    else:
        verb = "Would empty" if dry_run else "Emptied"
        print(f"{verb} {len(cleaned.folders)} folders, whose files come to {cleaned.bytes / 1e6:,.0f} MB.")
