"""A folder for brat: its files' names, the ids that those cannot spell, and its configuration."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from rerankner._errors import InputError
from rerankner.corpus.document import Document
from rerankner.corpus.formats.brat import annotation_lines
from rerankner.corpus.formats.jsonl import to_json
from rerankner.corpus.reading.files import Files
from rerankner.corpus.reading.source import as_utf8

_CONFIGURATION, _IDS = "annotation.conf", "rerankner-ids.conf"
_DEVICE = re.compile(r"(con|prn|aux|nul|com[0-9]|lpt[0-9])(\.|$)", re.IGNORECASE)  # on Windows, whatever the suffix
_BY_US = "# Written by RerankNER."


def write_brat(documents: Sequence[Document], folder: Path, labels: Sequence[str] | None) -> None:
    folder.mkdir()
    taken: set[str] = set()
    ids = {}
    for number, document in enumerate(documents, start=1):
        # An id is the user's text, and must not choose where a file goes.
        name = re.sub(r"^\.|[^\w.+-]", "_", str(document.id))[:60] if document.id not in (None, "") else ""
        name = f"_{name}" if _DEVICE.match(name) else name
        while not name or name.lower() in taken:
            name = f"{name}-{number:06}".lstrip("-")
        taken.add(name.lower())
        if document.id not in (None, "") and name != str(document.id):
            ids[f"{name}.ann"] = document.id
        (folder / f"{name}.txt").write_bytes(as_utf8(document.text))
        (folder / f"{name}.ann").write_bytes("".join(annotation_lines(document)).encode())
    if ids:
        (folder / _IDS).write_bytes(to_json(ids) + b"\n")
    if labels is not None:
        (folder / _CONFIGURATION).write_bytes(_configuration(labels, documents).encode())


def _configuration(labels: Sequence[str], documents: Sequence[Document]) -> str:
    """brat needs all four sections, and flags any overlap that the file does not allow."""
    entities = [label for label in labels if label.split() == [label]]
    overlaps = "<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>"
    related = sorted({relation.label for document in documents for relation in document.relations or ()})
    relations = [overlaps, *(f"{label}\tArg1:<ENTITY>, Arg2:<ENTITY>" for label in related)]
    lines = ["[entities]", *entities, "[relations]", *relations, "[events]", "[attributes]", *_attributes(documents)]
    return "\n".join([_BY_US, *lines, ""])


def _attributes(documents: Sequence[Document]) -> Iterator[str]:
    values: dict[str, set[str]] = defaultdict(set)
    for mention in (mention for document in documents for mention in document.mentions or ()):
        for name, value in (mention.attributes or {}).items():
            values[name].update([value] if isinstance(value, str) else [])
    for name, own in sorted(values.items()):
        yield f"{name}\tArg:<ENTITY>" + (f", Value:{'|'.join(sorted(own))}" if own else "")


def stored_ids(files: Files) -> dict[str, str | int]:
    """By the names of their annotation files. What `write_brat` put beside those then counts as read."""
    ids: dict[str, str | int] = {}
    for path in files.selected:
        if path.name == _CONFIGURATION and files.read(path).startswith(_BY_US.encode()):
            files.companions.add(files.name(path))
        elif path.name == _IDS:
            files.companions.add(files.name(path))
            try:
                stored = json.loads(files.read(path)).items()
                ids |= {files.name(path.parent / name): id for name, id in stored if type(id) in (str, int)}
            except (AttributeError, RecursionError, ValueError):
                raise InputError(f"{files.name(path)} is damaged. Without it, each file's name is its id.") from None
    return ids
