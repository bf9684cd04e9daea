"""Coreference in documents: chains of mentions, and the names of CoNLL's documents."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import attrgetter

from rerankner._errors import InputError
from rerankner.corpus.document import Document, Mention, mention_of_words
from rerankner.corpus.facts import with_mentions
from rerankner.corpus.reading.source import Notes

LABEL = "Mention"  # coreference has no types

_WITH_PART = re.compile(r"(.*):([0-9]{1,9})", re.DOTALL)
_E2E_KEY = re.compile(r"([a-z]{2}/.*_[0-9]{4})_([0-9]{1,9})")


def chains(mentions: Iterable[Mention]) -> list[list[Mention]]:
    """In the order of their first mentions. A mention with no cluster is a chain of its own."""
    found: dict[object, list[Mention]] = defaultdict(list)
    for mention in sorted(mentions, key=attrgetter("spans", "label")):
        found[mention if mention.cluster is None else mention.cluster].append(mention)
    return list(found.values())


def chained(document: Document, first: int, last: int, cluster: str | int) -> Mention:
    """The mention from one of the document's tokens to another."""
    return mention_of_words(document.text, document.tokens or (), range(first, last + 1), LABEL, cluster=cluster)


def title(mention: Mention) -> str:
    """What people are shown: the label, or the chain's number where the label says nothing."""
    return f"#{mention.cluster}" if mention.label == LABEL and mention.cluster is not None else mention.label


def as_coreference(documents: Sequence[Document], location: str, notes: Notes) -> list[Document]:
    """Without labels, so that a span is a mention."""
    mentions = [mention for document in documents for mention in document.mentions or ()]
    if mentions and all(mention.cluster is None for mention in mentions):
        raise InputError(f"{location} holds no coreference: none of its {len(mentions)} mentions has a cluster.")
    if all(mention.label == LABEL for mention in mentions):
        return list(documents)
    return [with_mentions(d, [replace(m, label=LABEL) for m in d.mentions or ()], notes, location) for d in documents]


def name_and_part(id: object) -> tuple[str, str]:
    """`name:part` is ours, and `name_part` is how e2e-coref names OntoNotes' parts."""
    if found := _WITH_PART.fullmatch(str(id)):
        return found[1], found[2]
    found = _E2E_KEY.fullmatch(str(id))
    return (found[1], found[2].zfill(3)) if found else (str(id), "000")
