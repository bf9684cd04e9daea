"""Which way text runs. The browser orders the words, and this knows only enough to keep out of its way."""

from collections.abc import Iterator

import regex

from rerankner.corpus.document import Span

_LTR, _RTL = r"\p{Bidi_Class=L}", r"\p{Bidi_Class=R}\p{Bidi_Class=AL}"
_PARAGRAPH = regex.compile(r"\P{Bidi_Class=B}+")
_RTL_LETTER, _STARTS_RTL = regex.compile(f"[{_RTL}]"), regex.compile(f"[^{_LTR}{_RTL}\n]*+[{_RTL}]")
_LTR_RUN, _RTL_RUN = regex.compile(f"[{_LTR}][^{_RTL}]*"), regex.compile(f"[{_RTL}][^{_LTR}]*")
_NUMERIC = r"[\p{Bidi_Class=EN}\p{Bidi_Class=AN}\p{Bidi_Class=ES}\p{Bidi_Class=ET}\p{Bidi_Class=CS}]"
_NUMBER_SO_FAR = regex.compile(f"(?<=({_NUMERIC}{{1,30}})){_NUMERIC}")


def has_right_to_left(text: str) -> bool:
    return bool(_RTL_LETTER.search(text))


def opposite_runs(text: str) -> Iterator[Span]:
    """The stretches that run against their paragraph, whose direction is its first letter's."""
    for paragraph in _PARAGRAPH.finditer(text):
        opposite = _LTR_RUN if _STARTS_RTL.match(text, *paragraph.span()) else _RTL_RUN
        yield from (run.span() for run in opposite.finditer(text, *paragraph.span()))


def number_start(text: str, offset: int) -> int:
    """Of the number, such as 120/80, that the offset lies in. Otherwise the offset."""
    return found.start(1) if (found := _NUMBER_SO_FAR.match(text, offset)) else offset


def direction_mark(text: str, start: int) -> str:
    """What to put before an excerpt, so that it runs as its paragraph does, whichever letter it starts with."""
    if _STARTS_RTL.match(text, text.rfind("\n", 0, start) + 1):
        return "\N{RIGHT-TO-LEFT MARK}"
    return "\N{LEFT-TO-RIGHT MARK}" if _STARTS_RTL.match(text, start) else ""
