"""Confidence: the logistic model that gives it, whether it can be trusted, and what each threshold keeps."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple, TypeGuard

import numpy as np
from numpy.typing import NDArray

from rerankner.corpus.document import Document

Floats = NDArray[np.float64]

BINS = 10
THRESHOLDS = np.linspace(0.02, 0.5, 25)
_STEP, _FINE_STEP, _FINE_ABOVE = 0.01, 0.001, 0.95


class Judged(NamedTuple):
    """A predicted mention or fact."""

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


def chances_among(logits: Floats, starts: NDArray[np.intp]) -> Floats:
    """A softmax over each question's answers and over none, whose logit is 0. `starts` are their first rows."""
    sizes, peaks = np.diff(starts, append=len(logits)), np.maximum.reduceat(logits, starts).clip(0)
    weights = np.exp(logits - peaks.repeat(sizes))
    chances: Floats = weights / (np.add.reduceat(weights, starts) + np.exp(-peaks)).repeat(sizes)
    return chances


def fit_logistic(
    features: Floats, right: NDArray[np.bool_], prior: Floats, precision: Floats, starts: NDArray[np.intp] | None = None
) -> Floats:
    """The likeliest weights under a normal prior, which decides wherever the examples do not.

    Each row is a question of its own, unless `starts` groups the rows as rival answers, of which at most one is right.
    """
    from scipy.optimize import minimize  # prediction has no need of it

    if not len(features):
        return prior
    questions = np.arange(len(features)) if starts is None else starts

    def loss(weights: Floats) -> float:
        logits = features @ weights
        totals = np.logaddexp(0, np.logaddexp.reduceat(logits, questions))
        return float(totals.sum() - logits[right].sum() + precision @ (weights - prior) ** 2 / 2)

    def gradient(weights: Floats) -> Floats:
        return features.T @ (chances_among(features @ weights, questions) - right) + precision * (weights - prior)

    def hessian(weights: Floats) -> Floats:
        weighted = features * chances_among(features @ weights, questions)[:, None]
        means = np.add.reduceat(weighted, questions)
        return np.asarray(weighted.T @ features - means.T @ means + np.diag(precision))

    return np.asarray(minimize(loss, prior, method="trust-exact", jac=gradient, hess=hessian, tol=1e-7).x)


def best_f1(confidences: Floats, right: NDArray[np.bool_], wanted: int) -> float:
    """At any threshold up to a half. For calibrated confidences, the best threshold is half of this."""
    kept = confidences >= THRESHOLDS[:, None]
    return float((2 * (kept & right).sum(1) / np.maximum(kept.sum(1) + wanted, 1)).max())


def is_confidence(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and 0 <= value <= 1


def judge(gold: Sequence[Document], predicted: Iterable[Document]) -> list[Judged]:
    """Empty unless every prediction has a confidence from 0 to 1."""
    judged = []
    for truth, document in zip(gold, predicted, strict=True):
        right = set(truth.mentions or ())
        for mention in document.mentions or ():
            if not is_confidence(mention.confidence):
                return []
            judged.append(Judged(mention.confidence, mention in right))
    return judged


def reliability(judged: Iterable[Judged]) -> list[Bin]:
    """The tenths of the scale that hold any mention."""
    bins: list[list[Judged]] = [[] for _ in range(BINS)]
    for each in judged:
        bins[min(int(each.confidence * BINS), BINS - 1)].append(each)
    return [Bin(len(members), *np.mean(members, axis=0).tolist()) for members in bins if members]


def calibration_error(judged: Sequence[Judged]) -> float:
    return sum(each.mentions * abs(each.confidence - each.precision) for each in reliability(judged)) / len(judged)


def confidence_scores(judged: Sequence[Judged]) -> dict[str, float]:
    """Expected calibration error, and the chance that a right mention outranks a wrong one. Each where it exists."""
    scores = {"ece": calibration_error(judged)} if judged else {}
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
