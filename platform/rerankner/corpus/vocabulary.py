"""A vocabulary's names, from a table with `id`, `name` and optionally `label`, or from OBO. Either may be gzipped."""

import gzip
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from sys import intern
from typing import IO, Any, NamedTuple, cast

from rerankner._errors import InputError, quote
from rerankner.corpus.reading import limits, workbooks
from rerankner.corpus.reading.columnar import columnar_rows, is_columnar, is_parquet
from rerankner.corpus.reading.detection import is_data
from rerankner.corpus.reading.files import open_location, read_whole
from rerankner.corpus.reading.inputs import peek, text_lines
from rerankner.corpus.reading.records import records
from rerankner.corpus.reading.source import Notes, Source, Where
from rerankner.corpus.reading.tables import Heading, find_heading, table_records

MAX_NAMES = 3_000_000

_COLUMNS = ("id", "name", "label")
_IS_OBO = re.compile(r"^(?:format-version:|\[Term\])", re.MULTILINE)
_OBO_VALUE = re.compile(r'"((?:\\.|[^"\\])*+)"|((?:\\.|(?!\s!|\s\{\w+=)[^\\])*+)')  # before a comment or qualifiers
_OBO_ESCAPES = {"n": " ", "t": " ", "W": " "}

_Rows = Iterable[tuple[Where, Mapping[str, Any]]]


class Name(NamedTuple):
    id: str
    text: str
    label: str | None  # of the mentions that it is for; None for any


def read_vocabulary(location: str, notes: Notes) -> Iterator[Name]:
    """In the file's order, where a concept's first name is its preferred one. CSV, Parquet and OBO are streamed."""
    files, count = open_location(location, notes), 0
    for path in files.selected:
        if len(files.selected) > 1 and not is_data(path.name):
            notes.add("Files that are not data, passed over", files.name(path))
            continue
        with files.open(path) as file:
            for name in _unpacked_names(files.name(path), file, files.sheet, notes):
                if (count := count + 1) > MAX_NAMES:
                    raise InputError(f"{location} is over the limit of {MAX_NAMES:,} names. Use a part of it.")
                yield name
    if not count:
        raise InputError(f"The vocabulary {location} has no names.")


def _unpacked_names(name: str, packed: IO[bytes], sheet: str, notes: Notes) -> Iterator[Name]:
    head, file = peek(name, packed, notes)
    try:
        if head.data.startswith(b"\x1f\x8b"):
            head, file = peek(name, cast(IO[bytes], gzip.GzipFile(fileobj=file)), notes)
        yield from _names(head, file, sheet)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{name} is a damaged gzip file: {error}.") from None


def _names(head: Source, file: IO[bytes], sheet: str) -> Iterator[Name]:
    if is_parquet(head):
        return _of_rows(head, columnar_rows(head, file, streamed=True))
    if head.data.startswith(b"PK\x03\x04"):
        return _of_workbook(replace(head, data=read_whole(file, head.name)), sheet)
    if _IS_OBO.search(head.head):
        return _of_obo(head, text_lines(head, file))
    if is_columnar(head) or head.head.startswith(("{", "[")):
        return _of_rows(head, records(replace(head, data=read_whole(file, head.name))))
    if (heading := _heading(head)) is None:
        raise _no_columns(head, head.first_line)
    return _of_rows(head, table_records(head, text_lines(head, file), heading, loosely=True))


def _heading(source: Source) -> Heading | None:
    return find_heading(source, lambda each: {"id", "name"} <= {*each.plain_names})


def _no_columns(source: Source, found: object) -> InputError:
    expected = "OBO, or a table with the columns id and name"
    return InputError(f"{source.name} is no vocabulary: expected {expected}, but found {quote(found)}.")


def _of_workbook(book: Source, sheet: str) -> Iterator[Name]:
    limits.check_items(book.name, [workbooks.count_items(book)])
    for each in workbooks.sheets(book, sheet):
        if heading := _heading(each):
            yield from _of_rows(each, table_records(each, each.lines_with_ends(), heading, loosely=True))
        else:
            book.notes.add("Sheets without the columns id and name, passed over", each.name)


def _of_rows(source: Source, rows: _Rows) -> Iterator[Name]:
    keys: dict[str, str] = {}
    known: set[str] = set()
    for where, row in rows:
        if not row.keys() <= known:  # in JSON, a key may first show in any record
            known |= row.keys()
            keys = dict(zip(Heading.of([*row]).plain_names, row, strict=True)) | keys
            if not {"id", "name"} <= keys.keys():
                raise _no_columns(source, [*row])
        id, name, label = (_cell(source, where, row.get(keys.get(column, column))) for column in _COLUMNS)
        if not id or not name:
            source.note(where, "Rows of the vocabulary without an id or a name, skipped", bool(id or name))
        elif (id, name) != (keys["id"], keys["name"]):  # joined files repeat their headings
            yield Name(id, name, intern(label) if label else None)


def _cell(source: Source, where: Where, value: object) -> str:
    if value is None or type(value) is int:
        return "" if value is None else str(value)
    return source.string(where, value, "a vocabulary's id, name or label").strip()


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
