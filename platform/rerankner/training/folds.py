"""Divides the training examples into folds, so that each can be judged by a model that did not see it."""

from collections.abc import Sequence
from dataclasses import dataclass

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


def _folds(examples: Sequence[Example], count: int) -> list[int]:
    """Documents are dealt out whole, since one repeats its names. With fewer than folds, their sentences are."""
    documents = [str(example.place[0]) for example in examples]
    units = documents if len(set(documents)) >= count else [example.id for example in examples]
    places = {unit: place for place, unit in enumerate(dict.fromkeys(units))}
    return [places[unit] % count for unit in units]
