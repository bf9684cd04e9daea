"""Lays mentions out as bars in lanes under their text, which is cut into cells at the mentions' edges.

The browser orders right-to-left text, and this knows only enough of that to keep out of its way.
"""

import unicodedata
from bisect import bisect_right, insort
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from operator import attrgetter, itemgetter
from typing import Literal, NamedTuple

import regex

from rerankner.corpus.chains import title
from rerankner.corpus.concept_mentions import named_concepts
from rerankner.corpus.document import Document, Mention, Span
from rerankner.reports.wording import value_words, with_percent

_LONGEST_LINE = 24  # letters of a concept's name, or of the attributes, in a caption
_LABEL_SCALE = 0.72  # a label's letters against the text's; both are monospaced
_START = attrgetter("start")

_LTR, _RTL = r"\p{Bidi_Class=L}", r"\p{Bidi_Class=R}\p{Bidi_Class=AL}"
_PARAGRAPH = regex.compile(r"\P{Bidi_Class=B}+")
_RTL_LETTER, _STARTS_RTL = regex.compile(f"[{_RTL}]"), regex.compile(f"[^{_LTR}{_RTL}\n]*+[{_RTL}]")
_LTR_RUN, _RTL_RUN = regex.compile(f"[{_LTR}][^{_RTL}]*"), regex.compile(f"[{_RTL}][^{_LTR}]*")
_LOOKED_AT = 1000  # characters, for a document's direction
_NUMERIC = r"[\p{Bidi_Class=EN}\p{Bidi_Class=AN}\p{Bidi_Class=ES}\p{Bidi_Class=ET}\p{Bidi_Class=CS}]"
_NUMBER_SO_FAR = regex.compile(f"(?<=({_NUMERIC}{{1,30}})){_NUMERIC}")


class Bar(NamedTuple):
    """The part of a mention that lies under one cell."""

    mention: Mention
    kind: Literal["lead", "bar", "gap"]  # before its first fragment, under one, or between two
    opens: bool  # with the caption


@dataclass(frozen=True)
class Cell:
    text: str
    lanes: Sequence[Bar | None] = ()


class _Extent(NamedTuple):
    """The stretch of text under which a mention's bar and caption may be drawn."""

    start: float
    end: float
    opens: int
    mention: Mention


def caption(mention: Mention) -> str:
    """Its label, and a line each for any concepts and attributes."""
    concepts = [name or id for id, name in named_concepts(mention)]
    attributes = [value_words(name, value) for name, value in (mention.attributes or {}).items() if value is not False]
    lines = (" ".join(", ".join(words).split()) for words in (concepts, attributes) if words)
    cut = (line if len(line) <= _LONGEST_LINE else f"{line[: _LONGEST_LINE - 1]}…" for line in lines)
    return "\n".join([with_percent(title(mention), mention.confidence), *cut])


def caption_lines(document: Document) -> int:
    """For which each of its lanes has room."""
    return max((1 + caption(mention).count("\n") for mention in document.mentions or ()), default=1)


def caption_width(caption: str) -> float:
    """With a space after it, in letters of the text."""
    widths = (sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in line) for line in caption.split("\n"))
    return _LABEL_SCALE * (1 + max(widths))


def cells(document: Document) -> Iterator[Cell]:
    """Their texts, joined, are the document's."""
    text, done = document.text, 0
    for group in _groups(_extents(text, document.mentions or ())):
        lanes = _lanes(group)
        cuts = sorted({offset for extent in group for offset in chain([extent.opens], *extent.mention.spans)})
        yield Cell(text[done : cuts[0]])
        for first, last in pairwise(cuts):
            bars = [_bar(lane, first) for lane in lanes]
            while bars and bars[-1] is None:
                bars.pop()
            yield Cell(text[first:last], bars)
        done = cuts[-1]
    yield Cell(text[done:])


