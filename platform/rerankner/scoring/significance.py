"""Whether one system beats another by more than the luck of the documents."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

_Rows = Sequence[Sequence[float]]
"""A row holds one document's counts."""
_Score = Callable[[Sequence[float]], float]
"""Of the sum of some rows."""

_RESAMPLES, _RESAMPLES_AN_INTERVAL = 10_000, 2000


def paired_bootstrap(old: _Rows, new: _Rows, score: _Score) -> float:
    """The share of resamples of the documents, the same for both, in which the new system has the higher score."""
    return sum(gain > 0 for gain in _resampled_gains(old, new, score, _RESAMPLES)) / _RESAMPLES


def paired_interval(old: _Rows, new: _Rows, score: _Score) -> tuple[float, float]:
    """The 95% interval of the new system's gain."""
    return interval(_resampled_gains(old, new, score, _RESAMPLES_AN_INTERVAL))


def f1_interval(rows: _Rows, f1_of: _Score, mentions: int) -> tuple[float, float]:
    """At 95%. Resampling shows no doubt if there is one document or no mistake, so Wilson's interval is the least."""
    from scipy.stats import binomtest  # prediction has no need of it

    low, high = interval(map(f1_of, resampled_totals(rows, _RESAMPLES_AN_INTERVAL, seed=0)))
    trials = 2 * mentions  # F1 counts the predicted mentions as well as the gold
    least = binomtest(round(f1_of(np.sum(rows, axis=0).tolist()) * trials), trials).proportion_ci(method="wilson")
    return min(low, float(least.low)), max(high, float(least.high))


def interval(resampled: Iterable[float]) -> tuple[float, float]:
    """The middle 95%."""
    low, high = np.percentile([*resampled], [2.5, 97.5]).tolist()
    return low, high


def resampled_totals(by_document: _Rows, resamples: int, seed: int) -> list[list[Any]]:
    # Documents with the same counts are interchangeable, which makes a resample one small multinomial draw.
    kinds, sizes = np.unique(by_document, axis=0, return_counts=True)
    draws = np.random.default_rng(seed).multinomial(len(by_document), sizes / sizes.sum(), size=resamples)
    totals: list[list[Any]] = (draws @ kinds).tolist()
    return totals


def _resampled_gains(old: _Rows, new: _Rows, score: _Score, resamples: int) -> list[float]:
    totals = resampled_totals([[*a, *b] for a, b in zip(old, new, strict=True)], resamples, seed=0)
    return [score(row[len(row) // 2 :]) - score(row[: len(row) // 2]) for row in totals]
