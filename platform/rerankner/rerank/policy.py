"""How a model answers: a combiner gives each candidate its confidence, and those over a threshold are kept."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, compress
from typing import Literal, Self

import numpy as np

from rerankner._errors import InputError
from rerankner.network.grammar import Entity, Example
from rerankner.network.search import Hypothesis, Pruning
from rerankner.rerank.features import (
    READING_MARGIN,
    BeamFeatures,
    Candidates,
    Features,
    beam_candidates,
    scored_candidates,
)
from rerankner.rerank.lexicon import Lexicon
from rerankner.scoring.confidence import sigmoid
from rerankner.scoring.recall import Recalls
from rerankner.tasks.task import Sentence, Verdict

# A stored model that has no record of its training data's kinds goes by the last: the two are in one of its readings.
Overlap = Literal["same", "nested", "crossing", "read together"]

_DIGITS = 6
_LESS_SURE = 0.25
_PREFIX_MARGIN = READING_MARGIN + 1  # prefixes meet the same doubts further on, so one this far behind seldom recovers


@dataclass(frozen=True)
class Combiner:
    """A logistic regression. With no scorer to read, it has one feature, and is Platt's scaling."""

    weights: tuple[float, ...] = BeamFeatures()
    reads_scorer: bool = False
    lexicon: Lexicon = field(default_factory=Lexicon)
    certainty: float = math.inf  # where the scorer has this much, it answers alone and no beam is searched

    @property
    def features(self) -> type[Features | BeamFeatures]:
        return Features if self.reads_scorer else BeamFeatures

    def unfitted(self, labels: int) -> Self:
        return replace(self, weights=(*self.features(), *[0] * labels * self.reads_scorer))

    def candidates(self, passage: Sequence[Sentence]) -> list[Candidates]:
        if self.reads_scorer:
            return scored_candidates(passage, self.lexicon, self.certainty)
        return [*map(beam_candidates, passage)]

    def confidences(self, found: Candidates) -> dict[Entity, float]:
        chances = sigmoid(found.features @ np.array(self.weights)).round(_DIGITS).tolist()
        return dict(zip(found.entities, chances, strict=True))


@dataclass(frozen=True)
class Policy:
    """What the docs call a model's decoder. With no threshold, the answer is the best reading, as in the paper."""

    combiner: Combiner = field(default_factory=Combiner)
    threshold: float | None = None
    gap_threshold: float | None = None  # for mentions with gaps, in its place
    overlaps: tuple[Overlap, ...] = ()  # the kinds that the training data has, so that flat data gives flat answers
    length_power: int = 0  # 0 ranks readings by summed log-probability, and 1 by the mean a symbol
    recalls: Recalls | None = None
    nbest: int | None = None  # how many readings to report beside the answer

    @classmethod
    def unfitted(cls, train: Iterable[Example], labels: int, *, rerank: bool, consensus: bool) -> Self:
        combiner = Combiner(reads_scorer=rerank).unfitted(labels)
        return cls(combiner, threshold=0.5 if rerank or consensus else None, overlaps=overlaps_in(train))

    @property
    def name(self) -> str:
        if self.threshold is None:
            return ("sum", "mean")[self.length_power]
        return "rerank" if self.combiner.reads_scorer else f"consensus {self.threshold:g}"

    @property
    def pruning(self) -> Pruning:
        if self.nbest or (self.threshold is None and self.length_power):
            return Pruning()
        if not self.combiner.reads_scorer:
            return Pruning(READING_MARGIN)
        return Pruning(READING_MARGIN, _PREFIX_MARGIN, math.inf if self.threshold is None else self.combiner.certainty)

    def trusting(self, certainty: float) -> Self:
        """Its scorer, where that is this certain. The combiner then has to be fitted again."""
        return replace(self, combiner=replace(self.combiner, certainty=certainty))

    def trusting_matches(self) -> Self:
        """For a network that has learnt from the vocabulary alone, and so may overrule it only where it is sure."""
        weights = Features(*(_LESS_SURE * weight for weight in Features()))._replace(bias=-1.25, matched=2.5)
        own = (*weights, *self.combiner.weights[len(weights) :])
        return replace(self, combiner=replace(self.combiner, weights=own))

    def keeping(self, threshold: float) -> Self:
        """With one threshold for all mentions, in place of what was fitted on dev."""
        return replace(self, threshold=threshold, gap_threshold=None)

    def keeping_rivals(self, threshold: float = 0) -> Self:
        """Also the mentions that overlap in ways that the training data's never do."""
        return replace(self.keeping(threshold), overlaps=("same", "nested", "crossing"))

    def recalling(self, recall: float) -> Self:
        if self.recalls is None:
            raise InputError(
                "This model cannot promise a recall: the release that made it did not measure one out of fold. "
                "Run its job again."
            )
        threshold, needs_rivals = self.recalls.threshold(recall)
        return self.keeping_rivals(threshold) if needs_rivals else self.keeping(threshold)

    def best(self, beam: Sequence[Hypothesis]) -> int:
        """The place of the best reading. A threshold goes with summed log-probabilities, as confidence does."""
        power = self.length_power if self.threshold is None else 0
        return max(range(len(beam)), key=lambda index: beam[index].score(power))

    def judge(self, passage: Sequence[Sentence]) -> list[Verdict]:
        verdicts = []
        for sentence, found in zip(passage, self.combiner.candidates(passage), strict=True):
            confidences = self.combiner.confidences(found)
            if self.threshold is None:
                kept = [*filter(sentence.owns, sentence.readings[self.best(sentence.output.beam)])]
            else:
                kept = self.kept(found, confidences)
            verdicts.append(Verdict(kept, confidences))
        return verdicts

    def kept(self, found: Candidates, confidences: Mapping[Entity, float]) -> list[Entity]:
        """The surest first, each unless it clashes with one that is kept already."""

        def may_stand_together(one: Entity, other: Entity) -> bool:
            return overlap(one, other) in (None, *self.overlaps) or (
                "read together" in self.overlaps and any({one, other} <= reading for reading in found.readings)
            )

        usual = self.threshold or 0
        for_gaps = usual if self.gap_threshold is None else self.gap_threshold
        sure = [
            (-confidences[entity], entity)
            for entity in compress(found.entities, found.eligible)
            if confidences[entity] >= (for_gaps if entity.has_gaps else usual)
        ]
        kept: list[Entity] = []
        for _, entity in sorted(sure):
            if all(may_stand_together(entity, other) for other in kept):
                kept.append(entity)
        return kept


def overlap(one: Entity, other: Entity) -> Overlap | None:
    ours, theirs = set(one.pointers), set(other.pointers)
    if ours.isdisjoint(theirs):
        return None
    return "same" if ours == theirs else "nested" if ours < theirs or ours > theirs else "crossing"


def overlaps_in(examples: Iterable[Example]) -> tuple[Overlap, ...]:
    pairs = (pair for each in examples for pair in combinations(each.grammar.entities(each.target), 2))
    return tuple(sorted({kind for pair in pairs if (kind := overlap(*pair))}))
