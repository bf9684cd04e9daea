"""From a sentence's beam to an answer: how sure each mention is, and which are kept."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence, Set
from dataclasses import dataclass
from typing import TypeVar

from rerankner.model.search import Hypothesis
from rerankner.scoring.confidence import Calibrator

_Item = TypeVar("_Item", bound=Hashable)

DIGITS = 6
_LEAST_OUTSIDE = 1e-4  # under this, what float32 leaves of 1 - p is mostly rounding


@dataclass(frozen=True)
class Decoder:
    """With no threshold, the answer is the best reading. With one, it is the beam's consensus."""

    length_power: int = 0  # 0 ranks readings by summed log-probability, and 1 by the mean a symbol
    threshold: float | None = None
    calibrator: Calibrator = Calibrator()  # noqa: RUF009 (it is frozen)
    nbest: int | None = None  # how many readings to report beside the answer

    @property
    def name(self) -> str:
        return ("sum", "mean")[self.length_power] if self.threshold is None else f"consensus {self.threshold:g}"

    def confidences(self, beam: Sequence[Hypothesis], readings: Sequence[Set[_Item]]) -> dict[_Item, float]:
        """`readings` holds each hypothesis's items."""
        return {item: round(self.calibrator(mass), DIGITS) for item, mass in masses(beam, readings).items()}

    def answer(
        self,
        beam: Sequence[Hypothesis],
        readings: Sequence[Set[_Item]],
        confidences: dict[_Item, float],
        overlap: Callable[[_Item, _Item], bool],
    ) -> Set[_Item]:
        if self.threshold is None:
            return readings[max(range(len(beam)), key=lambda index: beam[index].score(self.length_power))]
        kept: set[_Item] = set()
        for item in sorted(confidences, key=lambda item: (-confidences[item], item)):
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
    best = max(hypothesis.log_prob for hypothesis in beam)
    weights = [math.exp(hypothesis.log_prob - best) for hypothesis in beam]
    total = sum(weights)
    outside = max(math.exp(min(-best, 50)) - total, _LEAST_OUTSIDE)
    doubt = min(*weights, outside)
    found: dict[_Item, float] = defaultdict(lambda: doubt)
    for weight, reading in zip(weights, readings, strict=True):
        for item in reading:
            found[item] += weight
    return {item: weight / (total + 2 * doubt) for item, weight in found.items()}
