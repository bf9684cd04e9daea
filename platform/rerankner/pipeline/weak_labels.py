"""Examples whose targets may lack mentions: from annotations that are not trusted, or from a vocabulary's matches."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import replace

from rerankner._errors import quote
from rerankner.corpus.document import Document
from rerankner.corpus.facts import attributes_in, place_of, with_mentions
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.seen_text import was_seen
from rerankner.network.grammar import ANY_LABEL, Entity, Example, first_pointer, to_symbols
from rerankner.tasks.entities.task import NerTask


def weak_examples(
    task: NerTask, documents: Sequence[Document], judged: Sequence[Document], seen: Set[str], notes: Notes
) -> list[Example]:
    """Without the text of the `judged` documents, whose digests are `seen`. One with no facts teaches none."""
    kept = []
    for document in documents:
        if was_seen(document, seen):
            notes.add("Documents of data.weak that are also in dev or test, left out", place_of(document))
        else:
            kept.append(expressible(document, task, notes))
    has_facts = [bool(each.relations or next(attributes_in(each), None)) for each in kept]
    unseen = {example.words for each in judged for _, example in task.inputs(each, each.mentions or ())}
    return [
        replace(example, partial=True, marks=example.marks if has_facts[example.place[0]] else ())
        for example in task.examples(kept)
        if example.words not in unseen
    ]


def matched_examples(task: NerTask, texts: Sequence[str]) -> Iterator[Example]:
    """The matches are the targets, and so are not shown as well."""
    first = first_pointer(len(task.labels))
    for example in task.examples([Document(text=text, mentions=()) for text in texts]):
        found = (match for match in example.matches if match.label != ANY_LABEL)
        entities = (Entity(tuple(range(first + start, first + end)), label) for start, end, label in found)
        yield replace(example, target=to_symbols(entities), matches=(), partial=True)


def expressible(document: Document, task: NerTask, notes: Notes) -> Document:
    """Without the mentions of a kind that the training data lacks."""
    mentions = [
        each if each.label in task.labels and (task.gaps or len(each.spans) == 1) else None
        for each in document.mentions or ()
    ]
    for own, kept in zip(document.mentions or (), mentions, strict=True):
        kind = "Mentions in data.weak with a label or gaps that train lacks, left out"
        notes.add(kind, f"{quote(own.label)} in {place_of(document)}", kept is None)
    return with_mentions(document, mentions, Notes())
