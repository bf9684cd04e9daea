"""The arguments and options that several commands share, and their parsing."""

from collections.abc import Iterable
from typing import Annotated, Any

import typer

from rerankner._errors import InputError
from rerankner._settings import validate
from rerankner.config.yaml_files import parse_yaml
from rerankner.corpus.reading.options import ReadSettings

Workspace = Annotated[
    str | None,
    typer.Option(
        "--workspace",
        metavar="PLACE",
        help="A folder or s3:// address. Otherwise $RERANKNER_WORKSPACE, or ./rerankner-workspace.",
    ),
]
Model = Annotated[
    str, typer.Argument(help="NAME (its champion), NAME@ALIAS, NAME/VERSION, or a folder starting with . or /.")
]
Runtime = Annotated[
    str | None,
    typer.Option(metavar="torch|int8", help="int8 is faster on a CPU. Otherwise torch, unless the model is portable."),
]
Job = Annotated[str, typer.Argument(help="A job file, or a shipped name.")]
Jobs = Annotated[list[str], typer.Argument(metavar="JOB...", help="A job file, a folder of them, or a shipped name.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a setting, as in train.epochs=3.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
Format = Annotated[str | None, typer.Option("--format", help="The input's format. Otherwise it is detected.")]
Lines = Annotated[bool, typer.Option("--lines", help="Read plain text, a document a line.")]
TextField = Annotated[str, typer.Option(help="The key or column that holds the text.")]
IdField = Annotated[str | None, typer.Option(help="The key or column that holds each document's id.")]
Terms = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="A table of text, label and id: phrases to force or, with no label, to forbid."),
]
Vocabulary = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="The concepts to link mentions to: a table of id, name and label, or OBO."),
]
GivenMentions = Annotated[
    bool, typer.Option("--given-mentions", help="Take the input's mentions as they are, and predict only their facts.")
]
Encoding = Annotated[str | None, typer.Option(help="Such as cp1251. Otherwise UTF-8 or Windows-1252.")]
Reading = Annotated[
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


def input_format(format: str | None, lines: bool) -> str | None:
    if lines and format:
        raise InputError("--lines says what the format is, and cannot go with --format.")
    return "lines" if lines else format


def reading_keys(format: str | None, assignments: Iterable[str] | None) -> dict[str, Any]:
    given = {key.removeprefix("data."): value for key, value in parse_assignments(assignments).items()}
    return given | ({"format": format} if format else {})


def reading_settings(format: str | None, assignments: Iterable[str] | None) -> ReadSettings:
    return validate(ReadSettings, reading_keys(format, assignments), "--set")
