"""Predictions as tables: what all of them need, and CSV with a mention on each row."""

import codecs
import csv
import io
import json
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rerankner._errors import InputError
from rerankner.corpus.document import OURS, Document
from rerankner.corpus.formats.jsonl import to_json, to_record
from rerankner.corpus.reading.records import Record
from rerankner.corpus.reading.tables import as_text

_MOST_COLUMNS = 2000
_OWN = ("document", "id", "label", "text", "start", "end", "spans", "confidence", "cluster")
_LEFT_OUT = ("text", "tokens", "sentences", OURS)


@contextmanager
def spooled(records: Iterable[Record]) -> Iterator[tuple[dict[str, set[type]], Iterator[Record]]]:
    """The types that each key's values have, and the records again, as JSON has them."""
    types: dict[str, set[type]] = defaultdict(set)
    with tempfile.TemporaryFile() as file:
        for record in records:
            file.write(line := to_json(record) + b"\n")
            for key, value in json.loads(line).items():
                is_huge = type(value) is int and value.bit_length() > 63
                types[key].update(() if value is None else [object if is_huge else type(value)])
            if len(types) > _MOST_COLUMNS:
                raise InputError(f"The documents have over {_MOST_COLUMNS} different keys. Write .jsonl, not a table.")
        file.seek(0)
        yield types, map(json.loads, file)


def as_cell(value: object) -> str:
    """A string as it is, and anything else as JSON."""
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else to_json(value).decode()


def mention_rows(documents: Iterable[Document], delimiter: str, text_field: str) -> Iterator[bytes]:
    """A document's other keys are repeated on each of its rows."""
    with spooled(_without_text(document, text_field) for document in documents) as (types, records):
        others = [key for key in types if key not in ("id", "mentions")]
        yield codecs.BOM_UTF8  # or Excel would read it as Windows-1252
        yield _lines([[*_OWN, *(_heading(key, others) for key in others)]], delimiter)
        for number, record in enumerate(records, start=1):
            before, after = [number, record.get("id")], [record.get(key) for key in others]
            yield _lines(([*before, *_cells(mention), *after] for mention in record["mentions"]), delimiter)


def _without_text(document: Document, text_field: str) -> Record:
    record = {key: each for key, each in to_record(document).items() if key not in _LEFT_OUT}
    return {key: each for key, each in record.items() if key.casefold() != text_field.casefold()}


def _heading(key: str, others: list[str]) -> str:
    heading = key
    while heading in _OWN or (heading != key and heading in others):
        heading = f"document_{heading}"
    return heading


def _cells(mention: Record) -> list[object]:
    spans = mention["spans"]
    places = [spans[0][0], spans[-1][1], spans]
    return [mention["label"], mention["text"], *places, mention["confidence"], mention.get("cluster")]


def _lines(rows: Iterable[list[object]], delimiter: str) -> bytes:
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()


def _cell(value: object) -> object:
    return value if value is None or type(value) in (int, float) else as_text(as_cell(value))
