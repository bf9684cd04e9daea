"""Cuts a document into the runs of sentences that the network reads."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import islice

from rerankner.corpus.document import Document, Mention, Span, word_indices
from rerankner.corpus.text.joins import Joins
from rerankner.corpus.text.segmentation import segment_lazily

_WINDOW = 192  # new words


def windows(document: Document, keep_whole: Sequence[Mention] = (), joins: Joins | None = None) -> Iterator[list[Span]]:
    """Whole sentences, unless one is longer than a window."""
    window: list[Span] = []
    for sentence in segment_lazily(document, keep_whole, joins):
        while words := list(islice(sentence, _WINDOW)):
            if len(window) + len(words) > _WINDOW:
                yield window
                window = []
            window += words
    if window:
        yield window


def annotated_windows(document: Document, training: bool) -> Iterator[tuple[list[Span], dict[Mention, list[int]]]]:
    mentions = sorted(mention for mention in document.mentions or () if len(mention.spans) == 1)
    starts = [mention.spans[0][0] for mention in mentions]
    for window in windows(document, mentions if training else ()):
        near = mentions[bisect_left(starts, window[0][0]) : bisect_right(starts, window[-1][1])]
        yield window, {mention: indices for mention in near if (indices := word_indices(window, mention))}
