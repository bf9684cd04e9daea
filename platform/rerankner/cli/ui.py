"""`rerankner ui`."""

import webbrowser
from typing import Annotated

import typer

from rerankner._progress import console
from rerankner.cli.options import WorkspaceOption


def ui(
    port: Annotated[int, typer.Option(min=1, max=65535, help="On 127.0.0.1.")] = 5000,
    browser: Annotated[bool, typer.Option(help="Open a browser.")] = True,
    workspace: WorkspaceOption = None,
) -> None:
    """Open MLflow's interface on the workspace's runs and models."""
    from rerankner.backends.mlflow.tracking import Tracker  # MLflow takes seconds to import
    from rerankner.backends.mlflow.ui import serve_ui, view_links
    from rerankner.backends.workspace.folders import Workspace

    tracker = Tracker.existing(Workspace.at(workspace))
    with serve_ui(tracker, port) as (address, server):
        views = view_links(tracker, address)
        first = next(iter(views.values()))  # the bare address would open on MLflow's pages for language models
        print(first, *(f"{name:<13}{link}" for name, link in views.items()), sep="\n", flush=True)
        console.print("MLflow is running. Ctrl-C stops it.")
        if browser:
            webbrowser.open(first)
        server.wait()
