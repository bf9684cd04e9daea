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
    from rerankner.backends.store import Workspace
    from rerankner.backends.tracking import Tracker  # MLflow takes seconds to import
    from rerankner.backends.ui import serve_ui

    with serve_ui(Tracker.existing(Workspace.at(workspace)), port) as (address, server):
        print(address, flush=True)
        console.print("MLflow is running. Ctrl-C stops it.")
        if browser:
            webbrowser.open(address)
        server.wait()
