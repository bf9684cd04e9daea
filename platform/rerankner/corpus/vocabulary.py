"""A vocabulary's names, from a table with `id`, `name` and optionally `label`, or from OBO. Either may be gzipped."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from sys import intern
from typing import IO, NamedTuple

from rerankner._errors import InputError
from rerankner.corpus.reading.files import open_location
from rerankner.corpus.reading.named_columns import Columns, data_files
from rerankner.corpus.reading.source import Notes, Source
from rerankner.corpus.reading.streams import text_lines

MAX_NAMES = 10_000_000

_COLUMNS = Columns(("id", "name"), ("label",), "a vocabulary, as OBO or a table with the columns id and name")
_IS_OBO = re.compile(r"^(?:format-version:|\[Term\])", re.MULTILINE)
_OBO_VALUE = re.compile(r'"((?:\\.|[^"\\])*+)"|((?:\\.|(?!\s!|\s\{\w+=)[^\\])*+)')  # before a comment or qualifiers
_OBO_ESCAPES = {"n": " ", "t": " ", "W": " "}


class Name(NamedTuple):
    id: str
    text: str
    label: str | None  # of the mentions that it is for; None for any


def read_vocabulary(location: str, notes: Notes) -> Iterator[Name]:
    """In the file's order, where a concept's first name is its preferred one. CSV, Parquet and OBO are streamed."""
    files, count = open_location(location, notes), 0
    too_many = InputError(f"{location} is over the limit of {MAX_NAMES:,} names. Use a part of it.")
    tables = (file for head, file in data_files(files, Notes()) if not _IS_OBO.search(head.head))
    if sum(map(_lines, tables)) > 1.05 * MAX_NAMES:  # some lines are headings, or blank
        raise too_many  # at once, where reading that far would take minutes
    for head, file in data_files(files, notes):
        for name in _names(head, file, files.sheet):
            if (count := count + 1) > MAX_NAMES:
                raise too_many
            yield name
    if not count:
        raise InputError(f"The vocabulary {location} has no names.")


def _lines(file: IO[bytes]) -> int:
    return sum(chunk.count(b"\n") for chunk in iter(partial(file.read, 1 << 20), b""))


def _names(head: Source, file: IO[bytes], sheet: str) -> Iterator[Name]:
    if _IS_OBO.search(head.head):
        yield from _of_obo(head, text_lines(head, file))
        return
    for row in _COLUMNS.rows(head, file, sheet):
        id, name, label = map(row.text, ("id", "name", "label"))
        if id and name:
            yield Name(id, name, intern(label) if label else None)
        else:
            row.source.note(row.where, "Rows of the vocabulary without an id or a name, skipped", bool(id or name))


def _of_obo(source: Source, lines: Iterable[str]) -> Iterator[Name]:
    """Each term's name, and then its synonyms."""
    kind, start, tags = "", 0, defaultdict[str, list[str]](list)
    for number, line in enumerate(chain(lines, ["[End]"]), start=1):
        if line.startswith("["):
            yield from _of_term(source, start, tags) if kind == "[Term]" else ()
            kind, start, tags = line.strip(), number, defaultdict(list)
            continue
        tag, _, value = line.partition(":")
        tag = "synonym" if tag.endswith("_synonym") else tag  # as OBO 1.0 has them
        if tag in ("id", "name", "synonym", "is_obsolete") and (found := _OBO_VALUE.match(value.strip())):
            source.check_text(number, line)
            text = found[1] if tag == "synonym" else found[2] or value
            tags[tag].append(re.sub(r"\\(.)", lambda each: _OBO_ESCAPES.get(each[1], each[1]), text or "").strip())


def _of_term(source: Source, line: int, tags: Mapping[str, list[str]]) -> Iterator[Name]:
    names = dict.fromkeys(filter(None, tags["name"] + tags["synonym"]))
    if "true" in tags["is_obsolete"]:
        source.note(line, "Obsolete terms of the vocabulary, skipped")
    elif not names or not any(tags["id"][:1]):
        source.note(line, "Terms of the vocabulary without an id or a name, skipped")
    else:
        yield from (Name(tags["id"][0], name, None) for name in names)
