"""`rerankner models`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from rerankner.cli.options import JsonOption, ModelArgument, WorkspaceOption
from rerankner.cli.tables import print_versions

app = typer.Typer(help="List, promote, roll back and export registered models.", no_args_is_help=True)


@app.command("list")
def list_versions(
    name: Annotated[str | None, typer.Argument(help="Only this model's versions.")] = None,
    as_json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Show every version, with its aliases and its dev F1."""
    from rerankner.backends.mlflow.registry import Registry  # MLflow takes seconds to import

    versions = Registry.existing(workspace).versions(name)
    if as_json:
        print(json.dumps({"models": [asdict(version) for version in versions]}, indent=2))
    else:
        print_versions(versions)


@app.command()
def promote(
    model: Annotated[str, typer.Argument(help="NAME (its challenger), NAME@ALIAS or NAME/VERSION.")],
    as_json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Make a version the champion, once it has been loaded and tried."""
    from rerankner.backends.mlflow.registry import Registry
    from rerankner.model.loading import try_folder

    _print_move(*Registry.existing(workspace).promote(model, try_folder), as_json)


@app.command()
def rollback(
    name: Annotated[str, typer.Argument(help="A registered name.")],
    as_json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Bring back the champion before this one. Again, the one before that."""
    from rerankner.backends.mlflow.registry import Registry
    from rerankner.model.loading import try_folder

    _print_move(*Registry.existing(workspace).rollback(name, try_folder), as_json)


@app.command()
def export(
    model: ModelArgument,
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    portable: Annotated[bool, typer.Option("--portable", help="In int8, to run with no torch.")] = False,
    with_training_text: Annotated[
        bool,
        typer.Option(
            "--with-training-text", help="Allow a lexicon or a vocabulary that gives away words of the training data."
        ),
    ] = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Copy a model to a folder that loads with no workspace and no network."""
    from rerankner.model.export import ABOUT, export

    name = export(model, folder, workspace, portable=portable, with_training_text=with_training_text)
    print(f"{name} is in {folder}. Its {ABOUT} says what made it.")


def _print_move(previous: str | None, champion: str, as_json: bool) -> None:
    if as_json:
        print(json.dumps({"champion": champion, "previous": previous}))
    elif previous == champion:
        print(f"{champion} is the champion already.")
    else:
        print(f"{champion} is the champion" + (f", in place of {previous}." if previous else "."))
