"""Whether one system beats another by more than the luck of the documents."""

from collections.abc import Sequence

import numpy as np

from rerankner.scoring.entities import Counts

_RESAMPLES = 10_000


def paired_bootstrap(old: Sequence[Counts], new: Sequence[Counts]) -> float:
    """The share of resamples of the documents, the same for both, in which the new system has the higher F1."""
    pairs = [(a.tp, a.fp, a.fn, b.tp, b.fp, b.fn) for a, b in zip(old, new, strict=True)]
    totals = resampled_totals(pairs, _RESAMPLES, seed=0)
    return sum(Counts(*row[3:]).f1 > Counts(*row[:3]).f1 for row in totals) / _RESAMPLES


def resampled_totals(by_document: Sequence[Sequence[int]], resamples: int, seed: int) -> list[list[int]]:
    # Documents with the same counts are interchangeable, which makes a resample one small multinomial draw.
    kinds, sizes = np.unique(by_document, axis=0, return_counts=True)
    draws = np.random.default_rng(seed).multinomial(len(by_document), sizes / sizes.sum(), size=resamples)
    totals: list[list[int]] = (draws @ kinds).tolist()
    return totals
