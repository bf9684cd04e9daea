"""`rerankner score`."""

import json
from typing import Annotated, Literal

import typer

from rerankner.cli.data import read_filled
from rerankner.cli.options import JsonOption, ReadingOption, reading_settings, warn
from rerankner.cli.tables import print_scores
from rerankner.corpus.source import Notes
from rerankner.scoring.alignment import align


def score(
    gold: Annotated[str, typer.Argument(help="The annotated corpus, in any readable format.")],
    predicted: Annotated[str, typer.Argument(metavar="PRED", help="The predictions, on the same text.")],
    task: Annotated[Literal["ner"], typer.Option(help="What to score.")] = "ner",
    format: Annotated[str | None, typer.Option(help="The gold's format. Otherwise it is detected.")] = None,
    pred_format: Annotated[str | None, typer.Option(help="The predictions' format. Otherwise it is detected.")] = None,
    resamples: Annotated[int, typer.Option(min=0, max=100_000, help="For the 95% intervals; 0 for none.")] = 1000,
    seed: Annotated[int, typer.Option(min=0, help="Of the resampling.")] = 0,
    settings: ReadingOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score predicted mentions against the gold: strict precision, recall and F1, and what the errors are."""
    from rerankner.scoring.breakdown import entity_report  # it needs numpy, which the data commands do without

    notes = Notes()
    wanted = read_filled(gold, reading_settings(format, settings), notes).documents
    given = read_filled(predicted, reading_settings(pred_format, settings), notes).documents
    report = entity_report(wanted, align(wanted, given), resamples, seed)
    warn(notes)
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        print_scores(report)
