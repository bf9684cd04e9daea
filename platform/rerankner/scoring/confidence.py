"""Whether confidence can be trusted."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from rerankner.corpus.document import Document

BINS = 10


class Judged(NamedTuple):
    """A predicted mention."""

    confidence: float
    right: bool


class Bin(NamedTuple):
    mentions: int
    confidence: float  # their mean
    precision: float


def judge(gold: Sequence[Document], predicted: Iterable[Document]) -> list[Judged]:
    """Empty unless every prediction has a confidence from 0 to 1."""
    judged = []
    for truth, document in zip(gold, predicted, strict=True):
        right = set(truth.mentions or ())
        for mention in document.mentions or ():
            if not (isinstance(mention.confidence, int | float) and 0 <= mention.confidence <= 1):
                return []
            judged.append(Judged(mention.confidence, mention in right))
    return judged


def reliability(judged: Iterable[Judged]) -> list[Bin]:
    """The tenths of the scale that hold any mention."""
    bins: list[list[Judged]] = [[] for _ in range(BINS)]
    for each in judged:
        bins[min(int(each.confidence * BINS), BINS - 1)].append(each)
    return [Bin(len(members), *np.mean(members, axis=0).tolist()) for members in bins if members]


def confidence_scores(judged: Sequence[Judged]) -> dict[str, float]:
    """Expected calibration error, and the chance that a right mention outranks a wrong one. Each where it exists."""
    scores = {}
    if judged:
        scores["ece"] = sum(b.mentions * abs(b.confidence - b.precision) for b in reliability(judged)) / len(judged)
    right, wrong = (sorted(each.confidence for each in judged if each.right is kind) for kind in (True, False))
    if right and wrong:
        beaten = np.searchsorted(wrong, right, "left") + np.searchsorted(wrong, right, "right")  # a tie is a half
        scores["auroc"] = float(beaten.mean() / 2 / len(wrong))
    return scores
