"""Whether confidence can be trusted, and the map that makes it so."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from rerankner.corpus.document import Document

BINS = 10

_EDGE = 1e-6  # keeps a confidence of 0 or 1 from having infinite log-odds
_LEAST_SLOPE = 0.05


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


@dataclass(frozen=True)
class Calibrator:
    """Platt scaling: a line in log-odds. It always rises, so it never changes the order of mentions."""

    slope: float = 1.0
    intercept: float = 0.0

    def __call__(self, mass: float) -> float:
        return (1 + math.tanh((self.slope * _log_odds(mass) + self.intercept) / 2)) / 2

    @classmethod
    def fit(cls, judged: Sequence[Judged]) -> Self:
        """A standard normal prior around the identity keeps a small or a faultless dev split from giving certainty."""
        from scipy.optimize import minimize  # prediction has no need of it

        log_odds = np.array([_log_odds(each.confidence) for each in judged])
        signs = np.array([1.0 if each.right else -1.0 for each in judged])

        def loss(line: Sequence[float]) -> float:
            slope, intercept = line
            fit = np.logaddexp(0, -signs * (slope * log_odds + intercept)).sum()
            return float(fit + ((slope - 1) ** 2 + intercept**2) / 2)

        best = minimize(loss, [1.0, 0.0], bounds=[(_LEAST_SLOPE, None), (None, None)])
        return cls(*best.x.round(4).tolist())


def _log_odds(probability: float) -> float:
    clipped = min(max(probability, _EDGE), 1 - _EDGE)
    return math.log(clipped / (1 - clipped))
