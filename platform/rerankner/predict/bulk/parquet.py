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
from rerankner.predict.bulk.tables import Table, Types, as_cell, chunks_of, note_types, spool

_CHARACTERS_A_GROUP, _CHARACTERS_A_CELL = 1 << 20, 40
_SPANS = pa.list_(pa.list_(pa.int64()))
_STRINGS = pa.list_(pa.string())
_MENTION = {
    "label": pa.string(),
    "spans": _SPANS,
    "text": pa.string(),
    "confidence": pa.float64(),
    "cluster": pa.int64(),
}
_RELATION = {
    "label": pa.string(),
    **dict.fromkeys(("head", "tail"), pa.int64()),
    **dict.fromkeys(("head_concept", "tail_concept"), pa.string()),
    "confidence": pa.float64(),
}
_OWN = {"tokens": _SPANS, "sentences": _SPANS, "relations": pa.list_(pa.struct(_RELATION.items()))}
_PLAIN = {bool: pa.bool_(), int: pa.int64(), float: pa.float64()}
_CASTS: dict[pa.DataType, Callable[[Any], object]] = {pa.string(): as_cell, pa.float64(): float}


def as_parquet(documents: Iterable[Document]) -> Iterator[bytes]:
    """A key whose values are all of one plain type keeps it. Any other becomes text."""
    own, of_mentions, of_attributes = dict(_OWN), Types(), Types()
    with spool() as records:
        for document in documents:
            records.add(row := _row(document))
            for key in document.extra.keys() & own.keys():  # a user's, of another shape
                if key != "relations" or document.relations is None:
                    del own[key]
            for mention in row.get("mentions", ()):
                note_types(of_mentions, mention)
                note_types(of_attributes, mention.get("attributes", {}))
        fields = _fields_of_mentions(of_mentions, of_attributes)
        kinds = {key: own.get(key, _kind(each)) for key, each in records.types.items()}
        kinds |= {"text": pa.string(), "mentions": pa.list_(pa.struct(fields.items()))}  # even with no document
        cast = _caster(fields)
        yield from _written(
            (r | {"mentions": r.get("mentions") and [*map(cast, r["mentions"])]} for r in records), kinds
        )


def _fields_of_mentions(types: Types, of_attributes: Types) -> dict[str, pa.DataType]:
    """The usual ones, and whatever else some mention has."""
    own = {
        **dict.fromkeys(("concepts", "concept_names"), _STRINGS),
        "attribute_confidences": pa.struct(dict.fromkeys(of_attributes, pa.float64()).items()),
        **{key: kind for key, kind in _MENTION.items() if key != "cluster"},
    }
    if all(len(each) == 1 for each in of_attributes.values()):  # or False could not be told from "false"
        own["attributes"] = pa.struct([(name, _kind(each)) for name, each in of_attributes.items()])
    return _MENTION | {key: own.get(key, _kind(each)) for key, each in types.items()}


def rows_as_parquet(table: Table) -> Iterator[bytes]:
    records = (dict(zip(table.types, row, strict=True)) for row in table.rows)
    return _written(records, {heading: _kind(types) for heading, types in table.types.items()})


def _written(records: Iterable[Record], kinds: Mapping[str, pa.DataType]) -> Iterator[bytes]:
    cast = _caster(kinds)

    def size(record: Record) -> int:
        return sum(len(value) for value in record.values() if isinstance(value, str)) + _CHARACTERS_A_CELL * len(kinds)

    with tempfile.TemporaryFile() as file:
        with pyarrow.parquet.ParquetWriter(file, schema := pa.schema(kinds.items())) as writer:
            for group in in_groups(records, size, _CHARACTERS_A_GROUP):
                writer.write_table(pa.Table.from_pylist([*map(cast, group)], schema))
        yield from chunks_of(file)


def _caster(kinds: Mapping[str, pa.DataType]) -> Callable[[Record], Record]:
    casts = {key: _CASTS[kind] for key, kind in kinds.items() if kind in _CASTS}
    return lambda record: record | {key: to(record[key]) for key, to in casts.items() if record.get(key) is not None}


def _row(document: Document) -> Record:
    """A reader would take text under our own key for a fault."""
    return {f"{OURS}_json" if key == OURS else key: value for key, value in to_record(document).items()}


def _kind(types: set[type]) -> pa.DataType:
    if types == {int, float}:
        return pa.float64()
    return _PLAIN.get(next(iter(types)), pa.string()) if len(types) == 1 else pa.string()
