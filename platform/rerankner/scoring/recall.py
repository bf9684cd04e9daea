"""Which recalls a dev split can vouch for, and at which thresholds.

The threshold that finds 90% of dev finds less than that in half of all new texts. So dev has to show more than the
recall that is promised, by a margin that shrinks as it grows: a one-sided score test, turned into a lower bound.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from statistics import NormalDist
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from rerankner._errors import InputError
from rerankner._settings import Strict
from rerankner.corpus.chains import chains
from rerankner.corpus.document import Document

# A small dev split passes mostly when it is luckily easy, and its threshold would then be too high. So a threshold has
# to be shown more surely than the recall itself, and where none is, all candidates are kept.
_CONFIDENCE, _CONFIDENCE_IN_A_THRESHOLD = 0.99, 0.999
_RECALLS = (*(step / 100 for step in range(1, 95)), *(step / 1000 for step in range(950, 1000)))
_NEVER = -1.0

_Recall = Annotated[float, Field(strict=False)]  # JSON's keys are strings
_Thresholds = dict[_Recall, Annotated[float, Field(ge=0, le=1)]]


class Recalls(Strict):
    """The tables are by rising recall, and each takes over where the one before it ends."""

    mentions: int  # in dev
    found: float  # the share of them that the lowest threshold finds
    thresholds: _Thresholds
    thresholds_with_rivals: _Thresholds  # if overlapping mentions of any kind are kept too
    mentions_needed: dict[_Recall, int]  # to vouch for a recall that dev only reached

    @classmethod
    def shown_by(
        cls, gold: Sequence[Document], offered: Sequence[Document], with_rivals: Sequence[Document], singletons: bool
    ) -> Self:
        """The predictions are those at threshold 0, and must come from a combiner that was not fitted on this gold."""
        usual, most = (_GoldMentions.of(gold, each, singletons) for each in (offered, with_rivals))
        thresholds = usual.thresholds(_RECALLS)
        further = most.thresholds(_RECALLS[len(thresholds) :])
        further |= dict.fromkeys(takewhile(most.shows, _RECALLS[len(thresholds) + len(further) :]), 0.0)
        reached = [recall for recall in _RECALLS[len(thresholds) + len(further) :] if recall < most.found]
        needed = np.maximum.accumulate([most.mentions_needed(recall) for recall in reached]).tolist()
        return cls(
            mentions=len(most.found_at),
            found=round(most.found, 4),
            thresholds=thresholds,
            thresholds_with_rivals=further,
            mentions_needed=dict(zip(reached, needed, strict=True)),
        )

    def threshold(self, recall: float) -> tuple[float, bool]:
        """And whether rivals have to be kept."""
        for table, needs_rivals in ((self.thresholds, False), (self.thresholds_with_rivals, True)):
            if shown := [each for each in table if each >= recall]:
                return table[min(shown)], needs_rivals
        most = max([*self.thresholds, *self.thresholds_with_rivals], default=0)
        offer = f"This model can promise {most:g}." if most else "This model can promise none."
        if needed := [count for each, count in self.mentions_needed.items() if each >= recall]:
            raise InputError(
                f"The dev split is too small to show a recall of {recall:g}: it has {self.mentions} mentions, and it "
                f"would take about {min(needed)} mentions in documents like them. {offer}"
            )
        problem = f"No threshold shows a recall of {recall:g}: the lowest finds {self.found:.1%} of the "
        problem += f"{self.mentions} mentions in the dev split. "
        if recall < 1:
            least, likely = (_independent_mentions(recall, found) for found in (1, (1 + recall) / 2))
            problem += f"It would take at least {least} mentions for a model that found them all, and {likely} for "
            problem += f"one that found {(1 + recall) / 2:.1%}. "
        raise InputError(problem + offer)


@dataclass(frozen=True)
class _GoldMentions:
    """An entry for each, the surest first."""

    found_at: NDArray[np.float64]  # the highest threshold that finds it
    documents: NDArray[np.int_]
    phrases: NDArray[np.int_]

    @classmethod
    def of(cls, gold: Sequence[Document], offered: Sequence[Document], singletons: bool) -> Self:
        rows, phrases = [], dict[Hashable, int]()
        for number, (truth, document) in enumerate(zip(gold, offered, strict=True)):
            found_at = {mention: mention.confidence or 0 for mention in document.mentions or ()}
            for chain in () if singletons else chains(document.mentions or ()):  # the last of a chain goes with it
                *_, second, _ = sorted([_NEVER, *(found_at[mention] for mention in chain)])
                found_at |= {mention: min(found_at[mention], second) for mention in chain}
            for mention in sorted(set(truth.mentions or ())):
                phrase = mention.label, *(truth.text[start:end].lower() for start, end in mention.spans)
                rows.append((found_at.get(mention, _NEVER), number, phrases.setdefault(phrase, len(phrases))))
        table = np.array(sorted(rows, key=lambda row: -row[0])).reshape(-1, 3)
        return cls(table[:, 0], table[:, 1].astype(int), table[:, 2].astype(int))

    @property
    def found(self) -> float:
        return float((self.found_at > _NEVER).mean())

    def shows(self, recall: float, times: float = 1) -> bool:
        return self._share_to_find(recall, _CONFIDENCE, times) <= self.found

    def thresholds(self, recalls: Sequence[float]) -> dict[float, float]:
        """As far as they can be shown."""
        shown, lowest, count = {}, 1.0, len(self.found_at)
        for recall in recalls:
            if (share := self._share_to_find(recall, _CONFIDENCE_IN_A_THRESHOLD)) > self.found:
                break
            shown[recall] = lowest = min(lowest, self.found_at[math.ceil(share * count) - 1].item())
        return shown

    def mentions_needed(self, recall: float) -> int:
        times = 1.05
        while not self.shows(recall, times):
            times *= 1.05
        return math.ceil(times * len(self.found_at))

    def _share_to_find(self, recall: float, confidence: float, times: float = 1) -> float:
        """Of a dev split this many times as large, to vouch for the recall. One document says nothing of others."""
        from scipy.special import stdtrit  # prediction has no need of it

        documents = times * np.count_nonzero(np.bincount(self.documents))
        margin = stdtrit(documents - 1, confidence) if documents > 1 else math.inf
        variance = recall * (1 - recall) * self._design_effect(recall) / (times * len(self.found_at))
        return float(recall + margin * math.sqrt(variance))

    def _design_effect(self, recall: float) -> float:
        """How many mentions are worth one, since those of one document, or of one phrase, are missed together."""
        count = len(self.found_at)
        missed = self.found_at <= self.found_at[min(math.floor(recall * count), count - 1)]
        if (errors := missed - missed.mean()).any():
            spreads = (np.square(np.bincount(groups, errors)).sum() for groups in (self.documents, self.phrases))
            return max(1, float(max(spreads) / np.square(errors).sum()))
        return 1


def _independent_mentions(recall: float, found: float) -> int:
    """The fewest that can show the recall, if this share of them is found."""
    return math.ceil(NormalDist().inv_cdf(_CONFIDENCE) ** 2 * recall * (1 - recall) / (found - recall) ** 2)
