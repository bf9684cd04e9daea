"""Predictions as tables: what all of them need, and CSV."""

import codecs
import csv
import io
import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import IO, Any, NamedTuple

from rerankner._errors import InputError
from rerankner.corpus.formats.jsonl import to_json
from rerankner.corpus.reading.limits import in_groups
from rerankner.corpus.reading.records import Record
from rerankner.corpus.reading.tables import as_text

_MOST_COLUMNS = 2000
_CELLS_AT_ONCE = 10_000

Types = dict[str, set[type]]  # of the values under each key


class Table(NamedTuple):
    types: Types
    rows: Iterator[list[Any]]


class Spool:
    """Records that wait in a file until their columns are known. They come back as JSON has them."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.types: Types = {}

    def add(self, record: Record) -> None:
        self._file.write(line := to_json(record) + b"\n")
        note_types(self.types, json.loads(line))

    def __iter__(self) -> Iterator[Record]:
        self._file.seek(0)
        return map(json.loads, self._file)


@contextmanager
def spool() -> Iterator[Spool]:
    with tempfile.TemporaryFile() as file:
        yield Spool(file)


def note_types(types: Types, record: Mapping[str, object]) -> None:
    for key, value in record.items():
        is_huge = type(value) is int and value.bit_length() > 63
        types.setdefault(key, set()).update(() if value is None else [object if is_huge else type(value)])
    if len(types) > _MOST_COLUMNS:
        raise InputError(f"The documents have over {_MOST_COLUMNS} different keys. Write .jsonl, not a table.")


def as_cell(value: object) -> str:
    """A string as it is, and anything else as JSON."""
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else to_json(value).decode()


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return iter(partial(file.read, 1 << 20), b"")


def as_csv(table: Table, delimiter: str) -> Iterator[bytes]:
    yield codecs.BOM_UTF8  # or Excel would read it as Windows-1252
    for rows in in_groups(chain([[*table.types]], table.rows), len, _CELLS_AT_ONCE):
        yield _lines(rows, delimiter)


def _lines(rows: Iterable[list[Any]], delimiter: str) -> bytes:
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()


def _cell(value: object) -> object:
    return value if value is None or type(value) in (int, float) else as_text(as_cell(value))
