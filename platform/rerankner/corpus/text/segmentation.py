"""Cuts a document into sentences of words, keeping the corpus's own where it has them.

Layout ends a sentence too: at headings, list items and fields, but not inside wrapped prose.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import groupby, pairwise, takewhile
from typing import Any, NamedTuple, Self

import regex
import sentencex

from rerankner.corpus.document import Document, Mention, Span, words_touched
from rerankner.corpus.text.abbreviations import is_abbreviation, learn_abbreviations
from rerankner.corpus.text.inner_cuts import InnerCut, cut_inside, learn_inner_cuts
from rerankner.corpus.text.tidying import tidied
from rerankner.corpus.text.words import Joins, joined, pieces

_LINE_ENDS = "\n\r\v\f\x85\u2028\u2029"
_INSIDE_A_WORD = regex.compile(r"[\p{Quotation_Mark}\p{Cf}](?<=\w.)(?=\w)")
_HIDDEN = regex.compile(rf"[\p{{Ps}}\p{{Pe}}\p{{Quotation_Mark}}`\p{{Cf}}{_LINE_ENDS}]")
_OPENING = regex.compile(r"(?:[\p{Ps}\s]|(?<=\s)[\p{Quotation_Mark}`]+(?!\s))*", regex.REVERSE)
_SLICE, _CONTEXT = 20_000, 200

_LINE = regex.compile(rf"(?P<text>[^{_LINE_ENDS}]*)(?:\r\n|[{_LINE_ENDS}]|\Z)")
_MARKER = regex.compile(
    r"(?:[•◦▪▫■□●○‣⁃·►▶➢✓✔☐☑☒\uf0a7\uf0b7]\s*|(?:[-*+>–—]|#{1,6}|\d{1,3}[.)]|\(?[a-z]\)|\(\d{1,3}\))\s+)"  # noqa: RUF001
    r"(?:\[[ xX]\]\s+)?"
)
_FIELD = regex.compile(r"\p{L}[\w/()'-]{0,24}(?: [\w/()'&-]{1,24}){0,3}:(?!\S)")
_FULL_STOP = regex.compile(r"""\p{Sentence_Terminal}[\p{Pe}\p{Pf}"']*(?:$| +[^\p{Ll}\d\s])|[。\uff01\uff1f]""")
_LAST_STOP = regex.compile(r"""[\p{Sentence_Terminal}:][\p{Pe}\p{Pf}"']*""", regex.REVERSE)
_LAST_HYPHEN = regex.compile(r"\w[-\u2010]", regex.REVERSE)
_INDENT = regex.compile(rf"(?<=(?:\A|[{_LINE_ENDS}])[ \t\xa0]{{0,40}})")
_SEPARATOR = regex.compile(r"(?<!\d),|,(?!\d)|[;|•、，；]|\t+")  # noqa: RUF001

_NEAR = 4  # lines on each side
_NARROWEST, _FULL = 30, 0.85  # a margin in characters, and how near to it a wrapped line comes
_CAPITALS = 0.85
_WIDEST, _FEWEST_ITEMS, _WORDS_AN_ITEM = 160, 3, 2  # a margin in characters; and of a list with an item a line
_LIST_ITEMS, _ITEM_LENGTH, _MEAN_ITEM_LENGTH = 12, 80, 32


