"""Lays mentions out as bars in lanes under their text, which is cut into cells at the mentions' edges."""

import unicodedata
from bisect import bisect_right, insort
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from operator import attrgetter, itemgetter
from typing import Literal, NamedTuple

from rerankner.corpus.chains import title
from rerankner.corpus.document import Document, Mention, Span
from rerankner.reports.direction import has_right_to_left, number_start, opposite_runs

_LABEL_SCALE = 0.72  # a label's letters against the text's; both are monospaced
_START = attrgetter("start")


class Bar(NamedTuple):
    """The part of a mention that lies under one cell."""

    mention: Mention
    kind: Literal["lead", "bar", "gap"]  # before its first fragment, under one, or between two
    opens: bool  # with the caption


@dataclass(frozen=True)
class Cell:
    text: str
    lanes: Sequence[Bar | None] = ()


class _Claim(NamedTuple):
    """The stretch of text under which a mention's bar and caption may be drawn."""

    start: float
    end: float
    opens: int
    mention: Mention


def caption(mention: Mention) -> str:
    return title(mention) if mention.confidence is None else f"{title(mention)} {mention.confidence:.0%}"


def cells(document: Document) -> Iterator[Cell]:
    """Their texts, joined, are the document's."""
    text, done = document.text, 0
    for group in _groups(_claims(text, document.mentions or ())):
        lanes = _lanes(group)
        cuts = sorted({offset for claim in group for offset in chain([claim.opens], *claim.mention.spans)})
        yield Cell(text[done : cuts[0]])
        for first, last in pairwise(cuts):
            bars = [_bar(lane, first) for lane in lanes]
            while bars and bars[-1] is None:
                bars.pop()
            yield Cell(text[first:last], bars)
        done = cuts[-1]
    yield Cell(text[done:])


def _claims(text: str, mentions: Sequence[Mention]) -> list[_Claim]:
    if not mentions or not has_right_to_left(text):
        return [_Claim(_start(m), max(_end(m), _start(m) + _width(m)), _start(m), m) for m in mentions]
    runs, widest = [*opposite_runs(text)], max(map(_width, mentions))
    return [_claim_both_ways(text, each, runs, widest) for each in mentions]


def _claim_both_ways(text: str, mention: Mention, runs: Sequence[Span], widest: float) -> _Claim:
    """A caption may overhang either end. And where a line breaks in a run, any word of it may come to its edge."""
    opens = number_start(text, _start(mention))  # a caption inside a number would swap its parts
    start, end = opens, _end(mention)
    before, after = _run_at(runs, start - widest), _run_at(runs, end + widest)
    if before != after:
        start, end = before[0] if before else start, after[1] if after else end
    return _Claim(start - widest / 2, end + widest / 2, opens, mention)


def _run_at(runs: Sequence[Span], offset: float) -> Span | None:
    place = bisect_right(runs, offset, key=itemgetter(0))
    return runs[place - 1] if place and offset < runs[place - 1][1] else None


def _width(mention: Mention) -> float:
    """Of its caption and a space, in letters of the text."""
    return _LABEL_SCALE * (1 + sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in caption(mention)))


def _groups(claims: Sequence[_Claim]) -> list[list[_Claim]]:
    """Those that could get in one another's way."""
    groups: list[list[_Claim]] = []
    reach = 0.0
    for claim in sorted(claims):
        if not groups or claim.start >= reach:
            groups.append([])
        groups[-1].append(claim)
        reach = max(reach, claim.end)
    return groups


def _lanes(claims: Sequence[_Claim]) -> list[list[_Claim]]:
    """The shortest lie nearest the text, so an inner mention is above the one around it."""
    lanes: list[list[_Claim]] = []
    for claim in sorted(claims, key=lambda each: _end(each.mention) - _start(each.mention)):
        if (lane := next((lane for lane in lanes if _has_room(lane, claim)), None)) is None:
            lanes.append(lane := [])
        insort(lane, claim, key=_START)
    return lanes


def _has_room(lane: Sequence[_Claim], claim: _Claim) -> bool:
    place = bisect_right(lane, claim.start, key=_START)
    return all(other.end <= claim.start or claim.end <= other.start for other in lane[max(0, place - 1) : place + 1])


def _bar(lane: Sequence[_Claim], first: int) -> Bar | None:
    place = bisect_right(lane, first, key=_START)
    if not place or not (claim := lane[place - 1]).opens <= first < _end(mention := claim.mention):
        return None
    is_under = any(left <= first < right for left, right in mention.spans)
    return Bar(mention, "bar" if is_under else "lead" if first < _start(mention) else "gap", first == claim.opens)


def _start(mention: Mention) -> int:
    return mention.spans[0][0]


def _end(mention: Mention) -> int:
    return mention.spans[-1][1]
