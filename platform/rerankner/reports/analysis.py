"""What the evaluate stage leaves for reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

ANALYSIS, SENTENCES = "analysis.json", "sentences.json"  # only the second holds text, and it stays out of MLflow


@dataclass(frozen=True, kw_only=True)
class Analysis:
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
