"""`rerankner report`."""

from pathlib import Path
from typing import Annotated

import typer

from rerankner._errors import InputError
from rerankner._files import user_path, write_whole
from rerankner.cli.options import WorkspaceOption


def report(
    jobs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MODEL]...", help="NAME (its champion), NAME@ALIAS or NAME/VERSION. Otherwise all."),
    ] = None,
    output: Annotated[Path, typer.Option(help="A .html, .md or .csv file.")] = Path("report.html"),
    text: Annotated[bool, typer.Option(help="Draw example sentences of the corpus on the page.")] = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Show whether calibration helped, and where: base, control and calibrated, over seeds and datasets."""
    if (suffix := output.suffix.lower()) not in (".html", ".md", ".csv"):
        raise InputError(f"--output is {output}, but should end in .html, .md or .csv.")
    if (output := user_path(output)).is_dir() or not output.absolute().parent.is_dir():
        raise InputError(f"--output is {output}, which is {'a' if output.is_dir() else 'in no'} folder.")
    from rerankner.backends.workspace.folders import Workspace
    from rerankner.reports.gathering import studies  # torch and MLflow take seconds to import
    from rerankner.reports.report import as_page
    from rerankner.reports.summary import as_csv, as_markdown

    found = studies(Workspace.at(workspace), jobs or (), with_text=text and suffix == ".html")
    content = {".html": as_page, ".md": as_markdown, ".csv": as_csv}[suffix](found)
    write_whole(output, content.encode())
    print(f"Wrote {output}, on {', '.join(study.title for study in found)}.")
