"""Cuts a document into the sentences, or parts of long ones, that the network reads."""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, dropwhile, islice

from rerankner.corpus.document import Document, Mention, Span, word_indices
from rerankner.corpus.text.segmentation import Segmenter, marker_end
from rerankner.corpus.text.tidying import unescaped

WIDEST = 256  # words
_RUN_ON, _USUAL_SENTENCE = 128, 32


@dataclass(frozen=True, slots=True)
class Window:
    words: Sequence[Span]
    answers_for: range  # the words at which its own mentions start

    @property
    def own(self) -> Sequence[Span]:
        return self.words[self.answers_for.start : self.answers_for.stop]


def windows(
    document: Document, segmenter: Segmenter, keep_whole: Sequence[Mention] = (), width: int | None = WIDEST
) -> Iterator[Window]:
    """A sentence of over twice that `width` is read in overlapping windows of that many words.

    Each answers for the mentions that start in its stride, and sees a little before them and enough after.
    A model that does not know how long its training sentences were is taken to have seen usual sentences.
    """
    is_raw, starts = document.sentences is None, {mention.spans[0][0] for mention in keep_whole}
    width = width if is_raw else WIDEST
    size, whole = (width, min(2 * width, WIDEST)) if width else (_USUAL_SENTENCE, _RUN_ON)
    stride, lead = size * 5 // 8, size // 16
    text = unescaped(document.text)
    for sentence in segmenter.sentences(document, keep_whole):
        rest = _without_marker(text, sentence, starts) if is_raw else sentence
        words, first = list(islice(rest, whole + 1)), 0
        while len(words) > (size if first else whole):
            yield Window(words[:size], range(first, lead + stride))
            words, first = [*words[stride:], *islice(rest, stride)], lead
        if words:
            yield Window(words, range(first, WIDEST))


def _without_marker(text: str, sentence: Iterator[Span], mention_starts: set[int]) -> Iterator[Span]:
    first = next(sentence)
    end = marker_end(text, first[0])
    return dropwhile(lambda word: word[1] <= end and word[0] not in mention_starts, chain([first], sentence))


def with_neighbours(found: Iterable[Window], words: int) -> Iterator[tuple[Window, list[Span], list[Span]]]:
    """Each window of a document, with up to this many words from before it and from after it."""
    waiting: deque[Window] = deque()
    before: deque[Span] = deque(maxlen=words + WIDEST)  # a window may begin inside the one before it

    def after() -> list[Span]:
        following = (word for window in islice(waiting, 1, None) for word in window.own)
        return [*islice(dropwhile(lambda word: word <= waiting[0].words[-1], following), words)]

    for window in chain(found, [None]):
        waiting.extend([window] if window else [])
        while waiting and (len(seen := after()) == words or not window):
            first = waiting.popleft()
            earlier = dropwhile(first.words[0].__le__, reversed(before))
            yield first, [*islice(earlier, words)][::-1], seen
            before.extend(first.own)


def gold_in(document: Document) -> Callable[[Window], dict[Mention, list[int]]]:
    """Gives the document's mentions that lie in a window, with their words."""
    mentions = sorted(document.mentions or ())
    starts = [mention.spans[0][0] for mention in mentions]

    def inside(window: Window) -> dict[Mention, list[int]]:
        near = mentions[bisect_left(starts, window.words[0][0]) : bisect_right(starts, window.words[-1][1])]
        return {mention: indices for mention in near if (indices := word_indices(window.words, mention))}

    return inside
