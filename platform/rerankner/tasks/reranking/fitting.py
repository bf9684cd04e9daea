"""Fits the combiner on dev, and judges it there on documents that it was not fitted on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rerankner.corpus.document import Document, Mention
from rerankner.scoring.logistic import Floats, fit_logistic, sigmoid
from rerankner.tasks.answering import Search
from rerankner.tasks.decoding import Decoder
from rerankner.tasks.reranking.features import Features
from rerankner.tasks.reranking.reranker import Reranker
from rerankner.tasks.task import Task

_FOLDS = 5
_PRECISION, _LABEL_PRECISION = 1.0, 4.0  # of the prior
_GAP_WEIGHT = 0.1  # what a point of F1 on mentions with gaps is worth, in points of F1 on all
_THRESHOLDS = np.linspace(0.02, 0.5, 25)


def fit_reranker(task: Task, dev: Sequence[Document], search: Search, rules: Reranker) -> tuple[Decoder, list[Decoder]]:
    """The decoder, and one for each fold of dev, fitted on the other folds. All keep the overlaps and lexicon given."""
    labels, gold = len(task.labels), [set(document.mentions or ()) for document in dev]
    found = [(n, *each) for n, document in enumerate(dev) for each in task.candidates(document, search, rules.lexicon)]
    eligible = np.array([counts for _, each, _ in found for counts in each.eligible], bool)
    features = np.concatenate([each.features for _, each, _ in found])[eligible]
    rows = [(n % _FOLDS, m in gold[n], len(m.spans) > 1) for n, _, mentions in found for m in mentions]
    folds, right, gapped = np.array(rows, int).reshape(-1, 3)[eligible].T
    prior = np.array([*Features(), *[0] * labels])
    precision = np.array([_PRECISION] * len(Features._fields) + [_LABEL_PRECISION] * labels)

    # The last leaves nothing out.
    weights = np.array(
        [
            fit_logistic(features[folds != fold], right[folds != fold] > 0, prior, precision)
            for fold in range(_FOLDS + 1)
        ]
    ).round(4)
    held_out = sigmoid((features * weights[folds]).sum(1))
    threshold, gap_threshold = _thresholds(held_out, right > 0, gapped > 0, [m for each in gold for m in each])
    *by_fold, decoder = (
        Decoder(threshold=threshold, reranker=replace(rules, weights=tuple(each), gap_threshold=gap_threshold))
        for each in weights.tolist()
    )
    return decoder, by_fold


def out_of_fold(task: Task, dev: Sequence[Document], search: Search, by_fold: Sequence[Decoder]) -> list[Document]:
    """Each document as its own fold's decoder answers it."""
    answers = [task.predict(dev[fold :: len(by_fold)], search, decoder) for fold, decoder in enumerate(by_fold)]
    return [next(answers[number % len(by_fold)]) for number in range(len(dev))]


def _thresholds(
    confidences: Floats, right: NDArray[np.bool_], gapped: NDArray[np.bool_], gold: Sequence[Mention]
) -> tuple[float, float | None]:
    """For calibrated confidences, F1 is highest at a threshold of half of that F1. That is steadier than a search.

    Mentions with gaps are rarely as sure as others, and would all be lost. The same rule, applied to a sum of F1 on all
    and F1 on those, gives them a lower one.
    """

    def best_f1(rows: NDArray[np.bool_], wanted: int) -> float:
        kept = confidences[rows] >= _THRESHOLDS[:, None]
        return float((2 * (kept & right[rows]).sum(1) / np.maximum(kept.sum(1) + wanted, 1)).max())

    f1, with_gaps = best_f1(np.ones_like(gapped), len(gold)), sum(len(mention.spans) > 1 for mention in gold)
    threshold = round(max(f1 / 2, _THRESHOLDS[0].item()), 2)
    if not with_gaps:
        return threshold, None
    weight = _GAP_WEIGHT * len(gold) / with_gaps
    mixed = (f1 + weight * best_f1(gapped, with_gaps)) / (1 + weight)
    return threshold, round(min(threshold, max(mixed / 2, _THRESHOLDS[0].item())), 2)
