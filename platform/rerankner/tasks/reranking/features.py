"""What the combiner is told of each mention that might be in a sentence."""

import math
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from rerankner.model.grammar import first_pointer
from rerankner.model.mentions.entities import Entity
from rerankner.model.mentions.evidence import FLOOR, Evidence
from rerankner.scoring.logistic import Floats
from rerankner.tasks.reranking.agreement import Agreement
from rerankner.tasks.reranking.lexicon import Lexicon, Phrase, folded


class Features(NamedTuple):
    """The defaults are the weights that a combiner starts from, and keeps if dev is too small to move them."""

    bias: float = 0
    mass: float = 0.3  # in log-odds
    scorer: float = 0.5
    outside_beam: float = 0
    too_long: float = 0  # for the scorer, whose logit then counts as 0
    other_label: float = 0  # the scorer's chance that the same words have another label
    rival: float = 0  # and that the label has other bounds
    fragment: float = 0  # and that the words are only a fragment
    length: float = 0
    elsewhere: float = 2  # how much likelier the same words are to be such a mention in the rest of the passage
    annotated: float = 0  # these four are the lexicon's
    not_annotated: float = 0
    first_word: float = 0
    last_word: float = 0
    # These alone count for a mention with gaps.
    gapped: float = 0
    gapped_mass: float = 0.3
    gapped_outside_beam: float = 0
    gapped_fragments: float = 0.3
    gapped_gap: float = 0.3
    gapped_as_mentions: float = 0  # how much its fragments look like whole mentions
    gapped_apart: float = 0  # the least mass of a fragment, as a whole mention
    gapped_behind: float = 0  # how far the scorer puts it behind the sentence's best with that label
    gapped_annotated: float = 0


_NOTHING, _START = Features(*[0] * len(Features._fields)), Features()
_LEAST_MASS = 1e-3


class Sentence(NamedTuple):
    words: Sequence[str]
    own: range  # the words at which its mentions may start
    evidence: Mapping[Entity, Evidence]
    masses: Mapping[Entity, float]  # of the mentions in the readings within reach

    def is_eligible(self, entity: Entity) -> bool:
        """The others are only in readings that are too unlikely to have a say."""
        return entity in self.masses or self.evidence[entity].is_proposed


class Candidates(NamedTuple):
    entities: list[Entity]
    features: Floats  # [entity, feature]: `Features`, and then one for each label
    eligible: list[bool]


def candidates(passage: Sequence[Sentence], labels: int, lexicon: Lexicon) -> list[Candidates]:
    shift, words = first_pointer(labels), [folded(sentence.words) for sentence in passage]
    phrases = [
        {entity: tuple([own[pointer - shift] for pointer in entity.pointers]) for entity in sorted(sentence.evidence)}
        for sentence, own in zip(passage, words, strict=True)
    ]
    guesses = [
        {entity: _first_guess(sentence, entity) for entity in sentence.evidence if not entity.has_gaps}
        for sentence in passage
    ]
    agreement = Agreement(
        [(own, sentence.own) for sentence, own in zip(passage, words, strict=True)],
        [
            (phrase, entity.label, guessed[entity])
            for sentence, own, guessed in zip(passage, phrases, guesses, strict=True)
            for entity, phrase in own.items()
            if entity in guessed and sentence.is_eligible(entity)
        ],
    )
    return [_candidates(*each, labels, lexicon, agreement) for each in zip(passage, phrases, guesses, strict=True)]


def _candidates(
    sentence: Sentence,
    phrases: Mapping[Entity, Phrase],
    guesses: Mapping[Entity, float],
    labels: int,
    lexicon: Lexicon,
    agreement: Agreement,
) -> Candidates:
    evidence, eligible = sentence.evidence, [*map(sentence.is_eligible, phrases)]
    spans: dict[int, list[Entity]] = {}
    best_gapped: dict[int, float] = {}
    for entity in compress(phrases, eligible):
        if entity.has_gaps:
            best_gapped[entity.label] = max(_joined(evidence[entity]), best_gapped.get(entity.label, -math.inf))
        else:
            spans.setdefault(entity.label, []).append(entity)

    rows = np.zeros((len(phrases), len(Features._fields) + labels))
    for row, (entity, phrase) in zip(rows, phrases.items(), strict=True):
        said, known = evidence[entity], lexicon.familiarity(phrase, entity.label)
        mass, in_beam = _log_odds(sentence.masses.get(entity, 0)), entity in sentence.masses
        if entity.has_gaps:
            features = _NOTHING._replace(
                gapped=1,
                gapped_mass=mass,
                gapped_outside_beam=not in_beam,
                gapped_fragments=said.fragment,
                gapped_gap=said.gap,
                gapped_as_mentions=said.mention,
                gapped_apart=_log_odds(min(sentence.masses.get(each, 0) for each in _apart(entity))),
                gapped_behind=max(0, best_gapped.get(entity.label, -math.inf) - _joined(said)),
                gapped_annotated=known.annotated,
            )
        else:
            features = _NOTHING._replace(
                bias=1,
                mass=mass,
                scorer=0 if said.is_too_long else said.mention,
                outside_beam=not in_beam,
                too_long=said.is_too_long,
                other_label=_chance(said.other_label),
                rival=_chance(_best_rival(entity, spans.get(entity.label, ()), evidence)),
                fragment=_chance(said.fragment),
                length=math.log(len(entity.pointers)),
                elsewhere=agreement.pull(phrase, entity.label, guesses[entity]),
                **known._asdict(),
            )
            row[len(features) + entity.label - 1] = 1
        row[: len(features)] = features
    return Candidates([*phrases], rows, eligible)


def _first_guess(sentence: Sentence, entity: Entity) -> float:
    """Its chance by the beam and the scorer alone."""
    said = sentence.evidence[entity]
    scorer = 0 if said.is_too_long else said.mention
    return _chance(_START.mass * _log_odds(sentence.masses.get(entity, 0)) + _START.scorer * scorer)


def _best_rival(entity: Entity, spans: Sequence[Entity], evidence: Mapping[Entity, Evidence]) -> float:
    first, last = entity.pointers[0], entity.pointers[-1]
    rivals = [evidence[s].mention for s in spans if s.pointers[0] <= last and first <= s.pointers[-1] and s != entity]
    return max(rivals, default=FLOOR)


def _apart(entity: Entity) -> list[Entity]:
    return [Entity(tuple(range(first, last + 1)), entity.label) for first, last in entity.fragments]


def _joined(said: Evidence) -> float:
    return said.fragment + said.gap / 2


def _chance(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))


def _log_odds(mass: float) -> float:
    return math.log((mass + _LEAST_MASS) / (1 - mass + _LEAST_MASS))
