"""The concepts that a phrase might name, each with its best names in the vocabulary and in the training data."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from rerankner.corpus.concept_ids import code_of
from rerankner.corpus.text.names import Words, words_of
from rerankner.facts.concepts.index import Concept, NameIndex, key_of, nearest_codes
from rerankner.facts.concepts.learned import LearnedName, linked_labels
from rerankner.facts.concepts.likeness import Likeness, likenesses
from rerankner.facts.concepts.vectors import NameVectors

_NEAREST, _NEAREST_LEARNED, _KEPT = 40, 12, 16
_REMEMBERED = 1 << 13  # phrases

Answer = tuple[Concept, ...]


@dataclass(frozen=True, slots=True)
class Match:
    likeness: Likeness  # to its most similar name
    in_vocabulary: float = 0  # the mean likeness to its best name there
    in_training: float = 0
    is_name: bool = False  # the phrase has the very words of one of its names
    is_in_order: bool = False
    learned_share: float = 0  # of the training documents with that very phrase

    @property
    def is_exact(self) -> bool:
        return self.is_name or self.learned_share > 0


class Retriever:
    def __init__(
        self, vectors: NameVectors, index: NameIndex, learned: Sequence[LearnedName], labels: Iterable[str]
    ) -> None:
        self.vectors, self.index, self.learned = vectors, index, [each for each in learned if words_of(each.text)]
        self.labels = linked_labels(labels, index.names, learned)
        self._answer = lru_cache(_REMEMBERED)(self._answer_of)
        self.matches = lru_cache(_REMEMBERED)(self._matches)
        self.uses = Counter[str]()  # in training, by a concept's code
        self.as_head, self.as_tail = Counter[str](), Counter[str]()  # of those, the uses in a relation
        self._words = [words_of(each.text) for each in self.learned]
        self._by_key: dict[tuple[str, str], list[int]] = defaultdict(list)
        self._usual_names: dict[str, str] = {}  # by id, for the concepts that the vocabulary lacks
        for number, each in sorted(enumerate(self.learned), key=lambda item: -item[1].documents):
            self._by_key[each.label, key_of(self._words[number])].append(number)
            for id in each.concepts:
                self._usual_names.setdefault(id, each.text)
                self.uses[code_of(id)] += each.documents
                self.as_head[code_of(id)] += each.as_head
                self.as_tail[code_of(id)] += each.as_tail

    def _matches(self, phrase: Words, label: str) -> Mapping[Answer, Match]:
        """If some names have its very words, only those."""
        if (exact := self.exact_matches(phrase, label)) or not phrase:
            return exact
        names, [code] = self.index.names, self.vectors.codes([phrase])
        rows = self.index.nearest(code, self.labels[label], _NEAREST)
        learned = self._nearest_learned(code, label)
        if not (rows or learned):
            return {}
        alike = iter(likenesses(self.vectors, phrase, names.words(rows) + [self._words[each] for each in learned]))
        answers: list[tuple[Answer, str]] = [((names.concept_of(row),), "in_vocabulary") for row in rows]
        found: dict[Answer, Match] = {}
        for answer, source in [*answers, *((self._answer(each), "in_training") for each in learned)]:
            match = found.setdefault(answer, Match(likeness := next(alike)))
            best = likeness if likeness.mean > match.likeness.mean else match.likeness
            found[answer] = replace(match, likeness=best, **{source: max(getattr(match, source), likeness.mean)})
        return dict(sorted(found.items(), key=lambda item: -item[1].likeness.mean)[:_KEPT])

    def exact_matches(self, phrase: Words, label: str) -> dict[Answer, Match]:
        names, learned = self.index.names, self._by_key.get((label, key_of(phrase)), [])
        rows = [row for row in names.with_words(phrase) if names.label(row) in self.labels[label]]
        found: dict[Answer, Match] = {}
        for row, words in zip(rows, names.words(rows), strict=True):
            answer: Answer = (names.concept_of(row),)
            if answer not in found or words == phrase:
                found[answer] = Match(Likeness(), in_vocabulary=1, is_name=True, is_in_order=words == phrase)
        documents = sum(self.learned[each].documents for each in learned)
        for each in learned:
            match = found.get(answer := self._answer(each), Match(Likeness()))
            share = match.learned_share + self.learned[each].documents / documents
            found[answer] = replace(match, in_training=1, learned_share=share)
        return found

    def _answer_of(self, learned: int) -> Answer:
        return tuple(sorted({*map(self._concept, self.learned[learned].concepts)}))

    def _concept(self, id: str) -> Concept:
        name = self.index.names.preferred(id)
        return Concept(id, self._usual_names[id], 0) if name is None else self.index.names.concept_of(name)

    def _nearest_learned(self, code: NDArray[np.uint8], label: str) -> list[int]:
        if label not in self._learned_codes:
            return []
        numbers, codes = self._learned_codes[label]
        return [numbers[place] for place in nearest_codes(codes, code, _NEAREST_LEARNED)]

    @cached_property
    def _learned_codes(self) -> dict[str, tuple[list[int], NDArray[np.uint8]]]:
        by_label: dict[str, list[int]] = defaultdict(list)
        for number, each in enumerate(self.learned):
            by_label[each.label].append(number)
        return {label: (own, self.vectors.codes([self._words[n] for n in own])) for label, own in by_label.items()}
