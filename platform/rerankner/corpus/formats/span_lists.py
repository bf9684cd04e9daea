"""Texts with a list of mentions, as `[start, end, label]` or as objects, which most annotation tools come down to."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from rerankner.corpus.document import Document
from rerankner.corpus.formats import review
from rerankner.corpus.formats.format import Format
from rerankner.corpus.formats.jsonl import are_relations
from rerankner.corpus.formats.tools import CARRIED, restored
from rerankner.corpus.reading.annotations import Annotation, place_mentions, quotation_in, with_crlf_counted
from rerankner.corpus.reading.facts import UNREADABLE, Link, details_in, holds_concepts, linked
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.records import (
    Record,
    first_record,
    holds_spans,
    json_values,
    list_under,
    literal,
    record_id,
    records,
    text_of,
)
from rerankner.corpus.reading.source import Source, Where

_Texts = Iterable[tuple[Where, Document, list[Any]]]  # each without its mentions, and those as the file has them

_STARTS = ("start_offset", "start", "start_char", "begin")
_ENDS = ("end_offset", "end", "end_char")
_LABELS = ("label", "type", "entity_type", "entity_group", "tag", "entity")

_TEXT_KEYS = ("text", "data", "sentence", "content")
_MENTION_KEYS = ("entities", "label", "labels", "ents", "spans", "annotations", "annotation")

_ANSWERS = ("accept", "reject", "ignore")  # Prodigy's
_BINARY = "has a yes-or-no answer, and may hold other mentions that nobody marked"

_JSON_ARRAY = re.compile(r'\[\s*(?:null,\s*)*+\[\s*"')
_JSON_LINES = re.compile(r'\[\s*"(?:[^"\\]|\\.)*+"\s*,\s*[{\[]')
_PYTHON = re.compile(r"""(?:#[^\r\n]*\s*)*+(?:\w+ *= *)?(\[)\s*[(\[]\s*['"]""")


def _annotation_of(source: Source, where: Where, entry: object, text: str = "") -> Annotation:
    values = entry
    if isinstance(entry, dict):
        values = [next((entry[key] for key in keys if key in entry), None) for keys in (_STARTS, _ENDS, _LABELS)]
    match values:
        case [int(start), int(end), str(label), *_] | [str(label), int(start), int(end), *_]:
            return Annotation(where, label, [(start, end)], quotation_in(entry) or _value(entry, text, start, end))
    raise source.unexpected(where, "a mention as [start, end, label]", entry)


def _value(entry: object, text: str, start: int, end: int) -> str | None:
    """It may be a normal form, as Rasa's is, or a word's pieces. One of the mention's own length is a quotation."""
    if not isinstance(entry, dict) or ("value" in entry and "entity" in entry):
        return None
    values = (value for key in ("value", "word") if isinstance(value := entry.get(key), str))
    return next((value for value in values if len(value) == end - start or value == text[start : end + 1]), None)


def _with_details(source: Source, where: Where, entry: object, text: str) -> Annotation:
    """Its id may be under `kb_id`, as spaCy has it, or a key like that."""
    annotation = _annotation_of(source, where, entry, text)
    if not isinstance(entry, dict):
        return annotation
    key = next(filter(holds_concepts, entry), "concepts")
    return annotation._replace(details=details_in(source, where, entry, key))


def _annotated(source: Source, texts: _Texts, options: ReadOptions) -> Iterator[Document]:
    documents, found = [], []
    for where, document, entries in texts:
        documents.append(replace(document, _origin=source.place(where)))
        found.append((document.text, [_with_details(source, where, entry, document.text) for entry in entries]))
    for document, annotations in zip(documents, with_crlf_counted(source, found, options), strict=True):
        yield replace(document, mentions=place_mentions(source, document.text, annotations, options))


def _gold_entries(source: Source, where: Where, entries: Iterable[Any], options: ReadOptions) -> list[Any] | None:
    """Without the mentions that were thrown out. None if the text is left out, for spaCy's mark of an unknown span."""
    if not options.annotated:
        return []
    kept = [entry for entry in entries if not review.is_thrown_out(source, where, entry)]
    known = [entry for entry in kept if _annotation_of(source, where, entry).label != "-"]
    is_gold = len(known) == len(kept) or review.keeps_unfinished(source, where, options, review.UNKNOWN_WORDS)
    return known if is_gold else None


def _is_like_doccano(source: Source) -> bool:
    keys = first_record(source).keys()
    is_alike = keys & _TEXT_KEYS and keys & _MENTION_KEYS and not keys & {"mentions", "annotation_id"}
    return bool(is_alike) or is_doccano_export(source)


def _own_key(record: Record) -> str | None:
    """doccano exports what was imported with a text, then its annotators' work, and then `Comments`."""
    keys = [key for key in record if key in ("Comments", "mentions", "label", "entities")]
    return keys[-2] if keys[-1:] == ["Comments"] and keys[1:] and keys[-2] != "mentions" else None


def is_doccano_export(source: Source) -> bool:
    first = first_record(source)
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
        found = ([_annotation_of(source, where, entry) for entry in _entries(row.get(key))] for key in keys)
        first, *others = ({(each.label, *each.spans) for each in annotations} for annotations in found)
        if any(other != first for other in others):
            raise source.error(where, f"the mentions under {' and '.join(keys)} differ. Name one in `mentions_key`.")
    listed = (key for key in _MENTION_KEYS for _, row in rows if isinstance(row.get(key), list))
    return keys[0] if keys else next(listed, "label")


def _are_mentions(value: object) -> bool:
    return any(isinstance(entry, list) or not entry.keys().isdisjoint(_STARTS) for entry in _entries(value)[:1])


def _entries(value: object) -> list[Any]:
    """Its mentions, if it has any. spaCy keeps them in groups."""
    if isinstance(value, dict):
        value = [entry for group in value.values() if holds_spans(group) for entry in group]
    return value if isinstance(value, list) and holds_spans(value) else []


def _doccano_texts(source: Source, options: ReadOptions) -> _Texts:
    # A status in doccano's own export was imported, and says nothing of the annotation.
    rows = list(records(source) if is_doccano_export(source) else review.gold_records(source, options))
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
            review.skip_unannotated(source, where, options)
        else:
            is_grouped = key == "spans" and isinstance(record.get(key), dict)
            given = _entries(record[key]) if is_grouped else source.value(where, record, key, list)
            if (entries := _gold_entries(source, where, given, options)) is not None:
                yield where, document, entries


def _links(source: Source, where: Where, relations: list[Any]) -> Iterator[Link]:
    for relation in relations:
        match relation:
            case {"type": label, "from_id": head, "to_id": tail}:
                yield Link(where, label, str(head), str(tail))
            case {"label": label, "head_span": dict(head), "child_span": dict(tail)}:  # Prodigy's
                yield Link(where, label, _offsets(head), _offsets(tail))
            case _:
                source.note(where, UNREADABLE)


def _offsets(span: object) -> str | None:
    return f"{span.get('start')} {span.get('end')}" if isinstance(span, dict) else None


def _read_doccano(source: Source, options: ReadOptions) -> Iterator[Document]:
    """doccano's export: `{"text", "label": [[start, end, label]]}`, or `entities` as objects in relation projects.

    Other tools write the same under other keys.
    """
    texts = list(_doccano_texts(source, options))
    if not options.offsets and any(CARRIED in document.extra for _, document, _ in texts):
        options = options.model_copy(update={"offsets": "utf-16"})  # as we wrote them
    for (where, _, entries), document in zip(texts, _annotated(source, texts, options), strict=True):
        ids = [str(entry.get("id")) if isinstance(entry, dict) else None for entry in entries]
        given = list_under(document.extra, "relations")
        links = [*_links(source, where, given)] if options.annotated else []
        if links or are_relations(given) or (options.annotated and document.extra.get("relations") == []):
            # Any other shape is the user's own key, and stays.
            document = replace(document, extra={key: v for key, v in document.extra.items() if key != "relations"})
        yield restored(source, where, document, document.extra, ids, links)


def _is_prodigy(source: Source) -> bool:
    first = first_record(source)
    return "text" in first and "mentions" not in first and (first.get("answer") in _ANSWERS or "_task_hash" in first)


def _read_prodigy(source: Source, options: ReadOptions) -> Iterator[Document]:
    """Prodigy's `db-out`: `{"text", "spans", "answer"}`. Only the accepted answers are gold."""
    texts, links = [], []
    for where, record in records(source):
        is_binary = options.annotated and record.get("_view_id") == "ner"
        if "answer" not in record:
            review.skip_unannotated(source, where, options)
        elif record["answer"] != "accept":
            review.note_thrown_out(source, where)
        elif not is_binary or review.keeps_unfinished(source, where, options, _BINARY):
            links.append([*_links(source, where, list_under(record, "relations"))])
            spans = source.value(where, record, "spans", list) if "spans" in record else []
            extra = record["meta"] if isinstance(record.get("meta"), dict) else {}
            document = Document(
                text=text_of(source, where, record, "text"),
                id=record_id(record, "_input_hash"),
                extra={key: value for key, value in extra.items() if key not in ("id", "text", "tokens", "sentences")},
            )
            texts.append((where, document, [span for span in spans if not review.is_thrown_out(source, where, span)]))
    for (_, _, spans), own, document in zip(texts, links, _annotated(source, texts, options), strict=True):
        yield linked(source, document, map(_offsets, spans), own)


def _is_wrapped(source: Source) -> bool:
    return "annotations" in (keys := first_record(source)) and ("classes" in keys or len(keys) == 1)


def _pairs(source: Source) -> Iterator[tuple[Where, object]]:
    if _is_wrapped(source):
        pairs = [p for where, record in records(source) for p in source.value(where, record, "annotations", list)]
    elif not _JSON_ARRAY.match(source.head) and (code := _PYTHON.match(text := source.text.lstrip())):
        try:
            pairs = literal(text[code.start(1) :].rstrip())
        except ValueError as error:
            raise source.error("its list", f"{error}.") from None
    else:
        return json_values(source, is_lines=bool(_JSON_LINES.match(source.head)))
    return ((f"pair {number}", pair) for number, pair in enumerate(pairs, start=1))


def _spacy_texts(source: Source, options: ReadOptions) -> _Texts:
    """spaCy's training pairs, `(text, {"entities": [(start, end, label)]})`: as JSON, or as Python writes them.

    NER Annotator exports the same, as `{"classes": [...], "annotations": [pairs]}`.
    """
    for where, pair in _pairs(source):
        match pair:
            case None:  # NER Annotator's mark for a text that was skipped
                source.note(where, "Texts with no annotation, skipped")
            case [str(text), {"entities": list(entries)} | {"spans": {"sc": list(entries)}} | list(entries)]:
                source.string(where, text, "the text")
                if (kept := _gold_entries(source, where, entries, options)) is not None:
                    yield where, Document(text=text), kept
            case _:
                raise source.unexpected(where, '[text, {"entities": [...]}]', pair)


def _read_spacy(source: Source, options: ReadOptions) -> Iterator[Document]:
    return _annotated(source, _spacy_texts(source, options), options)


def _are_spacy_pairs(source: Source) -> bool:
    return any(start.match(source.head) for start in (_JSON_ARRAY, _JSON_LINES, _PYTHON)) or _is_wrapped(source)


DOCCANO = Format("doccano", _is_like_doccano, _read_doccano, copies="each member")
PRODIGY = Format("prodigy", _is_prodigy, _read_prodigy, copies="each answer")
SPACY_TUPLES = Format("spacy-tuples", _are_spacy_pairs, _read_spacy)
