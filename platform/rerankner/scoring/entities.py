"""Strict entity scores: a mention is right when its label and all its spans are."""

from collections.abc import Hashable, Iterable, Sequence, Set
from dataclasses import dataclass

from rerankner.corpus.document import Document, discontinuous, overlapping


@dataclass(frozen=True, slots=True)
class Counts:
    tp: int = 0
    fp: int = 0
    fn: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.tp + other.tp, self.fp + other.fp, self.fn + other.fn)

    @property
    def precision(self) -> float:
        return self.tp / (self.tp + self.fp) if self.tp else 0.0

    @property
    def recall(self) -> float:
        return self.tp / (self.tp + self.fn) if self.tp else 0.0

    @property
    def f1(self) -> float:
        # One division of integers, so that equal ratios give equal floats and ties can be found with ==.
        return 2 * self.tp / (2 * self.tp + self.fp + self.fn) if self.tp else 0.0


def count(gold: Set[Hashable], predicted: Set[Hashable]) -> Counts:
    return Counts(len(gold & predicted), len(predicted - gold), len(gold - predicted))


def entity_scores(gold: Sequence[Document], predicted: Iterable[Document]) -> dict[str, float]:
    """Micro scores, and F1 over the overlapping and the discontinuous mentions where the gold has any."""
    pairs = [(set(g.mentions or ()), set(p.mentions or ())) for g, p in zip(gold, predicted, strict=True)]
    total = sum((count(g, p) for g, p in pairs), Counts())
    scores = {"precision": total.precision, "recall": total.recall, "f1": total.f1}
    for name, kind in (("overlapping_f1", overlapping), ("discontinuous_f1", discontinuous)):
        counts = sum((count(kind(g), kind(p)) for g, p in pairs), Counts())
        if counts.tp + counts.fn:
            scores[name] = counts.f1
    return scores
