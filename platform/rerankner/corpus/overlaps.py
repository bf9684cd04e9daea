"""Leaves out the mentions that overlap others of a better claim."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator

from rerankner.corpus.document import Document, Mention
from rerankner.corpus.facts import assembled, triples
from rerankner.corpus.reading.source import Notes


def flattened(document: Document) -> Document:
    """The surest mention wins, and of equally sure ones the longest."""
    ranked = sorted(document.mentions or (), key=lambda mention: (-(mention.confidence or 0), -len(mention.text)))
    return without_clashes(document, ranked, allowed=())


def without_clashes(
    document: Document, ranked: Iterable[Mention], allowed: Container[str], others: Iterable[Mention] = ()
) -> Document:
    """With each of the `ranked` that clashes with none kept before it, and the `others` that clash with none of those.

    Two mentions clash if they share text in a way that is not allowed: "same", "nested" or "crossing".
    """
    kept: list[Mention] = []
    at: dict[int, list[Mention]] = defaultdict(list)

    def fits(mention: Mention) -> bool:
        rivals = {id(rival): rival for offset in _offsets(mention) for rival in at.get(offset, ())}
        return all(_overlap(mention, rival) in allowed for rival in rivals.values())

    for mention in filter(fits, ranked):
        kept.append(mention)
        for offset in _offsets(mention):
            at[offset].append(mention)
    related = None if document.relations is None else triples(document)
    return assembled(document, [*kept, *filter(fits, others)], related, Notes())


def _offsets(mention: Mention) -> Iterator[int]:
    return (offset for span in mention.spans for offset in range(*span))


def _overlap(one: Mention, other: Mention) -> str:
    ours, theirs = set(_offsets(one)), set(_offsets(other))
    return "same" if ours == theirs else "nested" if ours < theirs or ours > theirs else "crossing"