@dataclass(frozen=True, kw_only=True)
class Segmenter:
    """How to cut text that has no sentences or no tokens of its own."""

    language: str = "en"
    lines: bool = False  # whether each line is a sentence
    joins: Joins | None = None
    abbreviations: tuple[str, ...] = ()
    inner_cuts: tuple[InnerCut, ...] = ()

    def fitted(self, documents: Sequence[Document]) -> Self:
        """So that mentions like those of these documents can be reached in raw text."""
        return replace(self, abbreviations=learn_abbreviations(documents), inner_cuts=learn_inner_cuts(documents))

    def spec(self) -> dict[str, Any]:
        """Only what differs from the default."""
        return {
            each.name: value for each in fields(self) if (value := getattr(self, each.name)) and value != each.default
        }

    def sentences(self, document: Document, keep_whole: Sequence[Mention] = ()) -> Iterator[Iterator[Span]]:
        """The words of each sentence. Finish with one before taking the next.

        Training passes its gold as `keep_whole`: words are then split at the mentions' boundaries, and no
        sentence ends inside a mention. Text to be scored is segmented without it.
        """
        is_cut = document.sentences is not None and document.tokens is not None
        text = document.text if is_cut else tidied(document.text)
        if document.sentences is None:
            breaks = self._breaks(text)
        else:
            breaks = sorted({offset for span in document.sentences for offset in span})
        cuts = {offset for mention in keep_whole for span in mention.spans for offset in span}
        words: Iterable[Span] | None = document.tokens
        if words is None:
            words = joined(text, self.joins) if self.joins else pieces(text)
            words = cut_inside(text, words, self.inner_cuts) if self.inner_cuts else words
            words = _with_edges(text, words, keep_whole)
            cuts.update(breaks if document.sentences else ())

        inside = {
            index
            for mention in keep_whole
            for index in range(bisect_right(breaks, mention.spans[0][0]), bisect_left(breaks, mention.spans[-1][1]))
        }
        breaks = [offset for index, offset in enumerate(breaks) if index not in inside]
        words = _split(words, sorted(cuts)) if cuts else words
        visible = (word for word in words if document.text[word[0] : word[1]].strip())
        return (group for _, group in groupby(visible, key=lambda word: bisect_right(breaks, word[0])))

    def _breaks(self, text: str) -> list[int]:
        breaks = [*_line_starts(text)] if self.lines else sorted({*_line_breaks(text), *self._full_stops(text)})
        return sorted({*breaks, *_list_breaks(text, breaks)})

    def _full_stops(self, text: str) -> Iterator[int]:
        """sentencex ends no sentence between paired marks, so a stray 5' or ( would swallow pages. It is shown none.

        Nor is it shown line ends, so that prose is cut alike however it is wrapped.
        """
        for start in range(0, len(text), _SLICE):  # its time grows faster than its input
            shift = max(0, start - _CONTEXT)
            part = text[shift : start + _SLICE + _CONTEXT]
            shown = _HIDDEN.sub(" ", _INSIDE_A_WORD.sub("x", part))
            first = 0
            for sentence in sentencex.get_sentence_boundaries(self.language, shown):
                if is_abbreviation(part, first, end := sentence["end_index"], self.abbreviations):
                    continue
                first = end
                if start < shift + end <= start + _SLICE:
                    opening = _OPENING.match(part, 0, end)  # it belongs to the sentence that follows
                    yield shift + (opening.start() if opening and part[end : end + 1].strip() else end)


segment_lazily = Segmenter().sentences


def segment(document: Document, keep_whole: Sequence[Mention] = ()) -> list[list[Span]]:
    """The words of each sentence, by the default rules."""
    return [list(words) for words in segment_lazily(document, keep_whole)]


def _with_edges(text: str, words: Iterable[Span], mentions: Sequence[Mention]) -> Iterable[Span]:
    """An invisible character is no word, unless a mention starts or ends with it."""
    edges = {(at, at + 1) for mention in mentions for start, end in mention.spans for at in (start, end - 1)}
    if not (hidden := [edge for edge in edges if not text[edge[0]].isprintable()]):
        return words
    found = list(words)
    return sorted(found + [edge for edge in hidden if not words_touched(found, Mention(spans=(edge,), label=""))])


def _split(words: Iterable[Span], cuts: Sequence[int]) -> Iterable[Span]:
    for start, end in words:
        yield from pairwise([start, *cuts[bisect_right(cuts, start) : bisect_left(cuts, end)], end])


class _Line(NamedTuple):
    start: int
    width: int  # with its indent
    text: str  # without
    item: str | None  # "marker" for a bullet or a number, and "field" for a name and a colon
    has_stop: bool

    @property
    def is_finished(self) -> bool:
        return _LAST_STOP.match(self.text) is not None


def _line_starts(text: str) -> Iterator[int]:
    return (match.start() for match in _LINE.finditer(text))


def _line_breaks(text: str) -> Iterator[int]:
    """The start of each line that does not go on from the one before."""
    for is_spaced, paragraphs in groupby(_paragraphs(text), key=lambda lines: len(lines) == 1):
        for lines in [[line for [line] in paragraphs]] if is_spaced else paragraphs:
            items = {*_items(lines)}
            for index, line in enumerate(lines):
                if index and _has_hyphen(lines[index - 1], line):
                    continue
                may_go_on = index and index not in items and (not is_spaced or _is_wrapped(lines, index))
                if not (may_go_on and _goes_on(lines, index)):
                    yield line.start


def _paragraphs(text: str) -> Iterator[list[_Line]]:
    for has_text, matches in groupby(_LINE.finditer(text), key=lambda match: bool(match["text"].strip())):
        if has_text:
            yield [_line(match.start(), match["text"]) for match in matches]


