"""Which of a search's settings mattered."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

_MOST_GROUPS = 4
_CHANCE = 0.05


class TrialGain(NamedTuple):
    settings: dict[str, str]
    gain: float  # in dev F1, over the first trial for the base, and over the control for calibration
    finished: bool = True


class Effect(NamedTuple):
    setting: str
    value: str
    trials: int
    gain: float


def effects(trials: Sequence[TrialGain]) -> Iterator[Effect]:
    for setting in importances(trials):
        for value, gains in _groups(trials, setting).items():
            yield Effect(setting, value, len(gains), fmean(gains))


def importances(trials: Sequence[TrialGain]) -> dict[str, float | None]:
    """The share of the differences among the trials' ranks that each setting explains beyond chance, the most first.

    Ranks keep one ruinous trial from deciding all. It is None where there are too few trials to tell.
    """
    shares: dict[str, float | None] = {}
    for setting in sorted({name for trial in trials for name in trial.settings}):
        if len(groups := [*_groups(trials, setting).values()]) > 1:
            shares[setting] = _explained(groups) if _can_tell([*map(len, groups)]) else None
    return dict(sorted(shares.items(), key=lambda each: math.inf if each[1] is None else -each[1]))


def in_words(share: float | None) -> str:
    if share is None:
        return "too few trials to tell"
    return f"explains {share:.0%}" if round(share, 2) else "no more than chance"


def is_numeric(values: Sequence[str]) -> bool:
    return all(value.replace(".", "").replace("e-", "").replace("e+", "").isdecimal() for value in values)


def _explained(groups: Sequence[Sequence[float]]) -> float:
    """Kruskal and Wallis's epsilon squared, adjusted."""
    from scipy.stats import kruskal  # most of a second

    gains = [gain for group in groups for gain in group]
    if len(set(gains)) == 1:
        return 0.0
    share = (kruskal(*groups).statistic - len(groups) + 1) / (len(gains) - len(groups))
    return max(0.0, round(float(share), 12))


def _can_tell(sizes: Sequence[int]) -> bool:
    """Whether chance alone would seldom rank the trials of each value together."""
    together = math.factorial(len(sizes)) * math.prod(map(math.factorial, sizes))
    return together / math.factorial(sum(sizes)) < _CHANCE


def _groups(trials: Sequence[TrialGain], setting: str) -> dict[str, list[float]]:
    """The gains with each value. Many numbers, as an interval gives, are cut into ranges with as many in each."""
    gains = defaultdict(list)
    for trial in trials:
        gains[trial.settings.get(setting, "None")].append(trial.gain)
    if not is_numeric([*gains]):
        return dict(sorted(gains.items()))
    groups: dict[str, list[float]] = defaultdict(list)
    for values in np.array_split(sorted(gains, key=float), min(len(gains), _MOST_GROUPS)):
        name = " to ".join(dict.fromkeys(f"{float(end):.3g}" for end in (values[0], values[-1])))
        groups[name] += [gain for value in values for gain in gains[value]]
    return groups
