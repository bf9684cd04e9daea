"""Facts are a document's concepts, attributes and relations. This keeps them right when its mentions change.

A `Relation` counts in its document's mentions, so code that sorts, merges, moves or filters those comes through here.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter

from rerankner._errors import quote
from rerankner.corpus.document import Document, Mention, Relation, Value
from rerankner.corpus.reading.source import Notes

End = Mention | str | None  # a mention, a concept's id, or nothing in place of a mention that was left out


@dataclass(frozen=True, slots=True)
class Triple:
    """A relation that holds its ends, and so means the same whatever the order of the mentions."""

    label: str
    head: End
    tail: End
    confidence: float | None = field(default=None, compare=False)


def triples(document: Document, mentions: Sequence[Mention | None] | None = None) -> Iterator[Triple]:
    """`mentions` stand in for the document's own, one for one."""
    ends = document.mentions or () if mentions is None else mentions
    for each in document.relations or ():
        if each.head is None or each.tail is None:
            yield Triple(each.label, each.head_concept, each.tail_concept, each.confidence)
        else:
            yield Triple(each.label, ends[each.head], ends[each.tail], each.confidence)


def concepts_in(document: Document) -> Iterator[tuple[Mention, str]]:
    return ((mention, id) for mention in document.mentions or () for id in mention.concepts or ())


def phrase_of(text: str) -> str:
    """What makes a mention one that was seen in training."""
    return " ".join(text.casefold().split())


def attributes_in(document: Document) -> Iterator[tuple[Mention, str, Value]]:
    """Those that say something. To be false is the same as to be absent."""
    for mention in document.mentions or ():
        for name, value in (mention.attributes or {}).items():
            if value is not False:
                yield mention, name, value


def with_mentions(document: Document, mentions: Sequence[Mention | None], notes: Notes, location: str = "") -> Document:
    """With these in place of its own, one for one. None leaves a mention out."""
    related = None if document.relations is None else triples(document, mentions)
    return assembled(document, filter(None, mentions), related, notes, location)


def with_labels(document: Document, labels: Container[str]) -> Document:
    """A view of the mentions that have these labels, and of the relations among them."""
    return with_mentions(document, [m if m.label in labels else None for m in document.mentions or ()], Notes())


def assembled(
    document: Document, mentions: Iterable[Mention], related: Iterable[Triple] | None, notes: Notes, location: str = ""
) -> Document:
    """Its text with these annotations. The mentions are sorted, and equal ones become one."""
    place = place_of(document, location)
    copies: dict[Mention, list[Mention]] = defaultdict(list)
    for mention in mentions:
        copies[mention].append(mention)
    distinct = sorted((united(each, notes, place) for each in copies.values()), key=attrgetter("spans", "label"))
    relations = None if related is None else _relations(related, distinct, notes, place)
    return replace(document, mentions=tuple(distinct), relations=relations)


def united(mentions: Sequence[Mention], notes: Notes, place: str) -> Mention:
    """The first, with the concepts, the attributes and the other keys of them all."""
    first = mentions[0]
    if len(mentions) == 1:
        return first
    given = [mention.concepts for mention in mentions if mention.concepts is not None]
    concepts = tuple(dict.fromkeys(id for ids in given for id in ids)) if given else None
    attributes: dict[str, Value] = {}
    for mention in mentions:
        for name, value in (mention.attributes or {}).items():
            if attributes.setdefault(name, value) != value:
                kind = "Attributes with two values for one mention, of which the first is kept"
                notes.add(kind, f"{place}, {quote(name)} of {quote(first.text)}")
    extra = {key: value for mention in reversed(mentions) for key, value in (mention.extra or {}).items()}
    if concepts != first.concepts:
        first = replace(first, concepts=concepts, concept_names=None, concept_confidence=None)
    return replace(first, attributes=attributes or None, extra=extra or None)


def _relations(
    related: Iterable[Triple], mentions: Sequence[Mention], notes: Notes, place: str
) -> tuple[Relation, ...]:
    index: dict[End, int] = {mention: number for number, mention in enumerate(mentions)}
    kept = []
    for each in related:
        label, head, tail, confidence = each.label, each.head, each.tail, each.confidence
        if isinstance(head, str) and isinstance(tail, str):
            kept.append(Relation(label=label, head_concept=head, tail_concept=tail, confidence=confidence))
        elif head in index and tail in index:
            kept.append(Relation(label=label, head=index[head], tail=index[tail], confidence=confidence))
        else:
            notes.add("Relations that were left out with one of their mentions", f"{place}, {quote(label)}")
    distinct = tuple(dict.fromkeys(kept))
    notes.add("Repeated relations, counted once", place, len(kept) - len(distinct))
    return distinct


def place_of(document: Document, location: str = "") -> str:
    name = "" if document.id is None else f"document {document.id}"
    return document._origin or ", ".join(filter(None, [location, name])) or quote(document.text)
