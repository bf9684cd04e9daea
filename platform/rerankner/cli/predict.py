"""The commands that put a model to use: `predict` and `serve`."""

from typing import Annotated, Literal

import typer

from rerankner._errors import InputError
from rerankner.cli import options
from rerankner.cli.mention_table import print_mentions


def predict(
    model: options.Model,
    input: Annotated[
        str | None,
        typer.Argument(
            help="Text, JSON Lines, CSV, Excel, Parquet or a corpus: a file, a folder or an s3:// address. "
            "Otherwise JSON Lines on standard input."
        ),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="A file or s3:// address: .jsonl, .csv, .xlsx, .parquet or .html, a drawing. A killed run goes on.",
        ),
    ] = None,
    rows: Annotated[
        Literal["mentions", "relations"] | None,
        typer.Option(help="Write a table with a row for each, and its sentence."),
    ] = None,
    lines: options.Lines = False,
    sentence_per_line: Annotated[
        bool | None,
        typer.Option(help="Whether each line of a text is one sentence. Otherwise as the model's job said."),
    ] = None,
    text_field: options.TextField = "text",
    id_field: options.IdField = None,
    format: Annotated[str | None, typer.Option(help="text, csv or a corpus format. Otherwise it is detected.")] = None,
    encoding: options.Encoding = None,
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, help="Keep the mentions that have at least this confidence.")
    ] = None,
    flat: Annotated[bool, typer.Option("--flat", help="Leave out the mentions that overlap surer ones.")] = False,
    terms: options.Terms = None,
    vocabulary: options.Vocabulary = None,
    given_mentions: options.GivenMentions = False,
    nbest: Annotated[
        int | None, typer.Option(min=1, help="Add this many whole readings of each sentence, with probabilities.")
    ] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Share the work among this many processes.")] = None,
    table: Annotated[bool, typer.Option("--table", help="Show the mentions for reading, and not as JSON.")] = False,
    workspace: options.Workspace = None,
    recall: Annotated[
        float | None, typer.Option(min=0, max=1, help="Find at least this share of the mentions.")
    ] = None,
    runtime: options.Runtime = None,
    rejects: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Set bad records aside in this file, with their cause, and go on."),
    ] = None,
) -> None:
    """Find mentions in text, and their facts. Writes a line of JSON for each document, in order."""
    if table and (output or rows):
        raise InputError("--table is for reading on the screen, and cannot go with --output or --rows.")
    from rerankner.backends.locations import Input
    from rerankner.predict.bulk.predictions import Options, predict_files

    source = Input(
        input, options.input_format(format, lines), text_field, encoding, id_field, keeps_mentions=given_mentions
    )
    asked = Options(
        runtime=runtime,
        threshold=threshold,
        recall=recall,
        nbest=nbest,
        sentence_per_line=sentence_per_line,
        flat=flat,
        given_mentions=given_mentions,
    )
    show = print_mentions if table else None
    predict_files(
        model,
        source,
        asked,
        terms=terms,
        vocabulary=vocabulary,
        output=output,
        rows=rows,
        rejects=rejects,
        workspace=workspace,
        workers=workers,
        show=show,
    )


def serve(
    model: options.Model,
    host: Annotated[str, typer.Option(help="Any but a loopback address needs $RERANKNER_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    max_bytes: Annotated[int, typer.Option(min=1, help="Of a request's body. More gets 413.")] = 1 << 20,
    max_documents: Annotated[int, typer.Option(min=1, help="In a request. More gets 413.")] = 1000,
    max_selection_bytes: Annotated[int, typer.Option(min=1, help="Of Label Studio's tasks. More gets 413.")] = 64 << 20,
    max_queue: Annotated[int, typer.Option(min=1, help="Requests that may wait. More get 429.")] = 64,
    max_queue_characters: Annotated[int, typer.Option(min=1, help="Text that may wait. More gets 429.")] = 8_000_000,
    runtime: options.Runtime = None,
    terms: options.Terms = None,
    vocabulary: options.Vocabulary = None,
    workers: Annotated[
        int | None, typer.Option(min=1, max=256, help="Threads that run the model. Otherwise 1, or up to 4 in int8.")
    ] = None,
    client_timeout: Annotated[
        float, typer.Option(min=1, max=86400, help="Seconds to send a request, and again to read its answer.")
    ] = 30,
    stop_timeout: Annotated[int, typer.Option(min=0, help="Seconds that requests get to finish after SIGTERM.")] = 8,
    poll: Annotated[float, typer.Option(min=0.1, help="Seconds between looks at a registered name.")] = 2,
    workspace: options.Workspace = None,
) -> None:
    """Serve a model over HTTP. Given a name or an alias, it follows promotion and rollback."""
    from rerankner.predict.server import serving
    from rerankner.predict.server.app import Limits

    limits = Limits(
        max_bytes=max_bytes,
        max_documents=max_documents,
        max_selection_bytes=max_selection_bytes,
        max_queue=max_queue,
        max_queue_characters=max_queue_characters,
    )
    serving.serve(
        model,
        workspace=workspace,
        runtime=runtime,
        terms=terms,
        vocabulary=vocabulary,
        workers=workers,
        host=host,
        port=port,
        limits=limits,
        poll=poll,
        client_timeout=client_timeout,
        stop_timeout=stop_timeout,
    )
