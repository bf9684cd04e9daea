"""`rerankner predict`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import rerankner
from rerankner._errors import InputError
from rerankner.backends.store import replacing
from rerankner.cli.options import FormatOption, WorkspaceOption, warn
from rerankner.cli.tables import print_mentions
from rerankner.corpus.formats.jsonl import to_line
from rerankner.corpus.source import Notes
from rerankner.inference.inputs import read_input


def predict(
    model: Annotated[str, typer.Argument(help="NAME, NAME@ALIAS, NAME/VERSION, or a folder starting with . or /.")],
    input: Annotated[
        str | None, typer.Argument(help="A .txt file, JSON Lines or a corpus. Otherwise JSON Lines on standard input.")
    ] = None,
    output: Annotated[Path | None, typer.Option(help="Write here, and not to standard output.")] = None,
    lines: Annotated[bool, typer.Option("--lines", help="Read plain text, a document a line.")] = False,
    text_field: Annotated[str, typer.Option(help="The key of JSON Lines that holds the text.")] = "text",
    format: FormatOption = None,
    table: Annotated[bool, typer.Option("--table", help="Show the mentions for reading, and not as JSON.")] = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Find mentions in text. Writes a line of JSON for each document, in order."""
    if output and table:
        raise InputError("--table is for reading on the screen, and cannot go with --output.")
    if output and (output.is_dir() or not output.parent.is_dir()):
        raise InputError(f"--output has to be a file in a folder that exists, but is {output}.")
    notes = Notes()
    documents = read_input(input, notes, lines=lines, text_field=text_field, format=format)
    warn(notes)
    predicted = rerankner.load(model, workspace=workspace).predict(documents)
    if table:
        print_mentions(predicted)
    elif output is None:
        sys.stdout.buffer.writelines(map(to_line, predicted))
    elif output.exists() and not output.is_file():  # a pipe or a device, which must not be replaced
        output.write_bytes(b"".join(map(to_line, predicted)))
    else:
        with replacing(output.resolve()) as draft, draft.open("wb") as file:
            file.writelines(map(to_line, predicted))
