"""Confidence: the logistic model that gives it, whether it can be trusted, and what each threshold keeps."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rerankner.corpus.document import Document

Floats = NDArray[np.float64]

BINS = 10
_STEP, _FINE_STEP, _FINE_ABOVE = 0.01, 0.001, 0.95


class Judged(NamedTuple):
    """A predicted mention."""

    confidence: float
    right: bool


class Bin(NamedTuple):
    mentions: int
    confidence: float  # their mean
    precision: float


class Point(NamedTuple):
    threshold: float
    precision: float
    recall: float


def sigmoid(logits: Floats) -> Floats:
    """Prediction needs it where SciPy is not installed."""
    chances: Floats = (1 + np.tanh(logits / 2)) / 2
    return chances


def fit_logistic(features: Floats, right: NDArray[np.bool_], prior: Floats, precision: Floats) -> Floats:
    """The likeliest weights under a normal prior, which decides wherever the examples do not."""
    from scipy.optimize import minimize  # prediction has no need of it

    def loss(weights: Floats) -> float:
        logits = features @ weights
        return float(np.logaddexp(0, np.where(right, -logits, logits)).sum() + precision @ (weights - prior) ** 2 / 2)

    def gradient(weights: Floats) -> Floats:
        return features.T @ (sigmoid(features @ weights) - right) + precision * (weights - prior)

    def hessian(weights: Floats) -> Floats:
        chances = sigmoid(features @ weights)
        return (features.T * (chances * (1 - chances))) @ features + np.diag(precision)

    return np.asarray(minimize(loss, prior, method="trust-exact", jac=gradient, hess=hessian, tol=1e-7).x)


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


def curve(gold: Sequence[Document], offered: Sequence[Document]) -> list[Point]:
    """The highest threshold for each step of recall, and for the most that is reached. `offered` are at threshold 0."""
    wanted, judged = sum(len(set(each.mentions or ())) for each in gold), sorted(judge(gold, offered), reverse=True)
    points, kept, right = dict[float, Point](), 0, 0
    for threshold, alike in groupby(judged, key=lambda each: each.confidence):
        flags = [each.right for each in alike]
        kept, right = kept + len(flags), right + sum(flags)
        if any(flags):
            step = _FINE_STEP if (recall := right / wanted) >= _FINE_ABOVE else _STEP
            points.setdefault(
                round(int(recall / step + 1e-9) * step, 3), last := Point(threshold, right / kept, recall)
            )
    return [*dict.fromkeys([*points.values(), last])] if points else []
