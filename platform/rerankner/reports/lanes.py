"""Lays mentions out as bars in lanes under their text, in cells that a browser can wrap like words."""

import re
import unicodedata
from bisect import bisect_right, insort
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from rerankner.corpus.chains import title
from rerankner.corpus.document import Document, Mention

_LABEL_SCALE = 0.72  # a label's letters against the text's; both are monospaced
_CELL_BREAK = re.compile(r"(?<=\s)(?=\S)|(?=[\r\n])|(?<=[\r\n])")
_LONGEST_CELL = 24  # so that a script without spaces can wrap


class Bar(NamedTuple):
    """The part of a mention that lies under one cell."""

    mention: Mention
    gap: bool  # between two of its fragments
    opens: bool
    closes: bool


@dataclass(frozen=True)
class Cell:
    text: str
    lanes: Sequence[Bar | None] = ()


def caption(mention: Mention) -> str:
    return title(mention) if mention.confidence is None else f"{title(mention)} {mention.confidence:.0%}"


def cells(document: Document) -> Iterator[Cell]:
    """Their texts, joined, are the document's."""
    text, done = document.text, 0
    for group in _groups(document.mentions or ()):
        lanes = _lanes(group)
        start, end = group[0].spans[0][0], max(mention.spans[-1][1] for mention in group)
        yield Cell(text[done:start])
        cuts = {offset for mention in group for span in mention.spans for offset in span}
        cuts.update(match.start() for match in _CELL_BREAK.finditer(text, start, end))
        for left, right in pairwise(sorted(cuts)):
            for first, last in pairwise([*range(left, right, _LONGEST_CELL), right]):
                bars = [_bar(lane, first, last) for lane in lanes]
                while bars and (bars[-1] is None or text[first] in "\r\n"):
                    bars.pop()
                yield Cell(text[first:last], bars)
        done = end
    yield Cell(text[done:])


def _reach(mention: Mention) -> float:
    """Where its bar or its caption ends, whichever is later."""
    width = sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in caption(mention))
    return max(mention.spans[-1][1], mention.spans[0][0] + _LABEL_SCALE * (width + 1))


def _groups(mentions: Sequence[Mention]) -> list[list[Mention]]:
    """Runs of mentions that could get in one another's way."""
    groups: list[list[Mention]] = []
    reach = 0.0
    for mention in sorted(mentions):
        if not groups or mention.spans[0][0] >= reach:
            groups.append([])
        groups[-1].append(mention)
        reach = max(reach, _reach(mention))
    return groups


def _lanes(mentions: Sequence[Mention]) -> list[list[Mention]]:
    """The shortest lie nearest the text, so an inner mention is above the one around it."""
    lanes: list[list[Mention]] = []
    for mention in sorted(mentions, key=lambda each: each.spans[-1][1] - each.spans[0][0]):
        if (lane := next((lane for lane in lanes if _has_room(lane, mention)), None)) is None:
            lanes.append(lane := [])
        insort(lane, mention, key=_start)
    return lanes


def _has_room(lane: Sequence[Mention], mention: Mention) -> bool:
    place = bisect_right(lane, _start(mention), key=_start)
    neighbours = lane[max(0, place - 1) : place + 1]
    return all(_reach(other) <= _start(mention) or _reach(mention) <= _start(other) for other in neighbours)


def _bar(lane: Sequence[Mention], first: int, last: int) -> Bar | None:
    place = bisect_right(lane, first, key=_start)
    if not place or (mention := lane[place - 1]).spans[-1][1] <= first:
        return None
    gap = not any(left <= first < right for left, right in mention.spans)
    return Bar(mention, gap, opens=first == _start(mention), closes=last == mention.spans[-1][1])


def _start(mention: Mention) -> int:
    return mention.spans[0][0]
