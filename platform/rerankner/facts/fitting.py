"""Fits the finders' rules on dev, and answers there by rules that were fitted on other documents."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from rerankner.corpus.document import Document
from rerankner.facts.evidence import Evidence
from rerankner.facts.policy import by_rule
from rerankner.facts.questions import Finder, Question, Rule, stacked
from rerankner.scoring.confidence import THRESHOLDS, best_f1, chances_among, fit_logistic

_FOLDS = 5
_PRECISION = 1.0  # of the prior


def fit_rules(
    finders: Sequence[Sequence[Finder]],
    gold: Sequence[Document],
    documents: Sequence[Document],
    evidence: Sequence[Evidence],
) -> tuple[dict[str, Rule], list[Document]]:
    """From the gold's texts with the mentions that the facts are to be about. Also returns those, with the facts.

    Each document has its own finders, since a linker must not know the names in it.
    """
    rules, answers = {}, [*documents]
    for own in zip(*finders, strict=True):
        questions = [finder.questions(answers[n], evidence[n]) for n, finder in enumerate(own)]
        *by_fold, rules[own[0].name] = _fitted(own[0], gold, questions)
        answers = [by_rule(own[n], by_fold[n % _FOLDS], each, questions[n]) for n, each in enumerate(answers)]
    return rules, answers


def with_gold_concepts(document: Document, gold: Document) -> Document:
    """In place of a linker, which training does without, so that it needs no index."""
    concepts = {mention: mention.concepts for mention in gold.mentions or ()}
    return replace(document, mentions=tuple(replace(m, concepts=concepts.get(m)) for m in document.mentions or ()))


def _fitted(finder: Finder, gold: Sequence[Document], questions: Sequence[Sequence[Question]]) -> list[Rule]:
    """One for each fold, which leaves it out, and then one that leaves nothing out."""
    judged = [
        (number % _FOLDS, question, place)
        for number, (document, own) in enumerate(zip(gold, questions, strict=True))
        for question, place in zip(own, finder.right_answers(document, own), strict=True)
        if place is not None
    ]
    if not judged:
        return [finder.prior] * (_FOLDS + 1)
    features, starts = stacked([question for _, question, _ in judged])
    folds = np.array([fold for fold, question, _ in judged for _ in question.answers])
    right = np.array([at == place for _, question, place in judged for at in range(len(question.answers))])
    opens, prior = np.isin(np.arange(len(right)), starts), np.array([*finder.prior.weights.values()], float)
    precision, others = np.full(len(prior), _PRECISION), [folds != fold for fold in range(_FOLDS + 1)]
    with threadpool_limits(1, "blas"):
        fits = [fit_logistic(features[r], right[r], prior, precision, opens[r].nonzero()[0]) for r in others]
    weights, threshold = np.round(fits, 4), finder.prior.threshold
    if wanted := sum(finder.wanted(document) or 0 for document in gold):
        f1 = best_f1(chances_among((features * weights[folds]).sum(1), starts), right, wanted)
        threshold = round(max(f1 / 2, THRESHOLDS[0].item()), 2)
    return [Rule(dict(zip(finder.prior.weights, each, strict=True)), threshold) for each in weights.tolist()]