def _extents(text: str, mentions: Sequence[Mention]) -> list[_Extent]:
    if not mentions or not _RTL_LETTER.search(text):
        return [_Extent(_start(m), max(_end(m), _start(m) + _width(m)), _start(m), m) for m in mentions]
    runs, widest = [*_opposite_runs(text)], max(map(_width, mentions))
    return [_bidirectional_extent(text, each, runs, widest) for each in mentions]


def _bidirectional_extent(text: str, mention: Mention, runs: Sequence[Span], widest: float) -> _Extent:
    """A caption may overhang either end. And where a line breaks in a run, any word of it may come to its edge."""
    opens = _number_start(text, _start(mention))  # a caption inside a number would swap its parts
    start, end = opens, _end(mention)
    before, after = _run_at(runs, start - widest), _run_at(runs, end + widest)
    if before != after:
        start, end = before[0] if before else start, after[1] if after else end
    return _Extent(start - widest / 2, end + widest / 2, opens, mention)


def _run_at(runs: Sequence[Span], offset: float) -> Span | None:
    place = bisect_right(runs, offset, key=itemgetter(0))
    return runs[place - 1] if place and offset < runs[place - 1][1] else None


def _width(mention: Mention) -> float:
    return caption_width(caption(mention))


def _groups(extents: Sequence[_Extent]) -> list[list[_Extent]]:
    """Those that could get in one another's way."""
    groups: list[list[_Extent]] = []
    reach = 0.0
    for extent in sorted(extents):
        if not groups or extent.start >= reach:
            groups.append([])
        groups[-1].append(extent)
        reach = max(reach, extent.end)
    return groups


def _lanes(extents: Sequence[_Extent]) -> list[list[_Extent]]:
    """The shortest lie nearest the text, so an inner mention is above the one around it."""
    lanes: list[list[_Extent]] = []
    for extent in sorted(extents, key=lambda each: _end(each.mention) - _start(each.mention)):
        if (lane := next((lane for lane in lanes if _has_room(lane, extent)), None)) is None:
            lanes.append(lane := [])
        insort(lane, extent, key=_START)
    return lanes


def _has_room(lane: Sequence[_Extent], extent: _Extent) -> bool:
    place = bisect_right(lane, extent.start, key=_START)
    return all(other.end <= extent.start or extent.end <= other.start for other in lane[max(0, place - 1) : place + 1])


def _bar(lane: Sequence[_Extent], first: int) -> Bar | None:
    place = bisect_right(lane, first, key=_START)
    if not place or not (extent := lane[place - 1]).opens <= first < _end(mention := extent.mention):
        return None
    is_under = any(left <= first < right for left, right in mention.spans)
    return Bar(mention, "bar" if is_under else "lead" if first < _start(mention) else "gap", first == extent.opens)


def _start(mention: Mention) -> int:
    return mention.spans[0][0]


def _end(mention: Mention) -> int:
    return mention.spans[-1][1]


def _opposite_runs(text: str) -> Iterator[Span]:
    """The stretches that run against their paragraph, whose direction is its first letter's."""
    for paragraph in _PARAGRAPH.finditer(text):
        opposite = _LTR_RUN if _STARTS_RTL.match(text, *paragraph.span()) else _RTL_RUN
        yield from (run.span() for run in opposite.finditer(text, *paragraph.span()))


def _number_start(text: str, offset: int) -> int:
    """Of the number, such as 120/80, that the offset lies in. Otherwise the offset."""
    return found.start(1) if (found := _NUMBER_SO_FAR.match(text, offset)) else offset


def runs_one_way(text: str, start: int, end: int) -> bool:
    """Whether a stretch has no letter that runs against the document, whose direction is its first letter's."""
    return not (_LTR_RUN if _STARTS_RTL.match(text, 0, _LOOKED_AT) else _RTL_RUN).search(text, start, end)


def direction_mark(text: str, start: int) -> str:
    """What to put before an excerpt, so that it runs as its paragraph does, whichever letter it starts with."""
    if _STARTS_RTL.match(text, text.rfind("\n", 0, start) + 1):
        return "\N{RIGHT-TO-LEFT MARK}"
    return "\N{LEFT-TO-RIGHT MARK}" if _STARTS_RTL.match(text, start) else ""
