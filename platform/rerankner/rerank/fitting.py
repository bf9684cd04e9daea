"""Fits a model's policy on dev, and judges it there on documents that its combiner was not fitted on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, cycle
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from rerankner.corpus.document import Document, Mention
from rerankner.rerank.policy import Policy
from rerankner.scoring.confidence import THRESHOLDS, Floats, best_f1, fit_logistic, sigmoid
from rerankner.scoring.recall import Recalls
from rerankner.tasks.task import Search, Task

CERTAINTIES = (0.5, 1.0, 2.0, 4.0)  # of the scorer, at which a policy may leave the beam out

_FOLDS = 5
_TOLERANCE = 0.002  # the F1 that leaving it out may cost
_PRECISION, _LABEL_PRECISION = 1.0, 4.0  # of the prior
_GAP_WEIGHT = 0.1  # what a point of F1 on mentions with gaps is worth, in points of F1 on all


@dataclass(frozen=True)
class FittedPolicy:
    policy: Policy
    by_fold: list[Policy]  # a stand-in for each fold of dev, fitted on the other folds
    task: Task
    dev: Sequence[Document]
    searches: Sequence[Search]  # one for each document, which remembers it

    @cached_property
    def answers(self) -> list[Document]:
        """On dev, out of fold."""
        return self._out_of_fold(self.by_fold)

    @cached_property
    def scores(self) -> dict[str, float]:
        return self.task.scores(self.dev, self.answers)

    def recalls(self) -> Recalls:
        offered = self._out_of_fold([policy.keeping(0) for policy in self.by_fold])
        with_rivals = self._out_of_fold([policy.keeping_rivals() for policy in self.by_fold])
        return Recalls.shown_by(self.dev, offered, with_rivals, self.task.singletons)

    def best_readings(self) -> list[Self]:
        """The same combiners, with the paper's two ways to answer."""
        return [self.changed(threshold=None, gap_threshold=None, length_power=power) for power in (0, 1)]

    def changed(self, **changes: Any) -> Self:
        policy, *by_fold = (replace(each, **changes) for each in (self.policy, *self.by_fold))
        return replace(self, policy=policy, by_fold=by_fold)

    def _out_of_fold(self, by_fold: Sequence[Policy]) -> list[Document]:
        cases = zip(self.dev, self.searches, cycle(by_fold))
        return [each for document, search, policy in cases for each in self.task.predict([document], search, policy)]


def fit_policy(task: Task, dev: Sequence[Document], searches: Sequence[Search], like: Policy) -> FittedPolicy:
    """It keeps that policy's features, its overlaps, and whether it has a threshold."""
    combiner, gold = like.combiner.unfitted(len(task.labels)), [set(document.mentions or ()) for document in dev]
    prior, rows = np.array(combiner.weights, float), []
    blocks = [np.zeros((0, len(prior)))]
    for number, (document, search) in enumerate(zip(dev, searches, strict=True)):
        for passage in task.passages(document, search):
            for sentence, found in zip(passage, combiner.candidates(passage), strict=True):
                blocks.append(found.features[np.array(found.eligible, bool)])
                mentions = map(sentence.mention, compress(found.entities, found.eligible))
                rows += [(number % _FOLDS, each in gold[number], len(each.spans) > 1) for each in mentions]
    features, (folds, right, gapped) = np.concatenate(blocks), np.array(rows, int).reshape(-1, 3).T
    precision = np.where(np.arange(len(prior)) < len(combiner.features._fields), _PRECISION, _LABEL_PRECISION)

    others = [folds != fold for fold in range(_FOLDS + 1)]  # the last leaves nothing out
    with threadpool_limits(1, "blas"):  # on a busy machine, more threads would spend seconds waiting for each other
        weights = np.round([fit_logistic(features[rest], right[rest] > 0, prior, precision) for rest in others], 4)
    held_out = sigmoid((features * weights[folds]).sum(1))
    threshold, gap_threshold = _thresholds(held_out, right > 0, gapped > 0, [m for each in gold for m in each])
    *by_fold, policy = (
        Policy(replace(combiner, weights=tuple(each)), threshold, gap_threshold, like.overlaps)
        for each in weights.tolist()
    )
    fitted = FittedPolicy(policy, by_fold, task, dev, searches)
    return fitted if like.threshold is not None else max(fitted.best_readings(), key=lambda each: each.scores["f1"])


def fit_fastest_policy(task: Task, dev: Sequence[Document], searches: Sequence[Search], like: Policy) -> FittedPolicy:
    """The one that searches least, of those about as good as searching everywhere, on mentions with gaps too."""
    everywhere = fit_policy(task, dev, searches, like.trusting(math.inf))
    least = {name: f1 - _TOLERANCE for name, f1 in everywhere.scores.items() if name in ("f1", "discontinuous_f1")}
    for certainty in CERTAINTIES:
        fitted = fit_policy(task, dev, searches, like.trusting(certainty))
        if all(fitted.scores[name] >= f1 for name, f1 in least.items()):
            return fitted
    return everywhere


def _thresholds(
    confidences: Floats, right: NDArray[np.bool_], gapped: NDArray[np.bool_], gold: Sequence[Mention]
) -> tuple[float, float | None]:
    """For calibrated confidences, F1 is highest at a threshold of half of that F1. That is steadier than a search.

    Mentions with gaps are rarely as sure as others, and would all be lost. The same rule, applied to a sum of F1 on all
    and F1 on those, gives them a lower one.
    """
    f1, with_gaps = best_f1(confidences, right, len(gold)), sum(len(mention.spans) > 1 for mention in gold)
    threshold = round(max(f1 / 2, THRESHOLDS[0].item()), 2)
    if not with_gaps:
        return threshold, None
    weight = _GAP_WEIGHT * len(gold) / with_gaps
    mixed = (f1 + weight * best_f1(confidences[gapped], right[gapped], with_gaps)) / (1 + weight)
    return threshold, round(min(threshold, max(mixed / 2, THRESHOLDS[0].item())), 2)
