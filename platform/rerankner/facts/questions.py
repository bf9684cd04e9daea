"""What every kind of fact has in common: questions with rival answers, and a rule that picks one or none."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from rerankner.config.traits import Output
from rerankner.corpus.document import Document
from rerankner.facts.evidence import Evidence
from rerankner.scoring.confidence import Floats, chances_among, is_confidence

NO_ANSWER = -1

_DIGITS = 6


class Question(NamedTuple):
    about: Any
    answers: Sequence[Any]  # at least one
    features: Sequence[Sequence[float]] | Floats  # [answer, feature]


class Decision(NamedTuple):
    about: Any
    answer: Any  # the likeliest
    confidence: float
    is_sure: bool  # enough to give it


@dataclass(frozen=True)
class Rule:
    """A combiner and its threshold."""

    weights: Mapping[str, float]  # by feature
    threshold: float

    def decisions(self, questions: Sequence[Question], features: Sequence[str]) -> Iterator[Decision]:
        if not questions:
            return
        rows, starts = stacked(questions)
        chances = chances_among(rows @ [self.weights.get(name, 0) for name in features], starts).round(_DIGITS).tolist()
        for question, start in zip(questions, starts.tolist(), strict=True):
            best = max(own := chances[start : start + len(question.answers)])
            yield Decision(question.about, question.answers[own.index(best)], best, best >= self.threshold)


class Finder(Protocol):
    """Of one kind of fact."""

    name: ClassVar[str]
    output: ClassVar[Output]
    prior: ClassVar[Rule]  # which it keeps where dev says little. It names every feature, in their order

    def questions(self, document: Document, evidence: Evidence) -> list[Question]: ...

    def answered(self, document: Document, decisions: Sequence[Decision]) -> Document: ...

    def right_answers(self, gold: Document, questions: Sequence[Question]) -> list[int | None]:
        """The place of each question's, or `NO_ANSWER`. None where the gold does not say."""

    def wanted(self, gold: Document) -> int | None:
        """How many such facts the gold has. None if the threshold is not to be chosen by F1."""


def stacked(questions: Sequence[Question]) -> tuple[Floats, NDArray[np.intp]]:
    """All their features, and each question's first row."""
    sizes = np.array([len(question.answers) for question in questions], np.intp)
    return np.concatenate([question.features for question in questions], dtype=float), sizes.cumsum() - sizes


def chance(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2


def log_chance(confidence: float | None) -> float:
    """Nothing is lost by what is given, and has no confidence."""
    return math.log(max(confidence, 0.01)) if is_confidence(confidence) else 0
