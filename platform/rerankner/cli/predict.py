"""`rerankner predict`."""

import sys
from contextlib import nullcontext
from typing import Annotated

import typer

from rerankner._errors import InputError
from rerankner._files import user_path
from rerankner._progress import show_progress
from rerankner.cli.options import ModelArgument, RuntimeOption, WorkspaceOption
from rerankner.cli.tables import print_mentions


def predict(
    model: ModelArgument,
    input: Annotated[
        str | None,
        typer.Argument(
            help="Text, JSON Lines, CSV, Parquet or a corpus: a file, a folder or an s3:// address. "
            "Otherwise JSON Lines on standard input."
        ),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="A file or s3:// address: .jsonl, .csv, .parquet, or .html for a drawing. A killed run goes on.",
        ),
    ] = None,
    lines: Annotated[bool, typer.Option("--lines", help="Read plain text, a document a line.")] = False,
    sentence_per_line: Annotated[
        bool | None,
        typer.Option(help="Whether each line of a text is one sentence. Otherwise as the model's job said."),
    ] = None,
    text_field: Annotated[str, typer.Option(help="The key or column that holds the text.")] = "text",
    format: Annotated[str | None, typer.Option(help="text, csv or a corpus format. Otherwise it is detected.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Such as cp1251. Otherwise UTF-8 or Windows-1252.")] = None,
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, help="Keep the mentions that have at least this confidence.")
    ] = None,
    nbest: Annotated[
        int | None, typer.Option(min=1, help="Add this many whole readings of each sentence, with probabilities.")
    ] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Share the work among this many processes.")] = None,
    table: Annotated[bool, typer.Option("--table", help="Show the mentions for reading, and not as JSON.")] = False,
    workspace: WorkspaceOption = None,
    recall: Annotated[
        float | None, typer.Option(min=0, max=1, help="Find at least this share of the mentions.")
    ] = None,
    runtime: RuntimeOption = None,
    rejects: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Set bad records aside in this file, with their cause, and go on."),
    ] = None,
) -> None:
    """Find mentions in text. Writes a line of JSON for each document, in order."""
    if output and table:
        raise InputError("--table is for reading on the screen, and cannot go with --output.")
    if lines and format:
        raise InputError("--lines says what the format is, and cannot go with --format.")
    if rejects and output and user_path(rejects).resolve() == user_path(output).resolve():
        raise InputError("--rejects and --output name the same file.")
    from rerankner.backends.locations import Input
    from rerankner.predict.bulk.outputs import refuse_own_input, writer
    from rerankner.predict.bulk.parts import checkpoint_for
    from rerankner.predict.bulk.predictions import Options, predictions

    for written in (output, *filter(None, [rejects])):
        refuse_own_input(written, input, reads_any_name=lines or format in ("text", "lines"))
    source = Input(input, "lines" if lines else format, text_field, encoding)
    options = Options(
        runtime=runtime, threshold=threshold, recall=recall, nbest=nbest, sentence_per_line=sentence_per_line
    )
    with (
        checkpoint_for(output) if output else nullcontext() as checkpoint,
        writer(
            output, has_readings=bool(nbest), text_field=text_field, drafts=checkpoint.folder if checkpoint else None
        ) as write,
        show_progress(quiet=not output and (table or sys.stdout.isatty())) as progress,
        predictions(
            model,
            source,
            options,
            workspace=workspace,
            workers=workers,
            checkpoint=checkpoint,
            rejects=rejects,
            progress=progress,
        ) as found,
    ):
        (print_mentions if table else write)(found)
