"""`rerankner audit`."""

import json
from collections import Counter
from dataclasses import asdict
from typing import Annotated

import typer

import rerankner
from rerankner._errors import visible
from rerankner.cli.options import JobArgument, JsonOption, OverridesOption, WorkspaceOption, parse_assignments
from rerankner.cli.tables import print_heading, print_rows

_STRINGS_SHOWN = 10


def audit(
    job: JobArgument,
    output: Annotated[str, typer.Option(metavar="FILE", help="A .jsonl of the findings, or an .html that draws them.")],
    folds: Annotated[int | None, typer.Option(help="The models to train. Otherwise candidates.folds, or 3.")] = None,
    overrides: OverridesOption = None,
    as_json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Find likely mistakes in a job's training annotations. It changes none of them."""
    result = rerankner.audit(
        job, output=output, folds=folds, workspace=workspace, overrides=parse_assignments(overrides)
    )
    if as_json:
        print(json.dumps(asdict(result), indent=2))
        return
    kinds = ", ".join(
        f"{count} {kind}" for kind, count in Counter(each["kind"] for each in result.findings).most_common()
    )
    print(visible(f"Wrote {len(result.findings)} findings to {output}{f': {kinds}' * bool(kinds)}."))
    if strings := result.inconsistent:
        print_heading(f"{len(strings)} strings are annotated in some places and not in others")
        rows = [
            (each["text"], each["label"], each["annotated"], len(each["places"])) for each in strings[:_STRINGS_SHOWN]
        ]
        print_rows([("String", "Label", "Annotated", "Not"), *rows])
