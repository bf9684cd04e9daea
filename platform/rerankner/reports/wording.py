"""Mentions and their facts in words, which are the same on a terminal and on a page."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from rerankner.corpus.concept_mentions import ConceptMentions, named_concepts
from rerankner.corpus.document import Document, Mention, Span, Value
from rerankner.corpus.facts import End, triples


class RelationWords(NamedTuple):
    label: str
    head: str
    tail: str
    confidence: str


def percent(confidence: float | None) -> str:
    return "" if confidence is None else f"{confidence:.0%}"


def with_percent(words: str, confidence: float | None) -> str:
    return words if confidence is None else f"{words} {percent(confidence)}"


def fragments(spans: Iterable[Span], text: str) -> str:
    return " … ".join(text[start:end] for start, end in spans)


def concept_words(mention: Mention) -> str:
    if mention.concepts is None:
        return ""
    words = ", ".join(_named(id, name) for id, name in named_concepts(mention))
    return with_percent(words or "no concept", mention.concept_confidence)


def attribute_words(mention: Mention) -> str:
    """Of those that are not false."""
    confidences = mention.attribute_confidences or {}
    return ", ".join(
        with_percent(value_words(name, value), confidences.get(name))
        for name, value in (mention.attributes or {}).items()
        if value is not False
    )


def fact_columns(mentions: Sequence[Mention]) -> dict[str, Callable[[Mention], str]]:
    """By heading, those that would not be empty."""
    columns = {"Concepts": concept_words, "Attributes": attribute_words}
    return {heading: words for heading, words in columns.items() if any(map(words, mentions))}


def value_words(name: str, value: Value) -> str:
    return name if value is True else f"not {name}" if value is False else f"{name}: {value}"


def relation_words(document: Document) -> Iterator[RelationWords]:
    """One for each of its relations."""
    concepts = ConceptMentions(document)
    for each in triples(document):
        head, tail = (end_words(end, document.text, concepts) for end in (each.head, each.tail))
        yield RelationWords(each.label, head, tail, percent(each.confidence))


def end_words(end: End, text: str, concepts: ConceptMentions) -> str:
    """A concept with no name goes by its first mention."""
    if isinstance(end, Mention):
        return fragments(end.spans, text)
    id = str(end)
    return _named(id, concepts.name(id) or "".join(fragments(first.spans, text) for first in concepts.of(id)[:1]))


def _named(id: str, name: str) -> str:
    return f"{name} ({id})" if name else id
