"""The paper's analyses of what lies in the beam, and of what calibration changes there.

They compare whole readings of a sentence, by falling probability, so an arm's decoder plays no part.
"""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from statistics import fmean
from typing import Any

from rerankner.corpus.document import Document, Mention, Reading, Span
from rerankner.scoring.entities import Counts, count

_GROUPS = 10


@dataclass(frozen=True)
class Beam:
    document: int
    sentence: Span
    gold: frozenset[Mention]
    readings: Sequence[Reading]

    @cached_property
    def counts(self) -> list[Counts]:
        return [count(self.gold, set(reading.mentions)) for reading in self.readings]

    @cached_property
    def f1(self) -> list[float]:
        """Nothing, where there is nothing to find, is right."""
        return [each.f1 if each.fp or each.fn else 1.0 for each in self.counts]


def beams_of(gold: Sequence[Document], predicted: Sequence[Document]) -> list[Beam]:
    beams = []
    for number, (wanted, given) in enumerate(zip(gold, predicted, strict=True)):
        mentions = sorted(wanted.mentions or ())
        starts = [mention.spans[0][0] for mention in mentions]
        for (start, end), readings in groupby(given.readings or (), key=lambda reading: reading.sentence):
            near = mentions[bisect_left(starts, start) : bisect_left(starts, end)]
            beams.append(Beam(number, (start, end), frozenset(near), list(readings)))
    return beams


def beam_scores(beams: Sequence[Beam], width: int) -> dict[str, float]:
    """Oracle F1 and the share of sentences whose gold is among the top k, and Kendall's τ of likelihood and F1."""
    from scipy.stats import kendalltau  # most of a second

    scores = {}
    for k in range(1, width + 1):
        best = (max(beam.counts[:k], key=lambda counts: (counts.f1, -counts.fp)) for beam in beams)
        scores[f"oracle_f1_at_{k}"] = sum(best, Counts()).f1
        scores[f"hit_at_{k}"] = fmean(1.0 in beam.f1[:k] for beam in beams)
    if varied := [beam.f1 for beam in beams if len(set(beam.f1)) > 1]:
        scores["rank_correlation"] = fmean(kendalltau(range(0, -len(f1), -1), f1).statistic for f1 in varied)
    return scores


def by_likelihood(arms: Mapping[str, Sequence[Beam]], before: Sequence[Beam]) -> dict[str, list[float | None]]:
    """The top reading's F1 in each tenth of the sentences, from those that `before` is least sure of.

    A tenth with no mention, gold or predicted, has none.
    """
    order = sorted(range(len(before)), key=lambda index: before[index].readings[0].probability)
    groups = [order[len(order) * n // _GROUPS : len(order) * (n + 1) // _GROUPS] for n in range(_GROUPS)]
    totals = {
        arm: [sum((beams[i].counts[0] for i in group), Counts()) for group in groups] for arm, beams in arms.items()
    }
    return {arm: [None if total == Counts() else total.f1 for total in each] for arm, each in totals.items()}


def changes(before: Sequence[Beam], after: Sequence[Beam]) -> dict[str, list[tuple[Beam, Beam]]]:
    """The sentences whose top reading became right, and those where it stopped being."""
    pairs = list(zip(before, after, strict=True))
    return {
        "corrected": [(old, new) for old, new in pairs if old.f1[0] < 1 == new.f1[0]],
        "broken": [(old, new) for old, new in pairs if new.f1[0] < 1 == old.f1[0]],
    }


def without_text(arms: Mapping[str, Beam]) -> dict[str, Any]:
    """Some arms' beams for one sentence, as JSON. Offsets count from the sentence's start."""
    before = next(iter(arms.values()))
    start = before.sentence[0]

    def located(mentions: Iterable[Mention]) -> list[dict[str, Any]]:
        return [{"label": m.label, "spans": [[a - start, b - start] for a, b in m.spans]} for m in sorted(mentions)]

    def candidates(beam: Beam) -> list[dict[str, Any]]:
        pairs = zip(beam.readings, beam.f1, strict=True)
        return [{"probability": r.probability, "f1": f1, "mentions": located(r.mentions)} for r, f1 in pairs]

    place = {"document": before.document, "sentence": list(before.sentence)}
    return place | {"gold": located(before.gold)} | {arm: candidates(beam) for arm, beam in arms.items()}
