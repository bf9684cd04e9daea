"""From concepts, attributes and relations as a file states them to a document's.

A fault in one of them never stops the reading, since the mentions are of use without it. It is counted in a warning.
"""

import json
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple, TypeGuard

from rerankner._errors import quote
from rerankner.corpus.concept_ids import listed_ids
from rerankner.corpus.document import Document, Mention, Relation, Value
from rerankner.corpus.reading import limits
from rerankner.corpus.reading.source import Source, Where, text_problem

UNREADABLE = "Concepts, attributes and relations that cannot be understood, left out"
DANGLING = "Concepts, attributes and relations of something that is not a mention, left out"
OF_RELATIONS = "Attributes of relations, left out"
UNREAD_EVENTS = "Events, which are not read (see `events`)"

_CONCEPT_KEY = re.compile(
    r"identifiers?|concepts?|(concept|kb|mesh|umls)ids?|cuis?|mesh|omim|umls|ncbi(gene|taxon|taxonomy)|associatedcodes?"
)
_TRUTH = {"true": True, "false": False}


class Link(NamedTuple):
    """A relation between two annotations, by whatever their file knows them by."""

    where: Where
    label: object
    head: Hashable
    tail: Hashable


def is_name(value: object) -> TypeGuard[str]:
    return text_problem(value) is None and bool(str(value).strip())


@lru_cache(maxsize=1024)
def holds_concepts(key: str) -> bool:
    return _CONCEPT_KEY.fullmatch(re.sub(r"[\W_]", "", key.lower())) is not None


def details_of(features: Iterable[tuple[str, Value]]) -> dict[str, Any]:
    """A mention's `concepts` and `attributes`, from named values. The name tells which of the two a value is."""
    cells: list[str] = []
    values: dict[str, dict[Value, None]] = defaultdict(dict)
    for name, value in features:
        if holds_concepts(name):
            cells.append(str(value))
        elif name.strip() and (text := str(value).strip()):
            values[name][_TRUTH.get(text.lower(), text)] = None
    attributes = {
        name: "|".join(map(str, each)) if len(each) > 1 else next(iter(each)) for name, each in values.items()
    }
    return {"concepts": listed_ids(cells), "attributes": attributes or None}


def details_in(source: Source, where: Where, entry: object, concepts_key: str = "concepts") -> dict[str, Any]:
    """Those of a mention that is a JSON object. Parquet fills in null for what only other mentions have."""
    details: dict[str, Any] = {}
    if not isinstance(entry, dict):
        return details
    if is_name(given := entry.get(concepts_key)):
        details["concepts"] = listed_ids([given])
    elif given not in (None, ""):
        listed = given if isinstance(given, list) else [given]
        ids = [str(id) for id in listed if type(id) is int or is_name(id)]
        source.note(where, UNREADABLE, len(listed) - len(ids))
        details["concepts"] = tuple(dict.fromkeys(ids)) if ids or not listed else None
    if isinstance(given := entry.get("attributes"), str):  # in Parquet, where an attribute has values of both types
        with suppress(RecursionError, ValueError):
            given = json.loads(given)
    if isinstance(given, dict):
        stated = {name: value for name, value in given.items() if value is not None}
        kept = {
            name: value for name, value in stated.items() if is_name(name) and (type(value) is bool or is_name(value))
        }
        source.note(where, UNREADABLE, len(stated) - len(kept))
        details["attributes"] = kept or None
    elif given:
        source.note(where, UNREADABLE)
    return details


def linked(
    source: Source, document: Document, ids: Iterable[Hashable], links: Iterable[Link], others: Iterable[Relation] = ()
) -> Document:
    """With the links and the `others` as its relations. `ids` are those of its mentions, in their order."""
    relations, links = [*others], [*links]
    positions = _positions(ids, document.mentions or ()) if links else {}
    for link in links:
        head, tail = positions.get(link.head), positions.get(link.tail)
        if not is_name(link.label):
            source.note(link.where, UNREADABLE)
        elif head is None or tail is None:
            source.notes.add(DANGLING, f"{source.place(link.where)}, {quote(link.label)}")
        else:
            relations.append(Relation(label=link.label, head=head, tail=tail))
    return replace(document, relations=tuple(relations)) if relations else document


def _positions(ids: Iterable[Hashable], mentions: Sequence[Mention]) -> Mapping[Hashable, int | None]:
    """An id stands for the first label of its span, and for nothing if it is given to different spans."""
    positions: dict[Hashable, int | None] = {None: None}
    for position, (id, mention) in enumerate(zip(ids, mentions, strict=True)):
        first = positions.setdefault(id, position)
        if first is not None and mentions[first].spans != mention.spans:
            positions[id] = None
    return positions


def with_empty_relations(documents: list[Document]) -> list[Document]:
    """In a corpus that has relations, a document that states none has none."""
    if all(document.relations is None for document in documents):
        return documents
    return [replace(d, relations=()) if d.relations is None and "relations" not in d.extra else d for d in documents]


def with_false_flags(documents: list[Document]) -> list[Document]:
    """For a format that writes only the true flags. Each is false on the other mentions of the labels that have it."""
    flags: dict[str, dict[str, Value]] = defaultdict(dict)
    mentions = [mention for document in documents for mention in document.mentions or ()]
    for mention in mentions:
        for name, value in (mention.attributes or {}).items():
            if value is True:
                flags[mention.label][name] = False
    if not 0 < sum(len(flags[mention.label]) for mention in mentions) <= limits.MAX_ITEMS:
        return documents  # with too many to spell out, an absent flag still counts as false

    def filled(mention: Mention) -> Mention:
        return replace(mention, attributes={**flags[mention.label], **(mention.attributes or {})} or None)

    return [replace(document, mentions=tuple(map(filled, document.mentions or ()))) for document in documents]
