"""What a report is about: jobs, each over its seeds."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev
from typing import Any, NamedTuple

import numpy as np

from rerankner.reports.analysis import Analysis
from rerankner.scoring.significance import resampled_totals

GAINS = (("calibrated", "base"), ("calibrated", "control"), ("control", "base"))
# Test F1 of BARTNER and of the calibrated model, both BART-large, in Tables 2 to 4 of Xia et al. (2023).
PUBLISHED = {
    "conll2003": (93.24, 93.48),
    "ontonotes5": (90.38, 90.63),
    "ace2004": (86.84, 87.63),
    "ace2005": (84.74, 86.22),
    "genia": (78.93, 79.49),
    "cadec": (70.64, 71.66),
    "share2013": (79.69, 80.14),
    "share2014": (80.34, 81.01),
}

_RESAMPLES, _MOST_VALUES = 2000, 4


class Spread(NamedTuple):
    mean: float
    deviation: float | None  # of one seed there is none


class Gain(NamedTuple):
    mean: float
    interval: tuple[float, float] | None  # of one document there is none


class Effect(NamedTuple):
    setting: str
    value: str
    trials: int
    gain: float  # in dev F1, over each trial's own control


@dataclass(frozen=True)
class Seed:
    seed: int
    analysis: Analysis
    trials: list[tuple[dict[str, str], float]]  # each one's settings, and its gain on dev over the control
    sentences: dict[str, list[str]] | None  # the text of the analysis's examples


@dataclass(frozen=True)
class Study:
    job: str
    tags: dict[str, str]
    params: dict[str, str]
    seeds: Sequence[Seed]
    f1_of: Callable[[Sequence[float]], float]

    @property
    def split(self) -> str:
        return self.seeds[0].analysis.split

    @property
    def arms(self) -> list[str]:
        return list(self.seeds[0].analysis.scores)

    def score(self, arm: str, name: str = "f1") -> Spread | None:
        values = [value for seed in self.seeds if (value := seed.analysis.scores.get(arm, {}).get(name)) is not None]
        return Spread(fmean(values), stdev(values) if len(values) > 1 else None) if values else None

    @cached_property
    def gains(self) -> dict[tuple[str, str], Gain]:
        """Of the mean over seeds. Every arm and seed gets the same resamples of the documents."""
        counts = np.array([[seed.analysis.tallies[arm] for arm in self.arms] for seed in self.seeds], dtype=float)
        rows = counts.transpose(2, 0, 1, 3).reshape(counts.shape[2], -1)
        totals = np.array([rows.sum(axis=0), *resampled_totals(rows.tolist(), _RESAMPLES, seed=0)])
        each = [self.f1_of(total) for total in totals.reshape(-1, counts.shape[-1]).tolist()]
        by_seed = np.reshape(each, (len(totals), len(self.seeds), len(self.arms)))
        f1 = dict(zip(self.arms, by_seed.mean(axis=1).T, strict=True))

        def gain(differences: Any) -> Gain:
            low, high = np.percentile(differences[1:], [2.5, 97.5])
            return Gain(float(differences[0]), (float(low), float(high)) if len(rows) > 1 else None)

        return {(new, old): gain(f1[new] - f1[old]) for new, old in GAINS if new in f1 and old in f1}

    @property
    def published(self) -> tuple[float, float] | None:
        return PUBLISHED.get(self.tags.get("corpus", ""))

    @property
    def unlike_the_paper(self) -> list[str]:
        reasons = {
            "other data": self.tags.get("comparable") != "true" or self.split != "test",
            "another network": (self.params["model.preset"], self.params["model.backbone"])
            != ("paper", "facebook/bart-large"),
            "another search space": self.params["calibrate.space"] not in ("paper", "paper-full"),
            "consensus decoding allowed": self.params["model.consensus"] == "True",
            "reranking": self.params.get("model.rerank") == "True",
            "the paper's base chooses on test": self.tags.get("corpus") == "conll2003",
        }
        return [reason for reason, holds in reasons.items() if holds]

    def effects(self) -> Iterator[Effect]:
        """A setting with many values, as an interval has, is cut into ranges with as many trials in each."""
        trials = [trial for seed in self.seeds for trial in seed.trials]
        for setting in sorted({name for settings, _ in trials for name in settings}):
            gains = defaultdict(list)
            for settings, gain in trials:
                gains[settings.get(setting, "None")].append(gain)
            numeric = all(value[0].isdigit() for value in gains)
            values = sorted(gains, key=lambda value: float(value) if numeric else value)
            for group in np.array_split(values, min(len(values), _MOST_VALUES)) if len(values) > 1 else ():
                ends = dict.fromkeys(f"{float(end):.3g}" if numeric else str(end) for end in (group[0], group[-1]))
                each = [gain for value in group for gain in gains[value]]
                yield Effect(setting, " to ".join(ends), len(each), fmean(each))
