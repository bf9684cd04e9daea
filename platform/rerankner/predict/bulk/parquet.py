"""Predictions as Parquet, with a document on each row."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from rerankner.corpus.document import OURS, Document
from rerankner.corpus.formats.jsonl import to_record
from rerankner.corpus.reading.limits import in_groups
from rerankner.corpus.reading.records import Record
from rerankner.predict.bulk.tables import as_cell, spooled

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
    with spooled(map(_row, documents)) as (types, records), tempfile.TemporaryFile() as file:
        kinds = {key: _OWN.get(key, _kind(each)) for key, each in types.items()}
        kinds |= {"text": pa.string(), "mentions": _OWN["mentions"]}  # even with no document
        casts = {key: _CASTS[kind] for key, kind in kinds.items() if kind in _CASTS}
        with pyarrow.parquet.ParquetWriter(file, schema := pa.schema(kinds.items())) as writer:
            overhead = _CHARACTERS_A_CELL * len(kinds)
            for group in in_groups(records, lambda record: len(record["text"]) + overhead, _CHARACTERS_A_GROUP):
                rows = [r | {key: to(r[key]) for key, to in casts.items() if r.get(key) is not None} for r in group]
                writer.write_table(pa.Table.from_pylist(rows, schema))
        file.seek(0)
        yield from iter(partial(file.read, 1 << 20), b"")


def _row(document: Document) -> Record:
    """A reader would take text under our own key for a fault."""
    return {f"{OURS}_json" if key == OURS else key: value for key, value in to_record(document).items()}


def _kind(types: set[type]) -> pa.DataType:
    if types == {int, float}:
        return pa.float64()
    return _PLAIN.get(next(iter(types)), pa.string()) if len(types) == 1 else pa.string()
