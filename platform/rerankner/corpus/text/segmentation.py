"""Cuts a document into sentences of words, keeping the corpus's own where it has them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise

import regex
import sentencex

from rerankner.corpus.document import Document, Mention, Span
from rerankner.corpus.text.joins import Joins, joined

# A run of letters and digits, or else one visible character. Scripts that are written without spaces
# go a character at a time.
_WORD = regex.compile(
    r"[[\p{L}\p{N}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]+|(?![\s\x1c-\x1f])\X", regex.VERSION1
)
_APOSTROPHE = regex.compile(r"\p{Quotation_Mark}(?<=\w.)(?=\w)")
_PAIRED = regex.compile(r"[\p{Ps}\p{Pe}\p{Quotation_Mark}`]")
_OPENING = regex.compile(r"(?:[\p{Ps}\s]|(?<=\s)[\p{Quotation_Mark}`]+(?!\s))*", regex.REVERSE)
_SLICE, _CONTEXT = 20_000, 200


def segment(document: Document, keep_whole: Sequence[Mention] = ()) -> list[list[Span]]:
    """The words of each sentence.

    Training passes its gold as `keep_whole`: words are then split at the mentions' boundaries, and no
    sentence ends inside a mention. Text to be scored is segmented without it.
    """
    return [list(words) for words in segment_lazily(document, keep_whole)]


def segment_lazily(
    document: Document, keep_whole: Sequence[Mention] = (), joins: Joins | None = None
) -> Iterator[Iterator[Span]]:
    """The same, for a text too long to hold the words of. Finish with a sentence before taking the next."""
    text = document.text
    if document.sentences is None:
        breaks = sorted(set(_sentence_breaks(text)))
    else:
        breaks = sorted({offset for span in document.sentences for offset in span})
    cuts = {offset for mention in keep_whole for span in mention.spans for offset in span}
    words: Iterable[Span] | None = document.tokens
    if words is None:
        words = joined(text, pieces(text), joins) if joins else pieces(text)
        cuts.update(breaks if document.sentences else ())

    inside = {
        index
        for mention in keep_whole
        for index in range(bisect_right(breaks, mention.spans[0][0]), bisect_left(breaks, mention.spans[-1][1]))
    }
    breaks = [offset for index, offset in enumerate(breaks) if index not in inside]
    visible = (word for word in (_split(words, sorted(cuts)) if cuts else words) if text[word[0] : word[1]].strip())
    return (group for _, group in groupby(visible, key=lambda word: bisect_right(breaks, word[0])))


def pieces(text: str) -> Iterator[Span]:
    """The smallest words that the text is ever cut into."""
    return (match.span() for match in _WORD.finditer(text))


def _sentence_breaks(text: str) -> Iterator[int]:
    """sentencex ends no sentence between paired marks, so a stray 5' or ( would swallow pages. It is shown none."""
    for start in range(0, len(text), _SLICE):  # its time grows faster than its input
        shift = max(0, start - _CONTEXT)
        part = text[shift : start + _SLICE + _CONTEXT]
        for sentence in sentencex.get_sentence_boundaries("en", _PAIRED.sub(" ", _APOSTROPHE.sub("x", part))):
            end = sentence["end_index"]
            if start < shift + end <= start + _SLICE:
                opening = _OPENING.match(part, 0, end)  # it belongs to the sentence that follows
                yield shift + (opening.start() if opening and part[end : end + 1].strip() else end)


def _split(words: Iterable[Span], cuts: Sequence[int]) -> Iterable[Span]:
    for start, end in words:
        yield from pairwise([start, *cuts[bisect_right(cuts, start) : bisect_left(cuts, end)], end])
