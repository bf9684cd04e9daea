"""The commands that compare predictions with annotations: `evaluate`, `audit`, `suggest` and `score`."""

from collections import Counter
from dataclasses import asdict
from typing import Annotated, Any, Literal

import typer

import rerankner
from rerankner._errors import InputError, visible
from rerankner._files import user_path
from rerankner.cli import options
from rerankner.cli.data import filled, read_filled
from rerankner.cli.printing import print_heading, print_json, print_rows, print_scores, warn
from rerankner.corpus.document import Document, overlapping
from rerankner.corpus.facts import concepts_in, phrase_of
from rerankner.corpus.formats.tags import OPENS_WITH_I
from rerankner.corpus.formats.word_columns import LAYERS, TWO_FILES
from rerankner.corpus.reading.answers import TAGS_ALONE, read_scored
from rerankner.corpus.reading.options import ReadOptions, ReadSettings
from rerankner.corpus.reading.source import Notes
from rerankner.scoring.alignment import align, pair

_STRINGS_SHOWN = 10


def evaluate(
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="Later ones are compared with the first.")],
    data: Annotated[str, typer.Option(metavar="GOLD", help="An annotated corpus, in any readable format.")],
    output: Annotated[str | None, typer.Option(metavar="FILE.html", help="A page that draws the mistakes.")] = None,
    format: options.Format = None,
    settings: options.Reading = None,
    runtime: options.Runtime = None,
    given_mentions: options.GivenMentions = False,
    as_json: options.Json = False,
    workspace: options.Workspace = None,
) -> None:
    """Score models on a gold corpus, compare them, and show their mistakes."""
    from rerankner.review.evaluation import summary

    where: dict[str, Any] = {"workspace": workspace, "runtime": runtime}
    reading = options.reading_keys(format, settings)
    result = rerankner.evaluate(
        *models, data=data, output=output, reading=reading, given_mentions=given_mentions, **where
    )
    if as_json:
        print_json(asdict(result))
        return
    for report in result.models:
        print_heading(report["model"])
        print_scores(report)
    print_rows(summary(result))


def audit(
    job: options.Job,
    output: Annotated[str, typer.Option(metavar="FILE", help="A .jsonl of the findings, or an .html that draws them.")],
    folds: Annotated[int | None, typer.Option(help="The models to train. Otherwise candidates.folds, or 3.")] = None,
    settings: options.Overrides = None,
    as_json: options.Json = False,
    workspace: options.Workspace = None,
) -> None:
    """Find likely mistakes in a job's training annotations. It changes none of them."""
    overrides = options.parse_assignments(settings)
    result = rerankner.audit(job, output=output, folds=folds, workspace=workspace, overrides=overrides)
    if as_json:
        print_json(asdict(result))
        return
    counts = Counter(each["kind"] for each in result.findings)
    kinds = ", ".join(f"{count} {kind}" for kind, count in counts.most_common())
    print(visible(f"Wrote {len(result.findings)} findings to {output}{f': {kinds}' * bool(kinds)}."))
    if strings := result.inconsistent:
        print_heading(f"{len(strings)} strings are annotated in some places and not in others")
        rows = [(each["text"], each["label"], each["annotated"], len(each["places"])) for each in strings]
        print_rows([("String", "Label", "Annotated", "Not"), *rows[:_STRINGS_SHOWN]])
    if phrases := result.ambiguous:
        print_heading(f"{len(phrases)} strings have different concepts in different places")
        linked = [(each["text"], each["label"], ", ".join(each["concepts"])) for each in phrases]
        print_rows([("String", "Label", "Concepts"), *linked[:_STRINGS_SHOWN]])


def suggest(
    model: options.Model,
    input: Annotated[str, typer.Argument(help="The texts to choose from: anything that `predict` reads.")],
    count: Annotated[int, typer.Option(help="How many documents to choose.")],
    output: Annotated[str, typer.Option(metavar="FILE", help="A .jsonl, a .json for Label Studio, or see --to.")],
    to: Annotated[str | None, typer.Option(help="documents, label-studio, doccano, or brat (a folder).")] = None,
    lines: options.Lines = False,
    text_field: options.TextField = "text",
    id_field: options.IdField = None,
    format: options.Format = None,
    encoding: options.Encoding = None,
    runtime: options.Runtime = None,
    workspace: options.Workspace = None,
) -> None:
    """Choose the documents most worth annotating next, and fill in their predictions."""
    from rerankner.backends.locations import Input
    from rerankner.review.suggestion import refuse_own_input

    format = options.input_format(format, lines)
    refuse_own_input(user_path(output), to, input, reads_any_name=format in ("text", "lines"))
    pool = Input(input, format, text_field, encoding, id_field).read()
    where: dict[str, Any] = {"workspace": workspace, "runtime": runtime}
    chosen = rerankner.suggest(model, pool, count=count, output=output, to=to, **where)
    print(visible(f"Wrote {len(chosen)} documents to {output}."))


