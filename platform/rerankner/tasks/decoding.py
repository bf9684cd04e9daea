"""From a sentence's beam to an answer: how sure each mention is, and which are kept."""

import math
from collections.abc import Callable, Hashable, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar, get_args

from rerankner._errors import InputError
from rerankner.model.grammar import Example, first_pointer
from rerankner.model.search import Hypothesis, Reach, ScoredBeam
from rerankner.scoring.confidence import Calibrator
from rerankner.scoring.recall import Recalls
from rerankner.tasks.reranking.features import Sentence
from rerankner.tasks.reranking.reranker import Overlap, Reranker

_Item = TypeVar("_Item", bound=Hashable)

_DIGITS = 6
_REACH = math.log(300)  # a reading this much less likely than the best has no say in mass or in consensus
_LOST_CAUSE = _REACH + 1  # prefixes meet the same doubts further on, so one this far behind seldom comes within reach
_LEAST_OUTSIDE = 1e-4  # under this, what float32 leaves of 1 - p is mostly rounding


@dataclass(frozen=True)
class Decoder:
    """With no threshold, the answer is the best reading. With one, it is the reranker's or the beam's consensus."""

    length_power: int = 0  # 0 ranks readings by summed log-probability, and 1 by the mean a symbol
    threshold: float | None = None
    calibrator: Calibrator = Calibrator()  # noqa: RUF009 (it is frozen)
    reranker: Reranker | None = None  # it takes the calibrator's place
    nbest: int | None = None  # how many readings to report beside the answer
    recalls: Recalls | None = field(default=None, hash=False)

    @property
    def name(self) -> str:
        if self.reranker:
            return "rerank"
        return ("sum", "mean")[self.length_power] if self.threshold is None else f"consensus {self.threshold:g}"

    def keeping(self, threshold: float) -> Self:
        """With one threshold for all mentions, in place of what was chosen on dev."""
        return replace(self, threshold=threshold, reranker=self.reranker and replace(self.reranker, gap_threshold=None))

    def recalling(self, recall: float) -> Self:
        if self.recalls is None:
            raise InputError(
                "This model cannot promise a recall: the release that made it did not measure one out of fold. "
                "Run its job again."
            )
        threshold, needs_rivals = self.recalls.threshold(recall)
        return (self.with_rivals() if needs_rivals else self).keeping(threshold)

    def with_rivals(self) -> Self:
        """A reranker then keeps mentions that overlap in ways that its training data never does."""
        return replace(self, reranker=self.reranker and replace(self.reranker, overlaps=get_args(Overlap)))

    def offering_all(self) -> Self:
        """Every mention that has a confidence."""
        return self.with_rivals().keeping(0)

    @property
    def reach(self) -> Reach:
        if self.nbest or (self.threshold is None and self.length_power):
            return Reach()
        return Reach(_REACH, _LOST_CAUSE if self.reranker else math.inf)

    def confidences(self, beam: Sequence[Hypothesis], readings: Sequence[Set[_Item]]) -> dict[_Item, float]:
        """`readings` holds each hypothesis's items."""
        return {item: round(self.calibrator(mass), _DIGITS) for item, mass in masses(beam, readings).items()}

    def best(self, beam: Sequence[Hypothesis]) -> int:
        """The place of the best reading. A threshold goes with summed log-probabilities, as confidence does."""
        power = self.length_power if self.threshold is None else 0
        return max(range(len(beam)), key=lambda index: beam[index].score(power))

    def answer(
        self,
        beam: Sequence[Hypothesis],
        readings: Sequence[Set[_Item]],
        confidences: dict[_Item, float],
        overlap: Callable[[_Item, _Item], bool],
    ) -> Set[_Item]:
        if self.threshold is None:
            return readings[self.best(beam)]
        readings = readings[: _within_reach(beam)]
        kept: set[_Item] = set()
        for item in sorted(set().union(*readings), key=lambda item: (-confidences[item], item)):
            if confidences[item] < self.threshold:
                break
            # Overlapping items that share no reading are rivals. So a model of flat mentions stays flat.
            strangers = kept.difference(*(reading for reading in readings if item in reading))
            if not any(overlap(item, other) for other in strangers):
                kept.add(item)
        return kept


def masses(beam: Sequence[Hypothesis], readings: Sequence[Set[_Item]]) -> dict[_Item, float]:
    """Each item's share of the beam's probability.

    The beam is only the head of a distribution, so it gets one more reading with the item and one without, each as
    likely as the next could be. An item that all readings share is then surer when the beam has little left to miss.
    """
    weights = _weights(beam)
    total = sum(weights)
    outside = max(math.exp(min(-beam[0].log_prob, 50)) - total, _LEAST_OUTSIDE)
    doubt = min(weights[-1], outside)
    found = {item: doubt for reading in readings for item in reading}
    for weight, reading in zip(weights, readings, strict=False):
        for item in reading:
            found[item] += weight
    return {item: weight / (total + 2 * doubt) for item, weight in found.items()}


def weighed(example: Example, beam: Sequence[Hypothesis], labels: int, own: range) -> Sentence:
    """All that a search has found out about the mentions that start at these words."""
    assert isinstance(beam, ScoredBeam)
    shift = first_pointer(labels)
    readings = [example.grammar.entities(each.symbols) for each in beam[: _within_reach(beam)]]
    evidence = {entity: said for entity, said in beam.evidence.items() if entity.pointers[0] - shift in own}
    return Sentence(example.words, own, evidence, masses(beam, readings))


def _within_reach(beam: Sequence[Hypothesis]) -> int:
    """How many of its readings have a say."""
    return len(_weights(beam))


def _weights(beam: Sequence[Hypothesis]) -> list[float]:
    """The probabilities of the readings within reach, against the best's."""
    return [math.exp(-gap) for hypothesis in beam if (gap := beam[0].log_prob - hypothesis.log_prob) < _REACH]
