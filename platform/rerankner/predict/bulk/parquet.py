"""Predictions as Parquet, with a document on each row or as a table for people."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from rerankner.corpus.document import OURS, Document
from rerankner.corpus.formats.jsonl import to_record
from rerankner.corpus.reading.limits import in_groups
from rerankner.corpus.reading.records import Record
from rerankner.predict.bulk.tables import Table, as_cell, chunks_of, spooled

_CHARACTERS_A_GROUP, _CHARACTERS_A_CELL = 1 << 20, 40
_SPANS = pa.list_(pa.list_(pa.int64()))
_MENTION = {
    "label": pa.string(),
    "spans": _SPANS,
    "text": pa.string(),
    "confidence": pa.float64(),
    "cluster": pa.int64(),
}
_OWN = {"tokens": _SPANS, "sentences": _SPANS, "mentions": pa.list_(pa.struct(_MENTION.items()))}
_PLAIN = {bool: pa.bool_(), int: pa.int64(), float: pa.float64()}
_CASTS: dict[pa.DataType, Callable[[Any], object]] = {pa.string(): as_cell, pa.float64(): float}


def as_parquet(documents: Iterable[Document]) -> Iterator[bytes]:
    """A key whose values are all of one plain type keeps it. Any other becomes text."""
    own = dict(_OWN)

    def row(document: Document) -> Record:
        for key in document.extra.keys() & {"tokens", "sentences"}:  # a user's, of another shape
            own.pop(key, None)
        if any(mention.concepts for mention in document.mentions or ()):
            own["mentions"] = pa.list_(pa.struct([*_MENTION.items(), ("concepts", pa.list_(pa.string()))]))
        return _row(document)

    with spooled(map(row, documents)) as (types, records):
        kinds = {key: own.get(key, _kind(each)) for key, each in types.items()}
        yield from _written(
            records, kinds | {"text": pa.string(), "mentions": own["mentions"]}
        )  # even with no document


def rows_as_parquet(table: Table) -> Iterator[bytes]:
    records = (dict(zip(table.types, row, strict=True)) for row in table.rows)
    return _written(records, {heading: _kind(types) for heading, types in table.types.items()})


def _written(records: Iterable[Record], kinds: Mapping[str, pa.DataType]) -> Iterator[bytes]:
    casts = {key: _CASTS[kind] for key, kind in kinds.items() if kind in _CASTS}

    def size(record: Record) -> int:
        return sum(len(value) for value in record.values() if isinstance(value, str)) + _CHARACTERS_A_CELL * len(kinds)

    with tempfile.TemporaryFile() as file:
        with pyarrow.parquet.ParquetWriter(file, schema := pa.schema(kinds.items())) as writer:
            for group in in_groups(records, size, _CHARACTERS_A_GROUP):
                rows = [r | {key: to(r[key]) for key, to in casts.items() if r.get(key) is not None} for r in group]
                writer.write_table(pa.Table.from_pylist(rows, schema))
        yield from chunks_of(file)


def _row(document: Document) -> Record:
    """A reader would take text under our own key for a fault."""
    return {f"{OURS}_json" if key == OURS else key: value for key, value in to_record(document).items()}


def _kind(types: set[type]) -> pa.DataType:
    if types == {int, float}:
        return pa.float64()
    return _PLAIN.get(next(iter(types)), pa.string()) if len(types) == 1 else pa.string()
