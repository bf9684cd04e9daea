"""The document format: JSON Lines, with character offsets into `text`."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

from rerankner.corpus.document import Document, Mention, Span, mention_in
from rerankner.corpus.options import ReadOptions
from rerankner.corpus.source import Source, quote, text_problem


class _MalformedError(Exception):
    pass


def recognises(source: Source) -> bool:
    start = source.text.lstrip()[:100]
    return start.startswith("{") and start[1:].lstrip().startswith(('"', "}"))


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    for number, line in source.lines():
        if not line.strip():
            continue
        record = source.parse_json(line, number)
        try:
            document = from_record(record, options)
        except _MalformedError as error:
            raise source.error(number, str(error)) from None
        for mention, given in zip(document.mentions or (), record.get("mentions") or (), strict=False):
            if "".join(str(given.get("text") or mention.text).split()) != "".join(mention.text.split()):
                source.note(
                    f"line {number}, {quote(given['text'])} against {quote(mention.text)}",
                    "Mentions whose text differs from their offsets, which count code points and end exclusively",
                )
        yield document


def from_record(record: object, options: ReadOptions) -> Document:
    if not isinstance(record, dict):
        raise _MalformedError(f'expected an object such as {{"text": "..."}}, but found {quote(record)}.')
    fields = dict(record)
    key = options.text_field
    if key not in fields:
        raise _MalformedError(f"there is no {key!r} key; the keys are {quote(list(fields))}.")
    text = fields[key]
    if problem := text_problem(text):
        raise _MalformedError(f"{key!r} {problem}.")
    if fields.pop("text", text) != text:
        raise _MalformedError(f"the text is to come from {key!r}, which would overwrite 'text'. Rename that key.")
    id, mentions = fields.pop("id", None), fields.pop("mentions", None)
    if not (id is None or type(id) in (str, int)):
        raise _MalformedError(f"'id' must be a string or an integer, but is {quote(id)}.")
    if not options.annotated:
        mentions = None
    elif mentions is None:
        raise _MalformedError(
            "there are no 'mentions', so the text counts as not annotated. "
            'If it has no entities, write "mentions": [].'
        )
    elif not isinstance(mentions, list):
        raise _MalformedError(f"'mentions' must be a list, but is {quote(mentions)}.")
    return Document(
        text=text,
        id=id,
        mentions=None if mentions is None else tuple(_mention(mention, text) for mention in mentions),
        tokens=_segments(fields.pop("tokens", None), "tokens", text),
        sentences=_segments(fields.pop("sentences", None), "sentences", text),
        extra=fields,
    )


def _mention(record: object, text: str) -> Mention:
    if not (isinstance(record, dict) and "label" in record and "spans" in record):
        raise _MalformedError(f'a mention needs "label" and "spans", but this one is {quote(record)}.')
    if problem := text_problem(record["label"]) or (not record["label"].strip() and "is empty"):
        raise _MalformedError(f"a mention's label {problem}.")
    mention = mention_in(text, _spans(record["spans"], "spans", text), record["label"])
    if not mention.spans:
        raise _MalformedError(f"the mention with spans {quote(record['spans'])} covers no visible text.")
    return replace(mention, confidence=record.get("confidence"), cluster=record.get("cluster"))


def _spans(value: object, key: str, text: str) -> tuple[Span, ...]:
    if not isinstance(value, list):
        raise _MalformedError(f"{key!r} must be a list of [start, end] pairs, but is {quote(value)}.")
    for span in value:
        if not (isinstance(span, list) and len(span) == 2 and all(type(offset) is int for offset in span)):
            raise _MalformedError(f"{key!r} must hold [start, end] pairs of integers, but holds {quote(span)}.")
        if not 0 <= span[0] < span[1] <= len(text):
            raise _MalformedError(
                f"{span} in {key!r} needs 0 <= start < end <= {len(text)}, the text's length in code points."
            )
    return tuple((start, end) for start, end in value)


def _segments(value: object, key: str, text: str) -> tuple[Span, ...] | None:
    if value is None:
        return None
    spans = _spans(value, key, text)
    if not spans and text.strip():
        raise _MalformedError(f"{key!r} is empty but the text is not. Leave the key out to have the text segmented.")
    for before, after in pairwise(spans):
        if after[0] < before[1]:
            raise _MalformedError(
                f"{key!r} must be in order and not overlap, but {list(after)} follows {list(before)}."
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
    # Half a surrogate pair in a field that is only passed through goes back to the escape it came as.
    return (json.dumps(to_record(document), ensure_ascii=False) + "\n").encode(errors="backslashreplace")
