"""What a report is about: jobs, each over its seeds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean, stdev
from typing import Any, NamedTuple

import numpy as np

from rerankner.reports.effects import TrialGain, importances
from rerankner.scoring.significance import interval, resampled_totals

ANALYSIS, SENTENCES = "analysis.json", "sentences.json"  # only the second holds text, and it stays out of MLflow
CURVE = "dev_f1_from_documents_"  # and a number: a metric
GAINS = (("calibrated", "base"), ("calibrated", "control"), ("control", "base"), ("student", "base"))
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

_RESAMPLES = 2000


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """What the evaluate stage leaves for reports."""

    split: str
    sentences: int
    # How many top readings the last arm has right and the first wrong, and the reverse; and a few of each.
    corrected: int
    broken: int
    examples: dict[str, list[dict[str, Any]]]
    # By arm.
    scores: dict[str, dict[str, float]]
    f1_by_likelihood: dict[str, list[float | None]]
    tallies: Mapping[str, Sequence[Sequence[float]]]  # each document's counts


class Spread(NamedTuple):
    mean: float
    deviation: float | None  # of one seed there is none


class Gain(NamedTuple):
    mean: float
    interval: tuple[float, float] | None  # of one document there is none


@dataclass(frozen=True)
class Seed:
    seed: int
    analysis: Analysis
    trials: list[TrialGain]  # of calibration
    sentences: dict[str, list[str]] | None  # the text of the analysis's examples
    base_trials: Sequence[TrialGain] = ()
    model: str = ""  # the version that it was registered as
    curve: Mapping[int, float] = field(default_factory=dict)  # the base's dev F1, by its training documents


@dataclass(frozen=True)
class Study:
    """The run that made one version of a model, and the other seeds with its data and settings."""

    job: str
    tags: dict[str, str]  # of that run
    params: dict[str, str]
    seeds: Sequence[Seed]
    f1_of: Callable[[Sequence[float]], float]
    aliases: Mapping[str, str] = field(default_factory=dict)  # the job's versions, by `champion` and `challenger`

    @property
    def model(self) -> str:
        return self.tags.get("model", self.job)

    @property
    def title(self) -> str:
        return f"{self.model} ({self.alias_of(self.model) or 'not the champion'})"

    def alias_of(self, model: str) -> str:
        return next((alias for alias, holder in self.aliases.items() if holder == model), "")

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
        differences = {(new, old): f1[new] - f1[old] for new, old in GAINS if new in f1 and old in f1}
        return {
            pair: Gain(float(observed), interval(resampled) if len(rows) > 1 else None)
            for pair, (observed, *resampled) in differences.items()
        }

    @property
    def curve(self) -> dict[int, float]:
        """The mean of the seeds'."""
        counts = sorted({count for seed in self.seeds for count in seed.curve})
        return {count: fmean(seed.curve[count] for seed in self.seeds if count in seed.curve) for count in counts}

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

    @property
    def searches(self) -> dict[str, list[TrialGain]]:
        """The trials of all seeds, for each search that varied anything."""
        both = {
            "base": [trial for seed in self.seeds for trial in seed.base_trials],
            "calibration": [trial for seed in self.seeds for trial in seed.trials],
        }
        return {name: trials for name, trials in both.items() if importances(trials)}

    @property
    def beams(self) -> int:
        """The narrowest, since each seed's search may have chosen its own."""
        scores = (seed.analysis.scores[self.arms[0]] for seed in self.seeds)
        return min(sum(name.startswith("oracle_f1_at_") for name in each) for each in scores)
