"""`rerankner serve`."""

import os
from typing import Annotated

import typer

from rerankner._progress import console
from rerankner.cli.options import ModelArgument, RuntimeOption, WorkspaceOption


def serve(
    model: ModelArgument,
    host: Annotated[str, typer.Option(help="Any but a loopback address needs $RERANKNER_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    max_bytes: Annotated[int, typer.Option(min=1, help="Of a request's body. More gets 413.")] = 1 << 20,
    max_documents: Annotated[int, typer.Option(min=1, help="In a request. More gets 413.")] = 1000,
    max_selection_bytes: Annotated[int, typer.Option(min=1, help="Of Label Studio's tasks. More gets 413.")] = 64 << 20,
    max_queue: Annotated[int, typer.Option(min=1, help="Requests that may wait. More get 429.")] = 64,
    max_queue_characters: Annotated[int, typer.Option(min=1, help="Text that may wait. More gets 429.")] = 8_000_000,
    runtime: RuntimeOption = None,
    workers: Annotated[
        int | None, typer.Option(min=1, max=256, help="Threads that run the model. Otherwise 1, or up to 4 in int8.")
    ] = None,
    client_timeout: Annotated[
        float, typer.Option(min=1, max=86400, help="Seconds to send a request, and again to read its answer.")
    ] = 30,
    stop_timeout: Annotated[int, typer.Option(min=0, help="Seconds that requests get to finish after SIGTERM.")] = 8,
    poll: Annotated[float, typer.Option(min=0.1, help="Seconds between looks at a registered name.")] = 2,
    workspace: WorkspaceOption = None,
) -> None:
    """Serve a model over HTTP. Given a name or an alias, it follows promotion and rollback."""
    from rerankner.predict.server.app import Limits
    from rerankner.predict.server.serving import serving

    limits = Limits(
        max_bytes=max_bytes,
        max_documents=max_documents,
        max_selection_bytes=max_selection_bytes,
        max_queue=max_queue,
        max_queue_characters=max_queue_characters,
    )
    token = os.environ.get("RERANKNER_TOKEN", "").strip() or None
    with serving(
        model,
        workspace=workspace,
        runtime=runtime,
        workers=workers,
        host=host,
        port=port,
        token=token,
        limits=limits,
        poll=poll,
        client_timeout=client_timeout,
        stop_timeout=stop_timeout,
    ) as server:
        print(server.address, flush=True)
        console.print(f"Serving {server.model}. The API is described at /docs, and Ctrl-C stops it.")
        server.run()
