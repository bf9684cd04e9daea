"""What the combiner is told of each mention that might be in a sentence."""

import math
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from rerankner.model.mentions.entities import Entity
from rerankner.model.mentions.evidence import FLOOR, Evidence
from rerankner.scoring.logistic import Floats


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
    # These alone count for a mention with gaps.
    gapped: float = 0
    gapped_mass: float = 0.3
    gapped_outside_beam: float = 0
    gapped_fragments: float = 0.3
    gapped_gap: float = 0.3
    gapped_as_mentions: float = 0  # how much its fragments look like whole mentions
    gapped_behind: float = 0  # how far the scorer puts it behind the sentence's best with that label


_NOTHING = Features(*[0] * len(Features._fields))
_LEAST_MASS = 1e-3


class Candidates(NamedTuple):
    entities: list[Entity]
    features: Floats  # [entity, feature]: `Features`, and then one for each label
    eligible: list[bool]  # the others are only in readings that are too unlikely to have a say


def candidates(evidence: Mapping[Entity, Evidence], masses: Mapping[Entity, float], labels: int) -> Candidates:
    """`masses` has the mentions of the readings within reach."""
    entities = sorted(evidence)
    eligible = [entity in masses or evidence[entity].is_proposed for entity in entities]
    spans = [entity for entity in compress(entities, eligible) if not entity.has_gaps]
    gapped = [entity for entity in compress(entities, eligible) if entity.has_gaps]
    rows = np.zeros((len(entities), len(Features._fields) + labels))
    for row, entity in zip(rows, entities, strict=True):
        said, mass = evidence[entity], _log_odds(masses.get(entity, 0))
        if entity.has_gaps:
            features = _NOTHING._replace(
                gapped=1,
                gapped_mass=mass,
                gapped_outside_beam=entity not in masses,
                gapped_fragments=said.fragment,
                gapped_gap=said.gap,
                gapped_as_mentions=said.mention,
                gapped_behind=max(
                    [0, *(_joined(evidence[e]) - _joined(said) for e in gapped if e.label == entity.label)]
                ),
            )
        else:
            features = _NOTHING._replace(
                bias=1,
                mass=mass,
                scorer=0 if said.is_too_long else said.mention,
                outside_beam=entity not in masses,
                too_long=said.is_too_long,
                other_label=_chance(said.other_label),
                rival=_chance(_best_rival(entity, spans, evidence)),
                fragment=_chance(said.fragment),
                length=math.log(len(entity.pointers)),
            )
            row[len(features) + entity.label - 1] = 1
        row[: len(features)] = features
    return Candidates(entities, rows, eligible)


def _best_rival(entity: Entity, spans: Sequence[Entity], evidence: Mapping[Entity, Evidence]) -> float:
    first, last = entity.pointers[0], entity.pointers[-1]
    rivals = (s for s in spans if s.label == entity.label and s.pointers[0] <= last and first <= s.pointers[-1])
    return max((evidence[rival].mention for rival in rivals if rival != entity), default=FLOOR)


def _joined(said: Evidence) -> float:
    return said.fragment + said.gap / 2


def _chance(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))


def _log_odds(mass: float) -> float:
    return math.log((mass + _LEAST_MASS) / (1 - mass + _LEAST_MASS))
