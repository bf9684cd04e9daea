"""All that `rerankner score` says about entities: scores by label and kind, intervals, and kinds of error."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence, Set
from typing import Any

import numpy as np

from rerankner.corpus.document import Document, Mention, discontinuous, overlapping
from rerankner.scoring.confidence import confidence_scores, judge
from rerankner.scoring.entities import Counts, count
from rerankner.scoring.mistakes import ERRORS, mistakes
from rerankner.scoring.significance import resampled_totals

_VIEWS: dict[str, Callable[[Set[Mention]], Set[Hashable]]] = {
    "overlapping": overlapping,
    "discontinuous": discontinuous,
    "boundaries": lambda mentions: {mention.spans for mention in mentions},
}


def entity_report(gold: Sequence[Document], predicted: Sequence[Document], resamples: int, seed: int) -> dict[str, Any]:
    pairs = [(set(g.mentions or ()), set(p.mentions or ())) for g, p in zip(gold, predicted, strict=True)]
    by_document = [count(g, p) for g, p in pairs]
    by_label: dict[str, Counts] = defaultdict(Counts)
    errors: Counter[str] = Counter()
    for g, p in pairs:
        errors += classify_errors(g, p)
        for mention in g | p:
            by_label[mention.label] += count(g & {mention}, p & {mention})
    return {
        **_fields(sum(by_document, Counts())),
        "intervals": bootstrap(by_document, resamples, seed),
        "labels": {label: _fields(by_label[label]) for label in sorted(by_label)},
        **{name: _fields(sum((count(view(g), view(p)) for g, p in pairs), Counts())) for name, view in _VIEWS.items()},
        "errors": {kind: errors[kind] for kind in ERRORS},
        "confidence": confidence_scores(judge(gold, predicted)) or None,
        "documents": len(pairs),
        "signature": f"strict|micro|bootstrap:{resamples}|unit:document|seed:{seed}",
    }


def bootstrap(by_document: Sequence[Counts], resamples: int, seed: int) -> dict[str, list[float]] | None:
    """95% percentile intervals from resampling documents. One document alone can show no spread."""
    if not resamples or len(by_document) < 2:
        return None
    totals = [Counts(*row) for row in resampled_totals([(c.tp, c.fp, c.fn) for c in by_document], resamples, seed)]
    return {
        name: np.percentile([getattr(total, name) for total in totals], [2.5, 97.5]).tolist()
        for name in ("precision", "recall", "f1")
    }


def classify_errors(gold: Set[Mention], predicted: Set[Mention]) -> Counter[str]:
    return Counter(mistake.kind for mistake in mistakes(gold, predicted))


def _fields(counts: Counts) -> dict[str, float]:
    return {name: getattr(counts, name) for name in ("precision", "recall", "f1", "tp", "fp", "fn")}
