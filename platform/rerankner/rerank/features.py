"""What the combiner is told of each mention that might be in a sentence."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence, Set
from itertools import compress
from typing import NamedTuple

import numpy as np

from rerankner.network.grammar import ANY_LABEL, Entity, first_pointer
from rerankner.network.search import Hypothesis
from rerankner.network.span_logits import FLOOR, SpanLogits
from rerankner.rerank.lexicon import Lexicon, Phrase, folded
from rerankner.scoring.confidence import Floats
from rerankner.tasks.task import Sentence

READING_MARGIN = math.log(300)  # a reading this much less likely than the best has no say in the answer

_LEAST_OUTSIDE = 1e-4  # under this, what float32 leaves of 1 - p is mostly rounding
_LEAST_MASS = 1e-3
_EDGE = 1e-6  # keeps a mass of 0 or 1 from having infinite log-odds


class BeamFeatures(NamedTuple):
    """With no scorer. The defaults are the weights that a combiner starts from, and keeps if dev is too small."""

    bias: float = 0
    mass: float = 1  # in log-odds


class Features(NamedTuple):
    """With a scorer."""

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
    matched: float = 1  # the words are a name in the vocabulary, for this label or for any
    mismatched: float = -0.5  # or else some of them are in one
    unsearched: float = 0  # in place of the beam's two, in a sentence that the scorer was sure of
    unsearched_scorer: float = 0.5
    # These alone count for a mention with gaps.
    gapped: float = 0
    gapped_mass: float = 0.3
    gapped_outside_beam: float = 0
    gapped_fragments: float = 0.3
    gapped_gap: float = 0.3
    gapped_as_mentions: float = 0  # how much its fragments look like whole mentions
    gapped_apart: float = 0  # the least mass of a fragment, as a whole mention
    gapped_behind: float = 0  # how far the scorer puts it behind the sentence's best with that label
    gapped_partner: float = 1  # the scorer's chance for the other conjunct, as "knee pain" is to "hip … pain"
    gapped_annotated: float = 0


_NOTHING, _START = Features(*[0] * len(Features._fields)), Features()


class Candidates(NamedTuple):
    entities: list[Entity]
    features: Floats  # [entity, feature]. After `Features` comes one for each label
    eligible: list[bool]  # the others are only in readings that are too unlikely to have a say
    readings: Sequence[Set[Entity]]  # those that have one


def beam_candidates(sentence: Sentence) -> Candidates:
    masses = _masses(sentence.output.beam, sentence.readings)
    entities, readings = sorted(filter(sentence.owns, masses)), _likely_readings(sentence)
    clipped = np.clip([masses[entity] for entity in entities], _EDGE, 1 - _EDGE)
    features = np.column_stack([np.ones(len(entities)), np.log(clipped / (1 - clipped))])
    return Candidates(entities, features, [any(entity in each for each in readings) for entity in entities], readings)


def scored_candidates(passage: Sequence[Sentence], lexicon: Lexicon, certainty: float) -> list[Candidates]:
    """Where the scorer has that certainty, the beam has no say even if it was searched."""
    sentences = [_Scored(sentence, sentence.output.certainty < certainty) for sentence in passage]
    agreement = _Agreement(sentences)
    return [_candidates(sentence, lexicon, agreement) for sentence in sentences]


def _masses(beam: Sequence[Hypothesis], readings: Sequence[Set[Entity]]) -> dict[Entity, float]:
    """Each mention's share of the beam's probability.

    The beam is only the head of a distribution, so it gets one more reading with the mention and one without, each as
    likely as the next could be. A mention that all readings share is then surer when the beam has little left to miss.
    """
    weights = _weights(beam)
    total = sum(weights)
    outside = max(math.exp(min(-beam[0].log_prob, 50)) - total, _LEAST_OUTSIDE)
    doubt = min(weights[-1], outside)
    found = {mention: doubt for reading in readings for mention in reading}
    for weight, reading in zip(weights, readings, strict=False):
        for mention in reading:
            found[mention] += weight
    return {mention: weight / (total + 2 * doubt) for mention, weight in found.items()}


def _likely_readings(sentence: Sentence) -> Sequence[Set[Entity]]:
    return sentence.readings[: len(_weights(sentence.output.beam))]


def _weights(beam: Sequence[Hypothesis]) -> list[float]:
    """The probabilities of the readings that have a say, against the best's."""
    return [math.exp(-gap) for each in beam if (gap := beam[0].log_prob - each.log_prob) < READING_MARGIN]


