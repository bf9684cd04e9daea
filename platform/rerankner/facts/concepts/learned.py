"""The names that the training data gives its concepts. They are training text, and so lie in a file of their own."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from rerankner._checksums import fingerprint
from rerankner.corpus.concept_ids import ConceptIds
from rerankner.corpus.document import Document
from rerankner.corpus.facts import phrase_of
from rerankner.corpus.formats.jsonl import to_json
from rerankner.facts.concepts.index import Names

FILE = "learned_names.jsonl"

_USUAL_SHARE = 0.05


class LearnedName(NamedTuple):
    text: str
    label: str
    concepts: tuple[str, ...]
    documents: int  # that have it
    as_head: int = 0  # how many of those relate its concept to another
    as_tail: int = 0


class LearnedNames(tuple[LearnedName, ...]):
    @property
    def checksum(self) -> str:
        """All that a manifest may hold of them."""
        return fingerprint(self)


def learn_names(documents: Iterable[Document]) -> LearnedNames:
    """Only phrases that carry a concept."""
    ids, (counts, heads, tails) = ConceptIds(), (Counter[tuple[str, str, tuple[str, ...]]]() for _ in range(3))
    for document in documents:
        linked = (mention for mention in document.mentions or () if mention.concepts)
        counts.update(own := {(phrase_of(m.text), m.label, tuple(map(ids.intern, m.concepts or ()))) for m in linked})
        for counter, end in ((heads, "head_concept"), (tails, "tail_concept")):
            related = {ids.intern(id) for each in document.relations or () if (id := getattr(each, end))}
            counter.update(key for key in own if related.intersection(key[2]))
    return LearnedNames(LearnedName(*key, count, heads[key], tails[key]) for key, count in sorted(counts.items()))


def write_names(names: Sequence[LearnedName], folder: Path) -> None:
    if names:
        (folder / FILE).write_bytes(b"".join(to_json(name._asdict()) + b"\n" for name in names))


def read_names(folder: Path) -> list[LearnedName]:
    rows = map(json.loads, (folder / FILE).read_bytes().splitlines()) if (folder / FILE).exists() else ()
    return [LearnedName(**row | {"concepts": tuple(row["concepts"])}) for row in rows]


def linked_labels(labels: Iterable[str], names: Names, learned: Sequence[LearnedName]) -> dict[str, set[str | None]]:
    """Those of a model's labels that get concepts, each with the vocabulary's labels that are searched for it.

    They are its own, whatever the letter case, and those that its concepts in training usually have. Names with no
    label are for any mention, unless training has ids for other labels and none for this one.
    """
    taught: dict[str, list[int | None]] = defaultdict(list)
    for each in learned:
        taught[each.label] += map(names.preferred, each.concepts)
    linked = {}
    for label in labels:
        counts = Counter(names.label(name) for name in taught.get(label, ()) if name is not None)
        searched = {own for own, count in counts.items() if count >= _USUAL_SHARE * counts.total()}
        searched |= {own for own in names.labels if own and own.casefold() == label.casefold()}
        if searched or label in taught or (None in names.labels and not taught):
            linked[label] = searched | {None}
    return linked


def still_meant(learned: Sequence[LearnedName], old: Names, new: Names) -> list[LearnedName]:
    """With another vocabulary. Concepts that the old one lacked too are kept, if the two are mostly alike."""

    def is_in(names: Names, each: LearnedName) -> bool:
        return all(names.preferred(id) is not None for id in each.concepts)

    are_alike = 2 * sum(is_in(new, each) for each in learned) > len(learned)
    return [each for each in learned if is_in(new, each) or (are_alike and not is_in(old, each))]
