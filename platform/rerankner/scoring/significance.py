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


def resampled_totals(by_document: _Rows, resamples: int, seed: int) -> list[list[Any]]:
    # Documents with the same counts are interchangeable, which makes a resample one small multinomial draw.
    kinds, sizes = np.unique(by_document, axis=0, return_counts=True)
    draws = np.random.default_rng(seed).multinomial(len(by_document), sizes / sizes.sum(), size=resamples)
    totals: list[list[Any]] = (draws @ kinds).tolist()
    return totals
