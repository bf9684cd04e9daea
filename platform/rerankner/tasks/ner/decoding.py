"""From one window's beam to its mentions, and to its whole readings."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from rerankner.corpus.document import Mention, Reading, mention_of_words
from rerankner.model.grammar import first_pointer
from rerankner.model.mentions.entities import Entity, to_entities
from rerankner.model.search import Hypothesis, ScoredBeam
from rerankner.tasks.decoding import Decoder, masses, within_reach
from rerankner.tasks.ner.windows import Window
from rerankner.tasks.reranking.features import Candidates, candidates
from rerankner.tasks.reranking.reranker import overlap


def decode(
    text: str, window: Window, beam: Sequence[Hypothesis], labels: Sequence[str], decoder: Decoder
) -> tuple[tuple[Mention, ...], list[Reading]]:
    found = _readings(window, beam, len(labels))
    answer: Iterable[Entity]
    if decoder.reranker and isinstance(beam, ScoredBeam):
        offered = candidates_in(window, beam, len(labels))
        chances = decoder.reranker.confidences(offered)
        confidences = dict(zip(offered.entities, chances, strict=True))
        answer = decoder.reranker.answer(offered, chances, decoder.threshold or 0)
    else:
        confidences = decoder.confidences(beam, found)
        answer = decoder.answer(beam, found, confidences, lambda one, other: overlap(one, other) is not None)

    def mentions(entities: Iterable[Entity]) -> tuple[Mention, ...]:
        return tuple(sorted(replace(mention_of(text, window, labels, e), confidence=confidences[e]) for e in entities))

    readings = []
    if decoder.nbest:
        # Hypotheses that differ only outside a window's own words are one reading.
        merged: dict[frozenset[Entity], float] = defaultdict(float)
        for hypothesis, entities in zip(beam, found, strict=True):
            merged[entities] += math.exp(hypothesis.log_prob)
        own = window.words[window.answers_for.start : window.answers_for.stop]
        readings = [
            Reading(sentence=(own[0][0], own[-1][1]), probability=min(1.0, merged[each]), mentions=mentions(each))
            for each in sorted(merged, key=lambda each: -merged[each])[: decoder.nbest]
        ]
    return mentions(answer), readings


def candidates_in(window: Window, beam: ScoredBeam, labels: int) -> Candidates:
    found = _readings(window, beam, labels)[: within_reach(beam)]
    own = {entity: said for entity, said in beam.evidence.items() if _is_own(entity, window, labels)}
    return candidates(own, masses(beam, found), labels)


def mention_of(text: str, window: Window, labels: Sequence[str], entity: Entity) -> Mention:
    words = [pointer - first_pointer(len(labels)) for pointer in entity.pointers]
    return mention_of_words(text, window.words, words, labels[entity.label - 1])


def _readings(window: Window, beam: Sequence[Hypothesis], labels: int) -> list[frozenset[Entity]]:
    return [frozenset(e for e in to_entities(each.symbols, labels) if _is_own(e, window, labels)) for each in beam]


def _is_own(entity: Entity, window: Window, labels: int) -> bool:
    return entity.pointers[0] - first_pointer(labels) in window.answers_for
