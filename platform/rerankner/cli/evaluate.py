"""`rerankner evaluate`."""

import json
from dataclasses import asdict
from typing import Annotated, Any

import typer

import rerankner
from rerankner.cli.options import FormatOption, JsonOption, ReadingOption, RuntimeOption, WorkspaceOption, reading_keys
from rerankner.cli.tables import print_chain_scores, print_heading, print_rows, print_scores


def evaluate(
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="Later ones are compared with the first.")],
    data: Annotated[str, typer.Option(metavar="GOLD", help="An annotated corpus, in any readable format.")],
    output: Annotated[str | None, typer.Option(metavar="FILE.html", help="A page that draws the mistakes.")] = None,
    format: FormatOption = None,
    settings: ReadingOption = None,
    runtime: RuntimeOption = None,
    as_json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Score models on a gold corpus, compare them, and show their mistakes."""
    from rerankner.review.evaluation import summary

    options: dict[str, Any] = {"workspace": workspace, "runtime": runtime, "reading": reading_keys(format, settings)}
    result = rerankner.evaluate(*models, data=data, output=output, **options)
    if as_json:
        print(json.dumps(asdict(result), indent=2))
        return
    for report in result.models:
        print_heading(report["model"])
        print_chain_scores(report, by_document=False) if "conll_f1" in report else print_scores(report)
    print_rows(summary(result))
