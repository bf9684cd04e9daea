"""Which of a search's settings mattered."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

_MOST_GROUPS = 4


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


def importances(trials: Sequence[Tried]) -> dict[str, float]:
    """The share of the differences among the trials' ranks that each setting explains beyond chance, the most first.

    This is Kruskal and Wallis's epsilon squared, adjusted. Ranks keep one ruinous trial from deciding all.
    """
    ranks = rankdata([trial.gain for trial in trials]) - (len(trials) + 1) / 2
    shares = {}
    for setting in sorted({name for trial in trials for name in trial.settings}):
        if len(groups := _groups(trials, setting)) > 1:
            within = sum(ranks[members].var() * len(members) for members in groups.values())
            can_tell = len(trials) > len(groups) and ranks.any()
            shares[setting] = 1 - within / (len(trials) - len(groups)) / ranks.var(ddof=1) if can_tell else 0
    return {setting: max(0.0, float(shares[setting])) for setting in sorted(shares, key=lambda name: -shares[name])}


def is_numeric(values: Sequence[str]) -> bool:
    return all(value.replace(".", "").replace("e-", "").replace("e+", "").isdecimal() for value in values)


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
