"""Options that several commands share."""

from typing import Annotated

import typer

WorkspaceOption = Annotated[
    str | None,
    typer.Option(
        "--workspace",
        metavar="FOLDER",
        help="Where jobs store everything. Otherwise $RERANKNER_WORKSPACE, or ./rerankner-workspace.",
    ),
]