def score(
    gold: Annotated[str, typer.Argument(help="The annotated corpus, in any readable format.")],
    predicted: Annotated[
        str | None,
        typer.Argument(
            metavar="[PRED]",
            help="The predictions, with or without their text. Otherwise GOLD's last column of tags.",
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
    train: Annotated[
        str | None, typer.Option(metavar="PATH", help="The training data, to score the concepts of unseen mentions.")
    ] = None,
    settings: options.Reading = None,
    as_json: options.Json = False,
) -> None:
    """Score predictions against the gold: strict F1 and the kinds of error, or all the coreference metrics."""
    # These need numpy, which the data commands do without.
    from rerankner.scoring.coreference import chain_report
    from rerankner.scoring.entities import entity_report
    from rerankner.scoring.facts import fact_report

    if task == "ner" and (match, singletons, by_document) != ("exact", "keep", False):
        raise InputError("--match, --singletons and --by-document go with --task coref.")
    if task == "coref" and train:
        raise InputError("--train is for concepts, and cannot go with --task coref.")
    notes, keys = Notes(), [f"layer={'coreference' if task == 'coref' else 'entities'}", *(settings or ())]
    of_gold, of_predicted = options.reading_settings(format, keys), options.reading_settings(pred_format, keys)
    wanted, given = _read(gold, predicted, of_gold, of_predicted, notes)
    if task == "ner":
        aligned = align(wanted, given, notes)
        trained_on = read_filled(train, of_gold, notes).documents if train else None
        seen = trained_on and {phrase_of(mention.text) for each in trained_on for mention, _ in concepts_in(each)}
        report = entity_report(wanted, aligned, resamples, seed) | fact_report(wanted, aligned, seen or None)
    else:
        paired = pair(wanted, given, notes)
        report = chain_report(wanted, paired, by_heads=match == "head", singletons=singletons == "keep")
    if not any(document.mentions for document in wanted):
        notes.add(f"Gold with no mentions for --task {task}, against which every score is 0", gold)
    warn(notes)
    if as_json:
        print_json(report)
    else:
        print_scores(report, by_document)


def _read(
    gold: str, predicted: str | None, of_gold: ReadSettings, of_predicted: ReadSettings, notes: Notes
) -> tuple[list[Document], list[Document]]:
    """A file that is given alone holds both, as conlleval's input does."""
    if gold == predicted and of_gold.tag_columns:
        notes.add("Files scored against their own columns (to compare two columns, give the file once)", gold)
    corpus = filled(
        read_scored(gold, ReadOptions(**dict(of_gold), columns_hold="layers" if predicted else "gold"), notes), gold
    )
    if not predicted and corpus.format not in ("columns", "spreadsheet"):
        raise InputError(f"{gold} is {corpus.format}, and has no column of predicted tags. {TWO_FILES}")
    # Beside a flat gold, a second column in the predictions is no layer, but most likely the gold again.
    has_layers = LAYERS in notes.detected or any(overlapping(d.mentions or ()) for d in corpus.documents)
    reading = ReadOptions(
        **dict(of_predicted if predicted else of_gold),
        # Predictions that never open a mention with B are ill-formed, unless the gold's scheme is like that too.
        opens_with_b=OPENS_WITH_I not in notes.detected,
        columns_hold="predictions" if not predicted else "layers" if has_layers else "one answer",
    )
    answers = filled(read_scored(predicted or gold, reading, notes, corpus.documents), predicted or gold)
    if corpus.format == TAGS_ALONE and answers.format != TAGS_ALONE:
        raise InputError(f"{gold} has tags alone, so {predicted} has to be like it. Or add the words to the gold.")
    return corpus.documents, answers.documents