class _Scored:
    """A sentence's own candidates, with the words of each and what the beam and the scorer say of it."""

    def __init__(self, sentence: Sentence, searched: bool) -> None:
        self.words, self.own, self.labels = folded(sentence.words), sentence.own, sentence.labels
        self.searched, shift = searched, first_pointer(sentence.labels)
        self.readings = _likely_readings(sentence) if searched else []
        self.masses = _masses(sentence.output.beam, self.readings) if searched else {}
        self.logits = {entity: said for entity, said in sorted(sentence.output.logits.items()) if sentence.owns(entity)}
        self.phrases = {each: tuple([self.words[pointer - shift] for pointer in each.pointers]) for each in self.logits}
        self._matches = {shift + at: each for each in sentence.matches for at in range(each.start, each.end)}
        self.eligible = [entity in self.masses or said.is_proposed for entity, said in self.logits.items()]

    def matching(self, entity: Entity) -> tuple[bool, bool]:
        touched = [self._matches[pointer] for pointer in entity.pointers if pointer in self._matches]
        if not touched:
            return False, False
        is_whole = len({*touched}) == 1 and len(touched) == len(entity.pointers) == touched[0].end - touched[0].start
        matched = is_whole and touched[0].label in (ANY_LABEL, entity.label)
        return matched, not matched

    def first_guess(self, entity: Entity) -> float:
        """Its chance by the beam and the scorer alone."""
        scorer = 0 if (said := self.logits[entity]).is_too_long else said.mention
        if not self.searched:
            return _chance(scorer)
        return _chance(_START.mass * _log_odds(self.masses.get(entity, 0)) + _START.scorer * scorer)


class _Agreement:
    """What a passage as a whole makes of a phrase that comes in it more than once."""

    def __init__(self, passage: Sequence[_Scored]) -> None:
        self._chances: dict[tuple[Phrase, int], float] = defaultdict(float)
        lengths: dict[str, set[int]] = defaultdict(set)
        for sentence in passage:
            for entity, phrase in compress(sentence.phrases.items(), sentence.eligible):
                if not entity.has_gaps:
                    self._chances[phrase, entity.label] += sentence.first_guess(entity)
                    lengths[phrase[0]].add(len(phrase))
        self._uses = Counter(
            sentence.words[start : start + length]
            for sentence in passage
            for start, word in enumerate(sentence.words)
            if word in lengths and start in sentence.own
            for length in lengths[word]
            if start + length <= len(sentence.words)
        )

    def pull(self, phrase: Phrase, label: int, chance: float) -> float:
        """How far the phrase's mean chance is above this one. A use that is no candidate has none."""
        uses = self._uses[phrase]
        return self._chances.get((phrase, label), 0) / uses - chance if uses > 1 else 0


def _candidates(sentence: _Scored, lexicon: Lexicon, agreement: _Agreement) -> Candidates:
    logits, phrases, eligible, labels = sentence.logits, sentence.phrases, sentence.eligible, sentence.labels
    spans: dict[int, list[Entity]] = {}
    best_gapped: dict[int, float] = {}
    for entity in compress(phrases, eligible):
        if entity.has_gaps:
            best_gapped[entity.label] = max(_joined(logits[entity]), best_gapped.get(entity.label, -math.inf))
        else:
            spans.setdefault(entity.label, []).append(entity)

    rows = np.zeros((len(phrases), len(Features._fields) + labels))
    for row, (entity, phrase) in zip(rows, phrases.items(), strict=True):
        said, known = logits[entity], lexicon.familiarity(phrase, entity.label)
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
                gapped_partner=_chance(_best_partner(entity, spans.get(entity.label, ()), logits)),
                gapped_annotated=known.annotated,
            )
        else:
            scorer, unsearched = 0 if said.is_too_long else said.mention, not sentence.searched
            matched, mismatched = sentence.matching(entity)
            features = _NOTHING._replace(
                bias=1,
                mass=0 if unsearched else mass,
                scorer=scorer,
                outside_beam=not (in_beam or unsearched),
                unsearched=unsearched,
                unsearched_scorer=unsearched * scorer,
                too_long=said.is_too_long,
                other_label=_chance(said.other_label),
                rival=_chance(_best_rival(entity, spans.get(entity.label, ()), logits)),
                fragment=_chance(said.fragment),
                length=math.log(len(entity.pointers)),
                elsewhere=agreement.pull(phrase, entity.label, sentence.first_guess(entity)),
                matched=matched,
                mismatched=mismatched,
                **known._asdict(),
            )
            row[len(features) + entity.label - 1] = 1
        row[: len(features)] = features
    return Candidates([*phrases], rows, eligible, sentence.readings)


def _best_rival(entity: Entity, spans: Sequence[Entity], logits: Mapping[Entity, SpanLogits]) -> float:
    first, last = entity.pointers[0], entity.pointers[-1]
    rivals = [logits[s].mention for s in spans if s.pointers[0] <= last and first <= s.pointers[-1] and s != entity]
    return max(rivals, default=FLOOR)


def _best_partner(entity: Entity, spans: Sequence[Entity], logits: Mapping[Entity, SpanLogits]) -> float:
    """Of the spans that have one of its ends, and their other end in a gap."""
    first, last = entity.pointers[0], entity.pointers[-1]
    ends = {(first, word) for start, end in entity.gaps for word in range(start, end + 1)}
    ends |= {(word, last) for _, word in ends}
    return max((logits[s].mention for s in spans if (s.pointers[0], s.pointers[-1]) in ends), default=FLOOR)


def _apart(entity: Entity) -> list[Entity]:
    return [Entity(tuple(range(first, last + 1)), entity.label) for first, last in entity.fragments]


def _joined(said: SpanLogits) -> float:
    return said.fragment + said.gap / 2


def _chance(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))


def _log_odds(mass: float) -> float:
    return math.log((mass + _LEAST_MASS) / (1 - mass + _LEAST_MASS))
