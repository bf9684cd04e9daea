"""`rerankner score`."""

import json
from typing import Annotated, Literal

import typer

from rerankner._errors import InputError
from rerankner.cli.data import read_filled
from rerankner.cli.options import JsonOption, ReadingOption, reading_settings, warn
from rerankner.cli.tables import print_chain_scores, print_scores
from rerankner.corpus.document import Document, overlapping
from rerankner.corpus.formats.tags import OPENS_WITH_I
from rerankner.corpus.formats.word_columns import LAYERS, TWO_FILES
from rerankner.corpus.reading.options import ReadOptions, ReadSettings
from rerankner.corpus.reading.source import Notes
from rerankner.scoring.alignment import align
from rerankner.scoring.pairing import pair


def score(
    gold: Annotated[str, typer.Argument(help="The annotated corpus, in any readable format.")],
    predicted: Annotated[
        str | None,
        typer.Argument(
            metavar="[PRED]", help="The predictions, on the same text. Otherwise GOLD's last column of tags."
        ),
    ] = None,
    task: Annotated[Literal["ner", "coref"], typer.Option(help="Entities, or coreference chains.")] = "ner",
    format: Annotated[str | None, typer.Option(help="The gold's format. Otherwise it is detected.")] = None,
    pred_format: Annotated[str | None, typer.Option(help="The predictions' format. Otherwise it is detected.")] = None,
    resamples: Annotated[int, typer.Option(min=0, max=100_000, help="For the 95% intervals; 0 for none.")] = 1000,
    seed: Annotated[int, typer.Option(min=0, help="Of the resampling.")] = 0,
    match: Annotated[
        Literal["exact", "head"], typer.Option(help="coref: `head` accepts a part of a gold mention that has its head.")
    ] = "exact",
    singletons: Annotated[
        Literal["keep", "drop"], typer.Option(help="coref: whether chains of one mention count, on both sides.")
    ] = "keep",
    by_document: Annotated[bool, typer.Option("--by-document", help="coref: also a row for each document.")] = False,
    settings: ReadingOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score predictions against the gold: strict F1 and the kinds of error, or all the coreference metrics."""
    # These need numpy, which the data commands do without.
    from rerankner.scoring.breakdown import entity_report
    from rerankner.scoring.chain_report import chain_report

    if task == "ner" and (match, singletons, by_document) != ("exact", "keep", False):
        raise InputError("--match, --singletons and --by-document go with --task coref.")
    notes, keys = Notes(), [f"layer={'coreference' if task == 'coref' else 'entities'}", *(settings or ())]
    wanted, given = _read(gold, predicted, reading_settings(format, keys), reading_settings(pred_format, keys), notes)
    if task == "ner":
        report = entity_report(wanted, align(wanted, given), resamples, seed)
    else:
        paired = pair(wanted, given, notes)
        report = chain_report(wanted, paired, by_heads=match == "head", singletons=singletons == "keep")
    if not any(document.mentions for document in wanted):
        notes.add(f"Gold with no mentions for --task {task}, against which every score is 0", gold)
    warn(notes)
    if as_json:
        print(json.dumps(report, indent=2))
    elif task == "ner":
        print_scores(report)
    else:
        print_chain_scores(report, by_document)


def _read(
    gold: str, predicted: str | None, of_gold: ReadSettings, of_predicted: ReadSettings, notes: Notes
) -> tuple[list[Document], list[Document]]:
    """A file that is given alone holds both, as conlleval's input does."""
    if gold == predicted and of_gold.tag_columns:
        notes.add("Files scored against their own columns (to compare two columns, give the file once)", gold)
    corpus = read_filled(gold, ReadOptions(**dict(of_gold), columns_hold="layers" if predicted else "gold"), notes)
    if not predicted and corpus.format not in ("columns", "spreadsheet"):
        raise InputError(f"{gold} is {corpus.format}, and has no column of predicted tags. {TWO_FILES}")
    # Beside a flat gold, a second column in the predictions is no layer, but most likely the gold again.
    has_layers = LAYERS in notes.detected or any(overlapping(d.mentions or ()) for d in corpus.documents)
    options = ReadOptions(
        **dict(of_predicted if predicted else of_gold),
        # Predictions that never open a mention with B are ill-formed, unless the gold's scheme is like that too.
        opens_with_b=OPENS_WITH_I not in notes.detected,
        columns_hold="predictions" if not predicted else "layers" if has_layers else "one answer",
    )
    return corpus.documents, read_filled(predicted or gold, options, notes).documents
