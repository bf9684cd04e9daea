"""Which of a search's settings mattered."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

_MOST_GROUPS = 4
_CHANCE = 0.05


class Tried(NamedTuple):
    settings: dict[str, str]
    gain: float  # in dev F1, over the first trial for the base, and over the control for calibration
    finished: bool = True


class Effect(NamedTuple):
    setting: str
    value: str
    trials: int
    gain: float


def effects(trials: Sequence[Tried]) -> Iterator[Effect]:
    for setting in importances(trials):
        for value, members in _groups(trials, setting).items():
            yield Effect(setting, value, len(members), fmean(trials[index].gain for index in members))


def importances(trials: Sequence[Tried]) -> dict[str, float | None]:
    """The share of the differences among the trials' ranks that each setting explains beyond chance, the most first.

    This is Kruskal and Wallis's epsilon squared, adjusted. Ranks keep one ruinous trial from deciding all.
    It is None where there are too few trials to tell.
    """
    ranks = rankdata([trial.gain for trial in trials]) - (len(trials) + 1) / 2
    shares: dict[str, float | None] = {}
    for setting in sorted({name for trial in trials for name in trial.settings}):
        if len(groups := _groups(trials, setting)) > 1:
            shares[setting] = None
            if _can_tell([*map(len, groups.values())]):
                within = sum(ranks[each].var() * len(each) for each in groups.values()) / (len(trials) - len(groups))
                shares[setting] = max(0.0, float(1 - within / ranks.var(ddof=1))) if ranks.any() else 0.0
    return dict(sorted(shares.items(), key=lambda each: math.inf if each[1] is None else -each[1]))


def in_words(share: float | None) -> str:
    if share is None:
        return "too few trials to tell"
    return f"explains {share:.0%}" if round(share, 2) else "no more than chance"


def is_numeric(values: Sequence[str]) -> bool:
    return all(value.replace(".", "").replace("e-", "").replace("e+", "").isdecimal() for value in values)


def _can_tell(sizes: Sequence[int]) -> bool:
    """Whether chance alone would seldom rank the trials of each value together."""
    together = math.factorial(len(sizes)) * math.prod(map(math.factorial, sizes))
    return together / math.factorial(sum(sizes)) < _CHANCE


def _groups(trials: Sequence[Tried], setting: str) -> dict[str, list[int]]:
    """The trials with each value. Many numbers, as an interval gives, are cut into ranges with as many in each."""
    members = defaultdict(list)
    for index, trial in enumerate(trials):
        members[trial.settings.get(setting, "None")].append(index)
    if not is_numeric([*members]):
        return dict(sorted(members.items()))
    groups: dict[str, list[int]] = defaultdict(list)
    for values in np.array_split(sorted(members, key=float), min(len(members), _MOST_GROUPS)):
        name = " to ".join(dict.fromkeys(f"{float(end):.3g}" for end in (values[0], values[-1])))
        groups[name] += [index for value in values for index in members[value]]
    return groups
