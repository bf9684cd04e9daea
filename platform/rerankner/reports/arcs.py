"""Lays the relations between mentions out as arcs over the text, which the browser wraps with its lines."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from operator import attrgetter
from typing import NamedTuple

from rerankner.corpus.document import Document, Mention, Span
from rerankner.corpus.facts import Triple, triples
from rerankner.corpus.text.words import pieces
from rerankner.reports.lanes import Cell, caption_width, cells, runs_one_way
from rerankner.reports.wording import with_percent

LEVELS = 6  # as many as page.css has
LONGEST = 400  # characters, or some five lines. The eye loses a longer arc

_LEFT = attrgetter("left")


class Arc(NamedTuple):
    """From the middle of one word to that of a later one."""

    relation: Triple
    first: Span
    last: Span
    points_back: bool
    level: int = 0

    @property
    def caption(self) -> str:
        return with_percent(self.relation.label, self.relation.confidence)

    @property
    def left(self) -> float:
        return sum(self.first) / 2

    @property
    def right(self) -> float:
        return max(sum(self.last) / 2, self.first[1] + caption_width(self.caption))


class Stretch(NamedTuple):
    """The part of an arc that lies over one cell."""

    arc: Arc
    opens: bool
    closes: bool


def arcs(document: Document) -> list[Arc]:
    """Of the relations that have room. The shortest lie nearest the text."""
    levels: list[list[Arc]] = [[] for _ in range(LEVELS)]
    found = filter(None, (_arc(document.text, relation) for relation in triples(document)))
    for arc in sorted(found, key=lambda each: each.last[1] - each.first[0]):
        if (level := next((number for number, row in enumerate(levels) if _has_room(row, arc)), None)) is not None:
            insort(levels[level], arc._replace(level=level + 1), key=_LEFT)
    return [arc for level in levels for arc in level]


def cells_under(document: Document, arcs: Sequence[Arc]) -> Iterator[tuple[Cell, list[Stretch]]]:
    """The document's cells, cut again around the words that the arcs stand on."""
    cuts, starting = sorted({edge for arc in arcs for edge in (*arc.first, *arc.last)}), defaultdict(list)
    for arc in arcs:
        starting[arc.first[0]].append(arc)
    start, over = 0, list[Arc]()
    for cell in (cell for cell in cells(document) if cell.text):
        end, lanes = start + len(cell.text), cell.lanes
        for left, right in pairwise([start, *cuts[bisect_right(cuts, start) : bisect_left(cuts, end)], end]):
            over = [arc for arc in over if left < arc.last[1]] + starting.get(left, [])
            stretches = [Stretch(arc, left == arc.first[0], right == arc.last[1]) for arc in over]
            yield Cell(document.text[left:right], lanes), stretches
            lanes = [bar and bar._replace(opens=False) for bar in lanes]
        start = end


def _arc(text: str, relation: Triple) -> Arc | None:
    head, tail = relation.head, relation.tail
    if not (isinstance(head, Mention) and isinstance(tail, Mention)):
        return None
    pairs = product(_feet(text, head, tail), _feet(text, tail, head))
    apart = [Arc(relation, min(pair), max(pair), pair[0] > pair[1]) for pair in pairs if min(pair)[1] <= max(pair)[0]]
    arc = min(apart, key=lambda each: each.last[0] - each.first[1], default=None)
    fits = arc and arc.last[1] - arc.first[0] <= LONGEST and runs_one_way(text, arc.first[0], arc.last[1])
    return arc if fits else None


def _feet(text: str, mention: Mention, other: Mention) -> list[Span]:
    """Its first and last words. One that the other mention shares serves only for lack of any else."""
    (start, first_end), (last_start, end) = mention.spans[0], mention.spans[-1]
    words = [(start + a, start + b) for a, b in pieces(text[start:first_end])][:1]
    words += [(last_start + a, last_start + b) for a, b in pieces(text[last_start:end])][-1:]
    return [word for word in words if not any(a < word[1] and word[0] < b for a, b in other.spans)] or words


def _has_room(level: Sequence[Arc], arc: Arc) -> bool:
    place = bisect_right(level, arc.left, key=_LEFT)
    return all(other.right <= arc.left or arc.right <= other.left for other in level[max(0, place - 1) : place + 1])
