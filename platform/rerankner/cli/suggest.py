"""`rerankner suggest`."""

from typing import Annotated, Any

import typer

import rerankner
from rerankner._errors import InputError, visible
from rerankner._files import user_path
from rerankner.cli.options import FormatOption, ModelArgument, RuntimeOption, WorkspaceOption


def suggest(
    model: ModelArgument,
    input: Annotated[str, typer.Argument(help="The texts to choose from: anything that `predict` reads.")],
    count: Annotated[int, typer.Option(help="How many documents to choose.")],
    output: Annotated[str, typer.Option(metavar="FILE", help="A .jsonl, a .json for Label Studio, or see --to.")],
    to: Annotated[str | None, typer.Option(help="documents, label-studio, doccano, or brat (a folder).")] = None,
    lines: Annotated[bool, typer.Option("--lines", help="Read plain text, a document a line.")] = False,
    text_field: Annotated[str, typer.Option(help="The key or column that holds the text.")] = "text",
    format: FormatOption = None,
    encoding: Annotated[str | None, typer.Option(help="Such as cp1251. Otherwise UTF-8 or Windows-1252.")] = None,
    runtime: RuntimeOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Choose the documents most worth annotating next, and fill in their predictions."""
    if lines and format:
        raise InputError("--lines says what the format is, and cannot go with --format.")
    from rerankner.review.suggestion import refuse_own_input

    refuse_own_input(user_path(output), to, input, reads_any_name=lines or format in ("text", "lines"))
    pool = rerankner.read(input, format="lines" if lines else format, text_field=text_field, encoding=encoding)
    options: dict[str, Any] = {"workspace": workspace, "runtime": runtime}
    chosen = rerankner.suggest(model, pool, count=count, output=output, to=to, **options)
    print(visible(f"Wrote {len(chosen)} documents to {output}."))
