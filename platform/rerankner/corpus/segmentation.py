"""Cuts a document into sentences of words, keeping the corpus's own where it has them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise

import regex
import sentencex

from rerankner.corpus.document import Document, Mention, Span

# A run of letters and digits, or else one visible character. Scripts that are written without spaces
# go a character at a time.
_WORD = regex.compile(
    r"[[\p{L}\p{N}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]+|(?![\s\x1c-\x1f])\X", regex.VERSION1
)


def segment(document: Document, keep_whole: Sequence[Mention] = ()) -> list[list[Span]]:
    """The words of each sentence.

    Training passes its gold as `keep_whole`: words are then split at the mentions' boundaries, and no
    sentence ends inside a mention. Text to be scored is segmented without it.
    """
    text = document.text
    if document.sentences is None:
        breaks = [bound["end_index"] for bound in sentencex.get_sentence_boundaries("en", text)]
    else:
        breaks = sorted({offset for span in document.sentences for offset in span})
    cuts = {offset for mention in keep_whole for span in mention.spans for offset in span}
    words = document.tokens
    if words is None:
        words = tuple(match.span() for match in _WORD.finditer(text))
        cuts.update(breaks if document.sentences else ())

    inside = {
        index
        for mention in keep_whole
        for index in range(bisect_right(breaks, mention.spans[0][0]), bisect_left(breaks, mention.spans[-1][1]))
    }
    breaks = [offset for index, offset in enumerate(breaks) if index not in inside]
    visible = (word for word in _split(words, sorted(cuts)) if text[word[0] : word[1]].strip())
    return [list(group) for _, group in groupby(visible, key=lambda word: bisect_right(breaks, word[0]))]


def _split(words: Iterable[Span], cuts: Sequence[int]) -> Iterable[Span]:
    for start, end in words:
        yield from pairwise([start, *cuts[bisect_right(cuts, start) : bisect_left(cuts, end)], end])
