"""Whether a corpus's ends are inclusive, or its offsets count from 1, where nothing quotes its mentions.

Whole words are the evidence. One text has too little, so the mentions of a whole corpus vote.
"""

from collections import Counter, defaultdict
from typing import Literal

import regex

from rerankner._errors import InputError, quote
from rerankner.corpus.document import Span
from rerankner.corpus.text.words import SPELT

Bounds = Literal["exclusive", "inclusive", "exclusive-from-1", "inclusive-from-1"]

_SHIFTS: dict[Bounds, Span] = {
    "exclusive": (0, 0),
    "inclusive": (0, 1),
    "exclusive-from-1": (-1, -1),
    "inclusive-from-1": (-1, 0),
}
_ONE_WORD = regex.compile(rf"{SPELT}{{2}}", regex.V1)
_VOTERS = 10_000
_MAJORITY = 4  # mentions that another reading mends, for each that it breaks
_NEARLY_ALL = 0.98
_LETTERS = 3  # if the mentions all lack the same letter, it may be an ending that is meant to stay outside


def shifted(span: Span, bounds: Bounds) -> Span:
    at_start, at_end = _SHIFTS[bounds]
    return span[0] + at_start, span[1] + at_end


def splits_a_word(text: str, offset: int) -> bool:
    """Never in Korean, which joins particles to names, or in a script that has no spaces between its words."""
    return offset > 0 and _ONE_WORD.match(text, offset - 1) is not None


def is_trimmed(text: str, span: Span) -> bool:
    start, end = span
    return 0 <= start < end <= len(text) and not text[start].isspace() and not text[end - 1].isspace()


def is_whole_words(text: str, span: Span) -> bool:
    return is_trimmed(text, span) and not splits_a_word(text, span[0]) and not splits_a_word(text, span[1])


class Votes:
    def __init__(self) -> None:
        self._spans = self._whole = 0
        self._broken: Counter[Bounds] = Counter()  # of the spans that are whole as stated
        self._mended: dict[Bounds, Counter[str]] = defaultdict(Counter)  # of the others, by the letter that they gain
        self._cases: dict[Bounds, tuple[str, str, str]] = {}

    def add(self, place: str, text: str, span: Span) -> None:
        if self._spans == _VOTERS:
            return
        was_whole = is_whole_words(text, span)
        self._spans, self._whole = self._spans + 1, self._whole + was_whole
        for bounds in _SHIFTS:
            start, end = moved = shifted(span, bounds)
            if is_whole_words(text, moved) == was_whole:
                continue
            if was_whole:
                self._broken[bounds] += 1
            else:
                self._mended[bounds][text[start if start < span[0] else end - 1]] += 1
                self._cases.setdefault(bounds, (place, quote(text[slice(*span)]), quote(text[start:end])))

    def verdict(self) -> tuple[Bounds, str] | None:
        """Other bounds than those stated, with a case, if they are beyond doubt. It refuses if they are only likely."""
        gains = Counter({bounds: letters.total() for bounds, letters in self._mended.items()})
        likely = [
            bounds
            for bounds, gain in gains.most_common()
            if gain > _MAJORITY * self._broken[bounds] and 2 * gain > self._spans - self._whole
        ]
        if not likely:
            return None
        bounds, *rivals = likely
        place, stated, meant = self._cases[bounds]
        fitting = self._whole + gains[bounds] - self._broken[bounds]
        if not rivals and fitting >= _NEARLY_ALL * self._spans and len(self._mended[bounds]) >= _LETTERS:
            return bounds, f"{place}, {meant} for {stated}"
        raise InputError(
            f"{place}: a mention's offsets hold {stated}, which is not whole words. They may be off by one, and mean "
            f"{meant}. If {stated} is right, set `bounds` to exclusive.\nIf {meant} is, add: --set bounds={bounds}"
        )
