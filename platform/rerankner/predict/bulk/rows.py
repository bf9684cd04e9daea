"""Predictions as CSV, with a mention on each row."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator

from rerankner.corpus.document import OURS, Document
from rerankner.corpus.formats.jsonl import to_record
from rerankner.corpus.reading.records import Record
from rerankner.corpus.reading.tables import as_text
from rerankner.predict.bulk.spool import as_cell, spooled

_OWN = ("document", "id", "label", "text", "start", "end", "spans", "confidence", "cluster")
_LEFT_OUT = ("text", "tokens", "sentences", OURS)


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
