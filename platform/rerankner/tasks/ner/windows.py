"""Cuts a document into the sentences, or parts of long ones, that the network reads."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from rerankner.corpus.document import Document, Mention, Span, word_indices
from rerankner.corpus.text.joins import Joins
from rerankner.corpus.text.segmentation import segment_lazily

# A sentence of more words than a window is read in overlapping windows. Each answers for the mentions
# that start in its stride, and sees a little before them and enough after.
_WINDOW, _STRIDE, _LEAD = 256, 160, 16


@dataclass(frozen=True, slots=True)
class Window:
    words: Sequence[Span]
    answers_for: range  # the words at which its own mentions start


def windows(document: Document, keep_whole: Sequence[Mention] = (), joins: Joins | None = None) -> Iterator[Window]:
    for sentence in segment_lazily(document, keep_whole, joins):
        words, lead = list(islice(sentence, _WINDOW + 1)), 0
        while len(words) > _WINDOW:
            yield Window(words[:_WINDOW], range(lead, _LEAD + _STRIDE))
            words, lead = [*words[_STRIDE:], *islice(sentence, _STRIDE)], _LEAD
        yield Window(words, range(lead, _WINDOW))


def annotated_windows(document: Document, training: bool) -> Iterator[tuple[Window, dict[Mention, list[int]]]]:
    mentions = sorted(document.mentions or ())
    starts = [mention.spans[0][0] for mention in mentions]
    for window in windows(document, mentions if training else ()):
        near = mentions[bisect_left(starts, window.words[0][0]) : bisect_right(starts, window.words[-1][1])]
        yield window, {mention: indices for mention in near if (indices := word_indices(window.words, mention))}
