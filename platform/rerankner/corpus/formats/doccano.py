"""doccano's export: `{"text", "label": [[start, end, label]]}`, or `entities` as objects in relation projects.

Other tools write the same under other keys.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from rerankner.corpus.document import Document
from rerankner.corpus.formats.format import Format
from rerankner.corpus.formats.links import CARRIED, KINDS, Link, restored
from rerankner.corpus.formats.review import gold_records, skip_unannotated
from rerankner.corpus.formats.spans import STARTS, annotated, annotation_of, gold_entries
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.records import (
    Record,
    field,
    first_keys,
    first_record,
    holds_spans,
    record_id,
    records,
    text_of,
)
from rerankner.corpus.reading.source import NOT_MODELLED, Source, Where

_TEXT_KEYS = ("text", "data", "sentence", "content")
_MENTION_KEYS = ("entities", "label", "labels", "ents", "spans", "annotations", "annotation")


def recognises(source: Source) -> bool:
    keys = first_keys(source)
    return is_own_export(source) or (
        bool(keys & {*_TEXT_KEYS}) and not keys & {"mentions", "annotation_id"} and bool(keys & {*_MENTION_KEYS})
    )


def _own_key(record: Record) -> str | None:
    """doccano exports what was imported with a text, then its annotators' work, and then `Comments`."""
    keys = [key for key in record if key in ("Comments", "mentions", "label", "entities")]
    return keys[-2] if keys[-1:] == ["Comments"] and keys[1:] and keys[-2] != "mentions" else None


def is_own_export(source: Source) -> bool:
    first = first_record(source) or {}
    return "text" in first and holds_spans(first.get(_own_key(first) or ""))


def _mention_key(source: Source, rows: Sequence[tuple[Where, Record]], options: ReadOptions) -> str:
    """One for the whole file, since a single record's lists may all be empty."""
    if options.mentions_key:
        return options.mentions_key
    own = _own_key(rows[0][1]) if rows else None
    if own and all(holds_spans(row.get(own)) for _, row in rows):
        return own
    keys = [key for key in _MENTION_KEYS if any(_are_mentions(row.get(key)) for _, row in rows)]
    if "label" in keys and all(type(row.get("id")) is int and "relations" not in row for _, row in rows):
        return "label"  # doccano before it had comments
    for where, row in rows if keys[1:] and options.annotated else ():
        found = ([annotation_of(source, where, entry) for entry in _entries(row.get(key))] for key in keys)
        first, *others = ({(each.label, *each.spans) for each in annotations} for annotations in found)
        if any(other != first for other in others):
            raise source.error(where, f"the mentions under {' and '.join(keys)} differ. Name one in `mentions_key`.")
    listed = (key for key in _MENTION_KEYS for _, row in rows if isinstance(row.get(key), list))
    return keys[0] if keys else next(listed, "label")


def _are_mentions(value: object) -> bool:
    return any(isinstance(entry, list) or not entry.keys().isdisjoint(STARTS) for entry in _entries(value)[:1])


def _entries(value: object) -> list[Any]:
    """Its mentions, if it has any. spaCy keeps them in groups."""
    if isinstance(value, dict):
        value = [entry for group in value.values() if holds_spans(group) for entry in group]
    return value if isinstance(value, list) and holds_spans(value) else []


def _texts(source: Source, options: ReadOptions) -> Iterator[tuple[Where, Document, list[Any]]]:
    # A status in doccano's own export was imported, and says nothing of the annotation.
    rows = list(records(source) if is_own_export(source) else gold_records(source, options))
    key = _mention_key(source, rows, options)
    source.notes.detect(f"mentions under {key!r}")
    for where, record in rows:
        text_key = next((key for key in _TEXT_KEYS if key in record), "text")
        left_out = (text_key, key, "id", "tokens", "sentences", "mentions")
        extra = {name: value for name, value in record.items() if name not in left_out}
        document = Document(text=text_of(source, where, record, text_key), id=record_id(record, "id"), extra=extra)
        if not options.annotated:
            yield where, document, []
        elif record.get(key) is None and (key in record or not options.mentions_key):
            skip_unannotated(source, where, options)
        else:
            is_grouped = key == "spans" and isinstance(record.get(key), dict)
            given = _entries(record[key]) if is_grouped else field(source, where, record, key, list)
            if (entries := gold_entries(source, where, given, options)) is not None:
                yield where, document, entries


def _links(source: Source, where: Where, relations: object) -> Iterator[Link]:
    for relation in relations if isinstance(relations, list) else ():
        match relation:
            case {"type": str(kind), "from_id": one, "to_id": other} if kind in KINDS:
                yield Link(kind, str(one), str(other))
            case _:
                source.note(where, NOT_MODELLED)


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    texts = list(_texts(source, options))
    if not options.offsets and any(CARRIED in document.extra for _, document, _ in texts):
        options = options.model_copy(update={"offsets": "utf-16"})  # as we wrote them
    for (where, _, entries), document in zip(texts, annotated(source, texts, options), strict=True):
        ids = [str(entry.get("id")) if isinstance(entry, dict) else None for entry in entries]
        yield restored(
            source, where, document, document.extra, ids, [*_links(source, where, document.extra.get("relations"))]
        )


DOCCANO = Format("doccano", recognises, read, copies="each member")
