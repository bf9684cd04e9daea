"""What `rerankner.run` and `rerankner.retrain` return. Their commands print the same fields with `--json`."""

from dataclasses import dataclass, field
from typing import Any

Scores = dict[str, dict[str, Any] | None]  # by arm. With `calibrate.trials: 0`, only the base has any


@dataclass(frozen=True, kw_only=True)
class JobResult:
    """One job at one seed. A dry run has no model and no scores."""

    name: str
    seed: int
    run_id: str | None = None  # the parent run in MLflow
    model: str | None = None  # name/version
    alias: str | None = None  # champion or challenger, for the job's best seed
    selected: str | None = None  # base, control, calibrated or student
    decoders: dict[str, str | None] | None = None  # by arm: rerank, sum, mean, or consensus and its threshold
    stages: dict[str, str]  # ran, cached or skipped; pending in a dry run
    changed: dict[str, list[str]] = field(default_factory=dict)  # the inputs that make a stage run again
    sentences: dict[str, int] = field(default_factory=dict)  # by split
    estimate: dict[str, float] | None = None  # in a dry run: the `minutes` and `gigabytes` of what is pending
    search: dict[str, Any] | None = None  # the `best` settings, and the `trials`, if the base was searched for
    dev: Scores | None = None  # by arm, then precision, recall and f1, as fractions, and any facts as in `score`
    dev_f1_interval: tuple[float, float] | None = None  # of the selected arm, at 95%
    dev_too_small: str | None = None  # says so, if it is too small to choose by
    folds: int | None = None  # how many the dev scores come from, if it was cross-validated
    learning_curve: list[dict[str, float]] | None = None  # then the base's dev `f1`, by its training `documents`
    no_score: str | None = None  # says so, if there is neither dev nor test
    test: Scores | None = None
    comparable: bool | None = None  # with published results, for a corpus from the catalogue


def trained_arms(scores: Scores | None) -> dict[str, dict[str, Any]]:
    return {arm: own for arm, own in (scores or {}).items() if own}


@dataclass(frozen=True, kw_only=True)
class RunResult:
    jobs: list[JobResult]
    skipped: dict[str, str]  # the jobs whose corpus is missing, each with how to obtain it


@dataclass(frozen=True, kw_only=True)
class RetrainResult:
    decision: str  # unchanged, promoted, rejected or busy
    reason: str
    champion: str | None  # name/version, after the decision