def _line(start: int, raw: str) -> _Line:
    text = raw.strip()
    after_marker = marker_end(text, 0)
    item = "marker" if after_marker else "field" if _FIELD.match(text) else None
    return _Line(start, len(raw.rstrip()), text, item, bool(_FULL_STOP.search(text, after_marker)))


def _has_hyphen(above: _Line, line: _Line) -> bool:
    """Whether a word goes on from one line to the next. A hyphen before a capital may be a minus, as in "HIV-"."""
    is_compound = not (line.item or line.text[0].isupper()) and _LAST_HYPHEN.match(above.text) is not None
    return is_compound or above.text.endswith("\xad")


def _is_full(lines: Sequence[_Line], index: int) -> bool:
    """Whether the line above had no room for this one's first word."""
    with_next_word = lines[index - 1].width + 1 + len(lines[index].text.split(maxsplit=1)[0])
    margin = max(each.width for each in lines[max(0, index - _NEAR) : index + _NEAR])
    return with_next_word > max(_NARROWEST, _FULL * margin)


def _is_wrapped(lines: Sequence[_Line], index: int) -> bool:
    """Whether lines with blank ones between them are double-spaced prose here, and not headings or paragraphs."""
    near = range(max(1, index - _NEAR), min(index + _NEAR, len(lines)))
    if lines[index - 1].width > _WIDEST or lines[index - 1].is_finished or not _is_full(lines, index):
        return False
    return any(lines[at].text[0].islower() and not lines[at - 1].is_finished and _is_full(lines, at) for at in near)


def _items(lines: Sequence[_Line]) -> Iterator[int]:
    """The lines of each list that ends in a full stop, and would so pass for one sentence that was broken by hand."""
    ends = [index + 1 for index, line in enumerate(lines) if line.is_finished]
    for start, end in pairwise([0, *ends]):
        run = lines[start:end]
        if len(run) < _FEWEST_ITEMS or any(above.has_stop or _has_hyphen(above, line) for above, line in pairwise(run)):
            continue
        is_ragged = sum(_is_full(lines, index) for index in range(start + 1, end)) < _FULL * (len(run) - 1)
        is_terse = sum(len(each.text.split()) for each in run) <= _WORDS_AN_ITEM * len(run)
        has_opening = any(each.text[0].isupper() and len(each.text.split()) > _WORDS_AN_ITEM for each in run)
        if is_terse or (is_ragged and not has_opening):
            yield from range(start, end)


def _goes_on(lines: Sequence[_Line], index: int) -> bool:
    above, line, near = lines[index - 1], lines[index], lines[max(0, index - _NEAR) : index + _NEAR]
    is_full = _is_full(lines, index)
    in_prose = any(each.has_stop for each in near)
    if line.item and not (is_full and in_prose and sum(each.item == line.item for each in near) == 1):
        return False  # one alone, in wrapped prose, is a dash or a colon that happened to land there
    capitalised = [each for each in near if each.text[0].isupper() and not each.text.isupper()]
    if line in capitalised and len(capitalised) > max(_NEAR - 1, _CAPITALS * len(near)):
        return False  # wrapping would not start so many lines with a capital
    if is_full:
        return in_prose or (line.text[0].islower() and any(each.text[0].isupper() or each.item for each in near))
    # A short line may still be broken by hand, if lines in lower case lead on from it to a full stop.
    rest = takewhile(lambda each: each.text[0].islower(), lines[index : index + 2 * _NEAR])
    return not above.text.endswith(":") and any(each.has_stop for each in rest)


def marker_end(text: str, start: int) -> int:
    """Where the bullet or number ends, if one starts a line at this offset."""
    return match.end() if (match := _MARKER.match(text, start)) and _INDENT.match(text, start) else start


def _list_breaks(text: str, breaks: Sequence[int]) -> Iterator[int]:
    """The start of each item in a long run of short ones. `breaks` are the other ends of sentences, in order."""
    run: list[int] = []
    for end in (*(match.end() for match in _SEPARATOR.finditer(text)), len(text) + _ITEM_LENGTH + 1):
        if run and (end - run[-1] > _ITEM_LENGTH or bisect_left(breaks, run[-1]) != bisect_left(breaks, end)):
            if len(run) >= _LIST_ITEMS and run[-1] - run[0] <= _MEAN_ITEM_LENGTH * (len(run) - 1):
                yield from run
            run = []
        run.append(end)
