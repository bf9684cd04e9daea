"""Fits the combiner on dev, and judges it there on sentences that it was not fitted on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rerankner.corpus.document import Document, Mention
from rerankner.model.grammar import Example
from rerankner.model.mentions.entities import to_entities
from rerankner.model.search import ScoredBeam
from rerankner.scoring.logistic import Floats, fit_logistic
from rerankner.tasks.decoding import Decoder
from rerankner.tasks.ner.decoding import candidates_in, mention_of
from rerankner.tasks.ner.task import NerTask
from rerankner.tasks.reranking.features import Features
from rerankner.tasks.reranking.reranker import Reranker, overlaps_in
from rerankner.tasks.task import Search

_FOLDS = 5
_PRECISION, _LABEL_PRECISION = 1.0, 4.0  # of the prior
_GAP_WEIGHT = 0.1  # what a point of F1 on mentions with gaps is worth, in points of F1 on all
_THRESHOLDS = np.linspace(0.02, 0.5, 25)


def fit_reranker(
    task: NerTask, train: Sequence[Example], dev: Sequence[Document], search: Search
) -> tuple[Decoder, list[Document]]:
    """The decoder, and answers on dev in which each sentence has been judged by a combiner that did not see it."""
    labels, gold = len(task.labels), [set(document.mentions or ()) for document in dev]
    places = [(number, window) for number, document in enumerate(dev) for window in task.windows(document)]
    beams = search([task.example(dev[number], window) for number, window in places])
    found = [candidates_in(w, b, labels) for (_, w), b in zip(places, beams, strict=True) if isinstance(b, ScoredBeam)]
    mentions = [
        {entity: mention_of(dev[number].text, window, task.labels, entity) for entity in each.entities}
        for (number, window), each in zip(places, found, strict=True)
    ]
    right = np.array([m in gold[n] for (n, _), each in zip(places, mentions, strict=True) for m in each.values()], bool)
    features = np.concatenate([each.features for each in found])
    eligible = np.array([counts for each in found for counts in each.eligible], bool)
    folds = np.repeat(np.arange(len(found)) % _FOLDS, [len(each.entities) for each in found])
    overlaps = overlaps_in(to_entities(example.target, labels) for example in train)

    def fitted(rows: NDArray[np.bool_]) -> Reranker:
        prior = np.array([*Features(), *[0] * labels])
        precision = np.array([_PRECISION] * len(Features._fields) + [_LABEL_PRECISION] * labels)
        return Reranker(tuple(fit_logistic(features[rows], right[rows], prior, precision).round(4).tolist()), overlaps)

    others = [fitted(eligible & (folds != fold)) for fold in range(_FOLDS)]
    held_out = [others[index % _FOLDS].confidences(each) for index, each in enumerate(found)]
    confidences = np.concatenate(held_out) * eligible
    gapped = np.array([entity.has_gaps for each in found for entity in each.entities], bool)
    threshold, gap_threshold = _thresholds(confidences, right, gapped, [m for each in gold for m in each])
    reranker = replace(fitted(eligible), gap_threshold=gap_threshold)

    answers: list[list[Mention]] = [[] for _ in dev]
    for (number, _), each, own, as_mention in zip(places, found, held_out, mentions, strict=True):
        sure = dict(zip(each.entities, own, strict=True))
        answers[number] += [replace(as_mention[e], confidence=sure[e]) for e in reranker.answer(each, own, threshold)]
    predicted = [replace(document, mentions=tuple(sorted(own))) for document, own in zip(dev, answers, strict=True)]
    return Decoder(threshold=threshold, reranker=reranker), predicted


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
