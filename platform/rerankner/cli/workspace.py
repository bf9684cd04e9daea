"""The commands on what a workspace holds: `models`, `report`, `ui` and `clean`."""

import json
import webbrowser
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from rerankner._errors import InputError
from rerankner._files import user_path, write_whole
from rerankner._progress import console
from rerankner.cli import options
from rerankner.cli.printing import print_json, print_versions

models = typer.Typer(help="List, promote, roll back and export registered models.", no_args_is_help=True)


@models.command("list")
def list_versions(
    name: Annotated[str | None, typer.Argument(help="Only this model's versions.")] = None,
    as_json: options.Json = False,
    workspace: options.Workspace = None,
) -> None:
    """Show every version, with its aliases and its dev F1."""
    from rerankner.backends.mlflow.registry import Registry  # MLflow takes seconds to import

    versions = Registry.existing(workspace).versions(name)
    if as_json:
        print_json({"models": [asdict(version) for version in versions]})
    else:
        print_versions(versions)


@models.command()
def promote(
    model: Annotated[str, typer.Argument(help="NAME (its challenger), NAME@ALIAS or NAME/VERSION.")],
    as_json: options.Json = False,
    workspace: options.Workspace = None,
) -> None:
    """Make a version the champion, once it has been loaded and tried."""
    from rerankner.backends.mlflow.registry import Registry
    from rerankner.model.loading import try_folder

    _print_move(*Registry.existing(workspace).promote(model, try_folder), as_json)


@models.command()
def rollback(
    name: Annotated[str, typer.Argument(help="A registered name.")],
    as_json: options.Json = False,
    workspace: options.Workspace = None,
) -> None:
    """Bring back the champion before this one. Again, the one before that."""
    from rerankner.backends.mlflow.registry import Registry
    from rerankner.model.loading import try_folder

    _print_move(*Registry.existing(workspace).rollback(name, try_folder), as_json)


@models.command()
def export(
    model: options.Model,
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    portable: Annotated[bool, typer.Option("--portable", help="In int8, to run with no torch.")] = False,
    with_training_text: Annotated[
        bool,
        typer.Option(
            "--with-training-text", help="Allow a lexicon or a vocabulary that gives away words of the training data."
        ),
    ] = False,
    terms: options.Terms = None,
    vocabulary: options.Vocabulary = None,
    workspace: options.Workspace = None,
) -> None:
    """Copy a model to a folder that loads with no workspace and no network."""
    from rerankner.backends.given import as_terms
    from rerankner.model.export import ABOUT, export
    from rerankner.model.vocabulary import as_names

    name = export(
        model,
        folder,
        workspace,
        portable=portable,
        with_training_text=with_training_text,
        terms=as_terms(terms),
        names=as_names(vocabulary),
    )
    print(f"{name} is in {folder}. Its {ABOUT} says what made it.")


def _print_move(previous: str | None, champion: str, as_json: bool) -> None:
    if as_json:
        print(json.dumps({"champion": champion, "previous": previous}))
    elif previous == champion:
        print(f"{champion} is the champion already.")
    else:
        print(f"{champion} is the champion" + (f", in place of {previous}." if previous else "."))


def report(
    jobs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MODEL]...", help="NAME (its champion), NAME@ALIAS or NAME/VERSION. Otherwise all."),
    ] = None,
    output: Annotated[Path, typer.Option(help="A .html, .md or .csv file.")] = Path("report.html"),
    text: Annotated[bool, typer.Option(help="Draw example sentences of the corpus on the page.")] = False,
    workspace: options.Workspace = None,
) -> None:
    """Show whether calibration helped, and where: base, control and calibrated, over seeds and datasets."""
    if (suffix := output.suffix.lower()) not in (".html", ".md", ".csv"):
        raise InputError(f"--output is {output}, but should end in .html, .md or .csv.")
    if (output := user_path(output)).is_dir() or not output.absolute().parent.is_dir():
        raise InputError(f"--output is {output}, which is {'a' if output.is_dir() else 'in no'} folder.")
    from rerankner.backends.workspace.folders import Workspace
    from rerankner.reports.gathering import studies  # torch and MLflow take seconds to import
    from rerankner.reports.report import as_csv, as_markdown, as_page

    found = studies(Workspace.at(workspace), jobs or (), with_text=text and suffix == ".html")
    content = {".html": as_page, ".md": as_markdown, ".csv": as_csv}[suffix](found)
    write_whole(output, content.encode())
    print(f"Wrote {output}, on {', '.join(study.title for study in found)}.")


def ui(
    port: Annotated[int, typer.Option(min=1, max=65535, help="On 127.0.0.1.")] = 5000,
    browser: Annotated[bool, typer.Option(help="Open a browser.")] = True,
    workspace: options.Workspace = None,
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


def clean(
    unfinished: Annotated[
        bool, typer.Option("--unfinished", help="Also give up the work of jobs that failed or were interrupted.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be removed.")] = False,
    as_json: options.Json = False,
    workspace: options.Workspace = None,
) -> None:
    """Remove the stages' files behind models that have no alias. Every registered version still loads."""
    from rerankner.backends.workspace.folders import Workspace
    from rerankner.pipeline import cleaning  # MLflow takes seconds to import

    cleaned = cleaning.clean(Workspace.at(workspace), unfinished=unfinished, dry_run=dry_run)
    if as_json:
        print_json(asdict(cleaned))
    else:
        verb = "Would empty" if dry_run else "Emptied"
        print(f"{verb} {len(cleaned.folders)} folders, whose files come to {cleaned.bytes / 1e6:,.0f} MB.")
