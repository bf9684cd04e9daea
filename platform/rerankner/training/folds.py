"""Divides the training examples into folds, so that each can be judged by a model that did not see it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from rerankner._errors import InputError
from rerankner.corpus.document import Document
from rerankner.facts.concepts.learned import LearnedNames, learn_names
from rerankner.network.grammar import Example


@dataclass(frozen=True)
class Fold:
    number: int  # from 0
    of: int

    def held_out(self, examples: Sequence[Example]) -> list[Example]:
        return [
            example for example, fold in zip(examples, _folds(examples, self.of), strict=True) if fold == self.number
        ]

    def training(self, examples: Sequence[Example]) -> list[Example]:
        """The other folds, less their copies of a sentence in this one."""
        unseen = {example.words for example in self.held_out(examples)}
        return [example for example in examples if example.words not in unseen]


@dataclass(frozen=True)
class HeldOut:
    """Whole documents, by their places in train."""

    documents: tuple[int, ...]

    def training(self, examples: Sequence[Example]) -> list[Example]:
        unseen = set(self.documents)
        return [example for example in examples if example.place[0] not in unseen]


@dataclass(frozen=True)
class CrossValidation:
    """Dev is these folds' documents, end to end."""

    folds: Sequence[HeldOut]
    count: int  # of which they are the first
    trained_on: Sequence[int]  # the documents that have examples
    learned_names: Sequence[LearnedNames]  # without each fold

    @classmethod
    def of(cls, folds: Sequence[Sequence[int]], count: int, train: Mapping[int, Document], *, links: bool) -> Self:
        others = [[train[number] for number in sorted(train.keys() - {*fold})] for fold in folds]
        if not all(any(each.mentions for each in rest) for rest in others):
            raise InputError("All the training mentions fall in one fold. Add documents, or give data.dev.")
        learned = [learn_names(rest if links else ()) for rest in others]
        return cls([HeldOut(tuple(fold)) for fold in folds], count, [*train], learned)

    @property
    def dev(self) -> list[int]:
        return [number for fold in self.folds for number in fold.documents]

    def documents_without(self, held_out: HeldOut) -> int:
        return len({*self.trained_on} - {*held_out.documents})

    def smaller(self) -> Iterator[list[HeldOut]]:
        """For a learning curve: pairs of models with a quarter of the documents, then with half, judged as folds are.

        One learns from the even folds and the other from the odd, so that a group of documents stays on one side.
        """
        even, odd = ({number for fold in self.folds[side::2] for number in fold.documents} for side in (0, 1))
        spare, everything = [n for n in self.trained_on if n not in even | odd], {*self.trained_on, *even, *odd}
        sides = [[n for n in self.trained_on if n in own] + spare for own in (odd, even)[: len(self.folds)]]
        most = min(len(self.trained_on) // 2, *map(len, sides))
        for size in sorted({most // 2, most} - {0}):
            yield [HeldOut(tuple(sorted(everything - {*side[:size]}))) for side in sides]


def _folds(examples: Sequence[Example], count: int) -> list[int]:
    """Documents are dealt out whole, since one repeats its names. With fewer than folds, their sentences are."""
    documents = [str(example.place[0]) for example in examples]
    units = documents if len(set(documents)) >= count else [example.id for example in examples]
    places = {unit: place for place, unit in enumerate(dict.fromkeys(units))}
    return [places[unit] % count for unit in units]
