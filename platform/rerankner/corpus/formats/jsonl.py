"""The document format: JSON Lines, with character offsets into `text`."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

from rerankner._errors import quote
from rerankner.corpus.document import Document, Mention, Span
from rerankner.corpus.formats.format import Format
from rerankner.corpus.offsets import Annotation, place_mentions
from rerankner.corpus.options import ReadOptions
from rerankner.corpus.records import Record, first_keys, records
from rerankner.corpus.source import Source, Where, text_problem


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    for where, record in records(source):
        yield _document(source, where, record, options)


def _document(source: Source, where: Where, fields: Record, options: ReadOptions) -> Document:
    key = options.text_field
    if key not in fields:
        raise source.error(where, f"there is no {key!r} key; the keys are {quote(list(fields))}.")
    text = fields[key]
    if problem := text_problem(text):
        raise source.error(where, f"{key!r} {problem}.")
    if fields.pop("text", text) != text:
        raise source.error(where, f"the text is to come from {key!r}, which would overwrite 'text'. Rename that key.")
    id, mentions = fields.pop("id", None), fields.pop("mentions", None)
    if not (id is None or type(id) in (str, int)):
        raise source.error(where, f"'id' must be a string or an integer, but is {quote(id)}.")
    return Document(
        text=text,
        id=id,
        mentions=_mentions(source, where, mentions, text, options) if options.annotated else None,
        tokens=_segments(source, where, fields.pop("tokens", None), "tokens", text),
        sentences=_segments(source, where, fields.pop("sentences", None), "sentences", text),
        extra=fields,
    )


def _mentions(source: Source, where: Where, given: object, text: str, options: ReadOptions) -> tuple[Mention, ...]:
    if given is None:
        problem = "there are no 'mentions', so the text counts as not annotated."
        raise source.error(where, f'{problem} If it has no entities, write "mentions": [].')
    if not isinstance(given, list):
        raise source.error(where, f"'mentions' must be a list, but is {quote(given)}.")
    annotations = []
    for entry in given:
        if not (isinstance(entry, dict) and "label" in entry and "spans" in entry):
            raise source.error(where, f'a mention needs "label" and "spans", but this one is {quote(entry)}.')
        quoted = entry["text"] if isinstance(entry.get("text"), str) else None
        annotations.append(Annotation(where, entry["label"], _spans(source, where, entry["spans"], "spans"), quoted))
    return tuple(
        replace(mention, confidence=entry.get("confidence"), cluster=entry.get("cluster"))
        for mention, entry in zip(place_mentions(source, text, annotations, options), given, strict=True)
    )


def _spans(source: Source, where: Where, value: object, key: str) -> tuple[Span, ...]:
    if not isinstance(value, list):
        raise source.error(where, f"{key!r} must be a list of [start, end] pairs, but is {quote(value)}.")
    for span in value:
        if not (isinstance(span, list) and len(span) == 2 and type(span[0]) is type(span[1]) is int):
            raise source.error(where, f"{key!r} must hold [start, end] pairs of integers, but holds {quote(span)}.")
    return tuple(map(tuple, value))


def _segments(source: Source, where: Where, value: object, key: str, text: str) -> tuple[Span, ...] | None:
    if value is None:
        return None
    spans = _spans(source, where, value, key)
    if not spans and text.strip():
        raise source.error(where, f"{key!r} is empty but the text is not. Leave the key out to have it segmented.")
    for (_, before), (start, end) in pairwise([(0, 0), *spans]):
        if not before <= start < end <= len(text):
            raise source.error(
                where, f"{key!r} must be in order, apart, and inside {len(text)} code points, but has [{start}, {end}]."
            )
    return spans


def to_record(document: Document) -> dict[str, Any]:
    def present(**fields: object) -> dict[str, Any]:
        return {key: value for key, value in fields.items() if value is not None}

    def listed(spans: tuple[Span, ...] | None) -> list[list[int]] | None:
        return None if spans is None else [list(span) for span in spans]

    mentions = [
        present(label=m.label, spans=listed(m.spans), text=m.text, confidence=m.confidence, cluster=m.cluster)
        for m in document.mentions or ()
    ]
    return {
        **present(id=document.id, text=document.text),
        **present(tokens=listed(document.tokens), sentences=listed(document.sentences)),
        **document.extra,
        **present(mentions=None if document.mentions is None else mentions),
    }


def to_line(document: Document) -> bytes:
    # Half a surrogate pair in a field that is only passed through goes back to the escape it came as, and a
    # date from a Parquet column becomes a string.
    line = json.dumps(to_record(document), ensure_ascii=False, default=str) + "\n"
    return line.encode(errors="backslashreplace")


DOCUMENTS = Format("documents", lambda source: first_keys(source) is not None, read)
