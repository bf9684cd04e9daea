"""The document format: JSON Lines, with character offsets into `text`."""

import base64
import dataclasses
import json
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, TypeGuard

from rerankner._errors import quote
from rerankner.corpus.document import OURS, Document, Mention, Relation, Span
from rerankner.corpus.formats.format import Format
from rerankner.corpus.reading.annotations import Annotation, place_mentions
from rerankner.corpus.reading.facts import DANGLING, UNREADABLE, details_in, is_name
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.records import Record, holds_records, is_span, records
from rerankner.corpus.reading.source import Source, Where, text_problem

RELATIONS_LEFT_OUT = "Relations in the input, left out with its mentions"

_CONTROL = re.compile("[\x7f-\x9f]")  # JSON allows them bare, but they drive a terminal
_OF_A_MENTION = {each.name for each in dataclasses.fields(Mention)} - {"extra"}


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    for where, record in records(source):
        yield to_document(source, where, record, options)


def to_document(source: Source, where: Where, fields: Record, options: ReadOptions) -> Document:
    key = options.text_field
    if key not in fields:
        raise source.error(where, f"there is no {key!r} key; the keys are {quote(list(fields))}.")
    text = source.string(where, fields[key], repr(key))
    if fields.pop("text", text) != text:
        raise source.error(where, f"the text is to come from {key!r}, which would overwrite 'text'. Rename that key.")
    id, mentions = fields.pop("id", None), fields.pop("mentions", None)
    if not (id is None or type(id) in (str, int)):
        raise source.error(where, f"'id' must be a string or an integer, but is {quote(id)}.")
    ours = fields.get(OURS, {})
    if not isinstance(ours, dict):
        raise source.error(where, f"the key {OURS!r} is reserved, and must hold an object. Rename it.")
    if not options.annotated and ours.pop("readings", None) is not None and not ours:  # an earlier prediction's
        del fields[OURS]
    found, relations = None, None
    if options.annotated:
        found = _mentions(source, where, mentions, text, options)
        relations = take_relations(source, where, fields, len(found))
    elif are_relations(fields.get("relations")):  # they would seem to be about the predicted mentions
        source.note(where, RELATIONS_LEFT_OUT, len(fields.pop("relations")))
    return Document(
        text=text,
        id=id,
        mentions=found,
        relations=relations,
        tokens=_take_segments(source, where, fields, "tokens", text, options),
        sentences=_take_segments(source, where, fields, "sentences", text, options),
        extra={**fields},  # a copy has no room left over from the keys that were taken out
        _origin=source.place(where),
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
        if not (entry.get("cluster") is None or type(entry["cluster"]) in (str, int)):
            raise source.error(where, f"'cluster' must be a string or an integer, but is {quote(entry['cluster'])}.")
        quoted = entry["text"] if isinstance(entry.get("text"), str) else None
        details = {key: entry[key] for key in ("confidence", "cluster") if key in entry}
        details |= details_in(source, where, entry)
        details |= _of_a_prediction(entry, details)
        details["extra"] = {key: value for key, value in entry.items() if key not in _OF_A_MENTION} or None
        spans = _spans(source, where, entry["spans"], "spans")
        annotations.append(Annotation(where, entry["label"], spans, quoted, details))
    return place_mentions(source, text, annotations, options)


def _of_a_prediction(entry: Record, details: Record) -> Record:
    """What a model adds to a mention's concepts and attributes. Each counts only while it still fits them."""
    names, sureness, by_name = map(entry.get, ("concept_names", "concept_confidence", "attribute_confidences"))
    concepts, found = details.get("concepts"), Record()
    if concepts and isinstance(names, list) and len(names) == len(concepts) and not any(map(text_problem, names)):
        found["concept_names"] = tuple(names)
    if concepts is not None and type(sureness) in (int, float):
        found["concept_confidence"] = sureness
    if isinstance(by_name, dict):
        fitting = {name: by_name.get(name) for name in details.get("attributes") or ()}
        found["attribute_confidences"] = {name: c for name, c in fitting.items() if type(c) in (int, float)} or None
    return found


def are_relations(value: object) -> TypeGuard[list[Any]]:
    """As against a user's own key of that name."""
    return isinstance(value, list) and any(map(_relation, value))


def take_relations(source: Source, where: Where, fields: Record, mentions: int) -> tuple[Relation, ...] | None:
    """Takes them out of a record that has so many mentions. A key of another shape stays in it."""
    if (given := fields.get("relations")) is None:
        fields.pop("relations", None)
    if given != [] and not are_relations(given):
        if isinstance(given, list) and isinstance(given[0], dict):
            source.note(where, "Lists under 'relations' without a label, head and tail, kept as they are but not read")
        return None
    relations = []
    for relation in map(_relation, fields.pop("relations")):
        if relation is None:
            source.note(where, UNREADABLE)
        elif all(end is None or 0 <= end < mentions for end in (relation.head, relation.tail)):
            relations.append(relation)
        else:
            source.notes.add(DANGLING, f"{source.place(where)}, {quote(relation.label)}")
    return tuple(relations)


def _relation(entry: object) -> Relation | None:
    if not isinstance(entry, dict) or not is_name(label := entry.get("label")):
        return None
    confidence = entry["confidence"] if type(entry.get("confidence")) in (int, float) else None
    if type(head := entry.get("head")) is int and type(tail := entry.get("tail")) is int:
        return Relation(label=label, head=head, tail=tail, confidence=confidence)
    if is_name(head := entry.get("head_concept")) and is_name(tail := entry.get("tail_concept")):
        return Relation(label=label, head_concept=head, tail_concept=tail, confidence=confidence)
    return None


def _spans(source: Source, where: Where, value: object, key: str) -> tuple[Span, ...]:
    if not isinstance(value, list):
        raise source.error(where, f"{key!r} must be a list of [start, end] pairs, but is {quote(value)}.")
    for span in value:
        if not is_span(span):
            raise source.error(where, f"{key!r} must hold [start, end] pairs of integers, but holds {quote(span)}.")
    return tuple(map(tuple, value))


def _take_segments(
    source: Source, where: Where, fields: Record, key: str, text: str, options: ReadOptions
) -> tuple[Span, ...] | None:
    """Takes them out of the record. A key of another shape, such as a count or the words themselves, stays in it."""
    if (value := fields.get(key)) is None:
        fields.pop(key, None)
        return None
    are_spans = isinstance(value, list) and (
        any(map(is_span, value)) if value else options.annotated or not text.strip()
    )
    if not are_spans:
        kind = f"Documents whose {key!r} are not [start, end] pairs, and are kept but not used"
        source.note(where, kind, options.annotated)
        return None
    spans = _spans(source, where, fields.pop(key), key)
    if not spans and text.strip():
        raise source.error(where, f"{key!r} is empty but the text is not. Leave the key out to have it segmented.")
    for (_, before), (start, end) in pairwise([(0, 0), *spans]):
        if not before <= start < end <= len(text):
            raise source.error(
                where, f"{key!r} must be in order, apart, and inside {len(text)} code points, but has [{start}, {end}]."
            )
    return spans


def to_record(document: Document) -> dict[str, Any]:
    tokens, sentences = _listed(document.tokens), _listed(document.sentences)
    record = {**_present(id=document.id, text=document.text, tokens=tokens, sentences=sentences), **document.extra}
    if document.mentions is not None:
        record["mentions"] = [*map(mention_record, document.mentions)]
    if document.relations is not None:
        record["relations"] = [_present(**dataclasses.asdict(relation)) for relation in document.relations]
    if document.readings is not None:
        readings = [
            {"sentence": list(r.sentence), "probability": r.probability, "mentions": [*map(mention_record, r.mentions)]}
            for r in document.readings
        ]
        record[OURS] = {**record.get(OURS, {}), "readings": readings}
    return record


def mention_record(m: Mention) -> Record:
    record = _present(label=m.label, spans=_listed(m.spans), text=m.text, confidence=m.confidence, cluster=m.cluster)
    if m.concepts is not None:
        names = m.concept_names and list(m.concept_names)
        record |= _present(concepts=list(m.concepts), concept_names=names, concept_confidence=m.concept_confidence)
    if m.attributes:
        confidences = dict(m.attribute_confidences) if m.attribute_confidences else None
        record |= _present(attributes=dict(m.attributes), attribute_confidences=confidences)
    return record | dict(m.extra) if m.extra else record


def _present(**fields: object) -> Record:
    return {key: value for key, value in fields.items() if value is not None}


def _listed(spans: tuple[Span, ...] | None) -> list[list[int]] | None:
    return None if spans is None else [list(span) for span in spans]


def to_json(value: object) -> bytes:
    """Strict JSON, whatever a field that is only passed through may hold."""
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, default=_plain)
    except ValueError:  # NaN, which is how a table says that a number is missing
        text = json.dumps(
            json.loads(json.dumps(value, default=_plain), parse_constant=lambda _: None), ensure_ascii=False
        )
    text = _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    return text.encode(errors="backslashreplace")  # half a surrogate pair goes back to the escape it came as


def _plain(value: object) -> object:
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return value.tolist()
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def to_line(document: Document) -> bytes:
    return to_json(to_record(document)) + b"\n"


DOCUMENTS = Format("documents", holds_records, read)
