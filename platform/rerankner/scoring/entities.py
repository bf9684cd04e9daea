"""Strict entity scores: a mention is right when its label and all its spans are."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence, Set
from dataclasses import asdict, dataclass
from typing import Any

from rerankner.corpus.document import Document, Mention, discontinuous, overlapping
from rerankner.scoring.confidence import confidence_scores, judge
from rerankner.scoring.mistakes import ERRORS, mistakes
from rerankner.scoring.significance import interval, resampled_totals

_Pairs = Sequence[tuple[Set[Mention], Set[Mention]]]
_View = Callable[[Set[Mention]], Set[Hashable]]

_VIEWS: dict[str, _View] = {
    "overlapping": overlapping,
    "discontinuous": discontinuous,
    "boundaries": lambda mentions: {mention.spans for mention in mentions},
}


@dataclass(frozen=True, slots=True)
class Counts:
    tp: int = 0
    fp: int = 0
    fn: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.tp + other.tp, self.fp + other.fp, self.fn + other.fn)

    @property
    def precision(self) -> float:
        return self.tp / (self.tp + self.fp) if self.tp else 0.0

    @property
    def recall(self) -> float:
        return self.tp / (self.tp + self.fn) if self.tp else 0.0

    @property
    def f1(self) -> float:
        # One division of integers, so that equal ratios give equal floats and ties can be found with ==.
        return 2 * self.tp / (2 * self.tp + self.fp + self.fn) if self.tp else 0.0

    def scores(self) -> dict[str, float]:
        return {"precision": self.precision, "recall": self.recall, "f1": self.f1}

    def report(self) -> dict[str, float]:
        return self.scores() | asdict(self)


def count(gold: Set[Hashable], predicted: Set[Hashable]) -> Counts:
    return Counts(len(gold & predicted), len(predicted - gold), len(gold - predicted))


def entity_scores(gold: Sequence[Document], predicted: Iterable[Document]) -> dict[str, float]:
    """Micro scores, and F1 over the overlapping and the discontinuous mentions where the gold has any."""
    pairs = _paired(gold, predicted)
    scores = _total(pairs).scores()
    for name in ("overlapping", "discontinuous"):
        counts = _total(pairs, _VIEWS[name])
        if counts.tp + counts.fn:
            scores[f"{name}_f1"] = counts.f1
    return scores


def entity_report(gold: Sequence[Document], predicted: Sequence[Document], resamples: int, seed: int) -> dict[str, Any]:
    """All that `rerankner score` says: scores by label and kind, intervals, and kinds of error."""
    pairs = _paired(gold, predicted)
    errors = Counter(mistake.kind for g, p in pairs for mistake in mistakes(g, p))
    by_label: dict[str, Counts] = defaultdict(Counts)
    for g, p in pairs:
        for mention in g | p:
            by_label[mention.label] += count(g & {mention}, p & {mention})
    return {
        **_total(pairs).report(),
        "intervals": bootstrap([count(g, p) for g, p in pairs], resamples, seed),
        "labels": {label: by_label[label].report() for label in sorted(by_label)},
        **{name: _total(pairs, view).report() for name, view in _VIEWS.items()},
        "errors": {kind: errors[kind] for kind in ERRORS},
        "confidence": confidence_scores(judge(gold, predicted)) or None,
        "documents": len(pairs),
        "signature": f"strict|micro|bootstrap:{resamples}|unit:document|seed:{seed}",
    }


def bootstrap(by_document: Sequence[Counts], resamples: int, seed: int) -> dict[str, list[float]] | None:
    """95% percentile intervals from resampling documents. One document alone can show no spread."""
    if not resamples or len(by_document) < 2:
        return None
    totals = resampled_totals([(c.tp, c.fp, c.fn) for c in by_document], resamples, seed)
    scores = [Counts(*total).scores() for total in totals]
    return {name: [*interval(each[name] for each in scores)] for name in scores[0]}


def _paired(gold: Sequence[Document], predicted: Iterable[Document]) -> _Pairs:
    return [(set(g.mentions or ()), set(p.mentions or ())) for g, p in zip(gold, predicted, strict=True)]


def _total(pairs: _Pairs, view: _View = frozenset) -> Counts:
    return sum((count(view(g), view(p)) for g, p in pairs), Counts())
