"""Whether one system beats another by more than the luck of the documents."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_Rows = Sequence[Sequence[float]]

_RESAMPLES, _RESAMPLES_AN_INTERVAL = 10_000, 2000


def paired_bootstrap(old: _Rows, new: _Rows, score: Callable[[Sequence[float]], float]) -> float:
    """The share of resamples of the documents, the same for both, in which the new system has the higher score.

    A row holds one document's counts, and `score` takes the sum of rows.
    """
    totals = resampled_totals([[*a, *b] for a, b in zip(old, new, strict=True)], _RESAMPLES, seed=0)
    return sum(score(row[len(row) // 2 :]) > score(row[: len(row) // 2]) for row in totals) / _RESAMPLES


def paired_interval(old: _Rows, new: _Rows, score: Callable[[Sequence[float]], float]) -> tuple[float, float]:
    """The 95% interval of the new system's gain."""
    totals = resampled_totals([[*a, *b] for a, b in zip(old, new, strict=True)], _RESAMPLES_AN_INTERVAL, seed=0)
    gains = [score(row[len(row) // 2 :]) - score(row[: len(row) // 2]) for row in totals]
    low, high = np.percentile(gains, [2.5, 97.5]).tolist()
    return low, high


def f1_interval(rows: _Rows, f1_of: Callable[[Sequence[float]], float], mentions: int) -> tuple[float, float]:
    """At 95%. Resampling shows no doubt if there is one document or no mistake, so Wilson's interval is the least."""
    from scipy.stats import binomtest  # prediction has no need of it

    resampled = [*map(f1_of, resampled_totals(rows, _RESAMPLES_AN_INTERVAL, seed=0))]
    low, high = np.percentile(resampled, [2.5, 97.5]).tolist()
    trials = 2 * mentions  # F1 counts the predicted mentions as well as the gold
    least = binomtest(round(f1_of(np.sum(rows, axis=0).tolist()) * trials), trials).proportion_ci(method="wilson")
    return min(low, float(least.low)), max(high, float(least.high))


def resampled_totals(by_document: _Rows, resamples: int, seed: int) -> list[list[Any]]:
    # Documents with the same counts are interchangeable, which makes a resample one small multinomial draw.
    kinds, sizes = np.unique(by_document, axis=0, return_counts=True)
    draws = np.random.default_rng(seed).multinomial(len(by_document), sizes / sizes.sum(), size=resamples)
    totals: list[list[Any]] = (draws @ kinds).tolist()
    return totals
