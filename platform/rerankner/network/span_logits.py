"""What the scorer says of one sentence: the mentions that it proposes, and its logits for those and for any others."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rerankner.network.grammar import ANY_LABEL, Entity, Match, first_pointer

MAX_WIDTH = 40  # words, of a span that is scored
FLOOR = -12.0  # the logit of a span that is too long to score, and the least of any

_PROPOSED, _PROPOSED_FRAGMENT, _PROPOSED_GAP = -3.0, -4.0, -5.0  # chances of about 5%, 2% and 0.7%
_TURNING_POINT = -0.6  # about the logit of a usual threshold
_PROPOSALS_A_WORD = 4  # more come only from a scorer that has learned nothing


class SpanLogits(NamedTuple):
    """For a mention with gaps, `mention` and `fragment` are means over its fragments."""

    mention: float
    fragment: float
    gap: float  # of its least likely gap
    other_label: float  # the best that another label has for the same words
    is_proposed: bool
    is_too_long: bool


def span_logits(
    grid: NDArray[np.float32], labels: int, entities: Iterable[Entity], matches: Iterable[Match] = ()
) -> dict[Entity, SpanLogits]:
    """`grid` is the scorer's [start, width, channel]. A match with no label of its own gets the likeliest."""
    shift, has_gaps = first_pointer(labels), grid.shape[2] > labels
    proposed = {*_spans(grid, labels), *(_pairs(grid, labels) if has_gaps else ())}
    for start, end, label in matches:
        likeliest = 1 + int(grid[start, min(end - start, grid.shape[1]) - 1, :labels].argmax())
        proposed.add(Entity(tuple(range(shift + start, shift + end)), likeliest if label == ANY_LABEL else label))

    def logits(first: int, last: int) -> list[float]:
        if last - first >= grid.shape[1]:
            return [FLOOR] * grid.shape[2]
        return [max(logit, FLOOR) for logit in grid[first - shift, last - first].tolist()]

    found = {}
    for entity in proposed.union(entities):
        parts, own = [logits(*fragment) for fragment in entity.fragments], entity.label - 1
        means = parts[0] if len(parts) == 1 else [sum(each) / len(parts) for each in zip(*parts, strict=True)]
        found[entity] = SpanLogits(
            mention=means[own],
            fragment=means[labels + own] if has_gaps else FLOOR,
            gap=min((logits(*gap)[-1] for gap in entity.gaps if has_gaps), default=FLOOR),
            other_label=max([FLOOR, *means[:own], *means[own + 1 : labels]]),
            is_proposed=entity in proposed,
            is_too_long=len(entity.pointers) > grid.shape[1],
        )
    return found


def certainty(grid: NDArray[np.float32], labels: int) -> float:
    """How far the most doubtful span's logit is from where the answer turns. Any sign of a fragment leaves none.

    It is multiplied by the mentions, since a search has to write them all to settle that one.
    """
    if (grid[..., labels:-1] > _PROPOSED).any():
        return 0
    above = grid[..., :labels] - _TURNING_POINT
    return float(np.abs(above).min(initial=-FLOOR) * max(1, np.count_nonzero(above > 0)))


def _spans(grid: NDArray[np.float32], labels: int) -> Iterator[Entity]:
    for start, extra, label in _best(grid[..., :labels], _PROPOSED):
        first = first_pointer(labels) + start
        yield Entity(tuple(range(first, first + extra + 1)), label + 1)


def _pairs(grid: NDArray[np.float32], labels: int) -> Iterator[Entity]:
    """Two likely fragments or mentions of one label, with a likely gap between them."""
    margins = np.maximum(grid[..., :labels] - _PROPOSED, grid[..., labels:-1] - _PROPOSED_FRAGMENT)
    shift, fragments = first_pointer(labels), _best(margins, 0)
    for (start, extra, label), (later, later_extra, other) in product(fragments, repeat=2):
        gap = start + extra + 1
        if label == other and 0 < later - gap <= grid.shape[1] and grid[gap, later - gap - 1, -1] > _PROPOSED_GAP:
            words = (*range(start, gap), *range(later, later + later_extra + 1))
            yield Entity(tuple(shift + word for word in words), label + 1)


def _best(grid: NDArray[np.float32], least: float) -> list[list[int]]:
    places = np.argwhere(is_likely := grid > least)
    best: list[list[int]] = places[
        np.argsort(-grid[is_likely], kind="stable")[: _PROPOSALS_A_WORD * len(grid)]
    ].tolist()
    return best
