"""Options that several commands share."""

import logging
from collections.abc import Iterable
from typing import Annotated, Any

import typer

from rerankner._errors import InputError
from rerankner._settings import validate
from rerankner.config.yaml_files import parse_yaml
from rerankner.corpus.reading.options import ReadSettings
from rerankner.corpus.reading.source import Notes

WorkspaceOption = Annotated[
    str | None,
    typer.Option(
        "--workspace",
        metavar="PLACE",
        help="A folder or s3:// address. Otherwise $RERANKNER_WORKSPACE, or ./rerankner-workspace.",
    ),
]
ModelArgument = Annotated[
    str, typer.Argument(help="NAME (its champion), NAME@ALIAS, NAME/VERSION, or a folder starting with . or /.")
]
RuntimeOption = Annotated[
    str | None,
    typer.Option(metavar="torch|int8", help="int8 is faster on a CPU. Otherwise torch, unless the model is portable."),
]
JobArgument = Annotated[str, typer.Argument(help="A job file, or a shipped name.")]
JobsArgument = Annotated[
    list[str], typer.Argument(metavar="JOB...", help="A job file, a folder of them, or a shipped name.")
]
OverridesOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a setting, as in train.epochs=3.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
FormatOption = Annotated[str | None, typer.Option("--format", help="The input's format. Otherwise it is detected.")]
ReadingOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="A reading setting of a job's `data`, as in empty_annotations=skip."
    ),
]


def parse_assignments(assignments: Iterable[str] | None) -> dict[str, Any]:
    parsed = {}
    for assignment in assignments or ():
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set takes KEY=VALUE, but was given {assignment!r}.")
        # Outside brackets and quotes, these characters belong to a path or a name and are not YAML's.
        plain = not value.startswith(("[", "{", '"', "'")) and (value.startswith("*") or " #" in value or ": " in value)
        parsed[key.strip()] = value if plain else parse_yaml(value, f"--set {assignment}")
    return parsed


def reading_keys(format: str | None, assignments: Iterable[str] | None) -> dict[str, Any]:
    given = {key.removeprefix("data."): value for key, value in parse_assignments(assignments).items()}
    return given | ({"format": format} if format else {})


def reading_settings(format: str | None, assignments: Iterable[str] | None) -> ReadSettings:
    return validate(ReadSettings, reading_keys(format, assignments), "--set")


def warn(notes: Notes) -> None:
    for warning in notes.warnings():
        logging.getLogger(__name__).warning(warning)
