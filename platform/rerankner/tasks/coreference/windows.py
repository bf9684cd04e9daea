"""Cuts a document into the runs of sentences that the network reads, and says what each is shown of the text before."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from rerankner.corpus.document import Document, Mention, Span, word_indices
from rerankner.corpus.text.segmentation import Segmenter

_WINDOW = 192  # new words
_CONTEXT_WORDS, _REMINDER_WORDS = 40, 80
_NAMES_A_CHAIN, _WORDS_A_NAME = 3, 4
_CHAINS_KEPT = 200
_BETWEEN_CHAINS, _BEFORE_TEXT = ";", ":"


def windows(document: Document, segmenter: Segmenter, keep_whole: Sequence[Mention] = ()) -> Iterator[list[Span]]:
    """Whole sentences, unless one is longer than a window."""
    window: list[Span] = []
    for sentence in segmenter.sentences(document, keep_whole):
        while words := list(islice(sentence, _WINDOW)):
            if len(window) + len(words) > _WINDOW:
                yield window
                window = []
            window += words
    if window:
        yield window


def annotated_windows(
    document: Document, segmenter: Segmenter, training: bool
) -> Iterator[tuple[list[Span], dict[Mention, list[int]]]]:
    mentions = sorted(mention for mention in document.mentions or () if len(mention.spans) == 1)
    starts = [mention.spans[0][0] for mention in mentions]
    for window in windows(document, segmenter, mentions if training else ()):
        near = mentions[bisect_left(starts, window[0][0]) : bisect_right(starts, window[-1][1])]
        yield window, {mention: indices for mention in near if (indices := word_indices(window, mention))}


class Preamble(NamedTuple):
    words: tuple[str, ...]
    owners: tuple[int, ...]  # each word's chain, counted from 1, or 0
    chains: list[Hashable]  # what those numbers stand for


@dataclass
class _Chain:
    first_seen: int
    last_seen: int = 0
    names: Counter[tuple[str, ...]] = field(default_factory=Counter)

    def reminder(self) -> list[str]:
        """Weighing by letters as well as by count lets a name in beside the pronouns."""
        by_weight = sorted(self.names, key=lambda name: -self.names[name] * len("".join(name)))
        distinct = {" ".join(name).lower(): name for name in reversed(by_weight)}.values()
        return [word for name in sorted(distinct, key=by_weight.index)[:_NAMES_A_CHAIN] for word in name]


class Discourse:
    def __init__(self) -> None:
        self._read = 0
        self._context: list[tuple[str, Hashable]] = []
        self._chains: dict[Hashable, _Chain] = {}

    def preamble(self) -> Preamble:
        reminders: list[tuple[int, list[tuple[str, Hashable]]]] = []
        room = _REMINDER_WORDS
        for name, chain in self._chains.items():
            if chain.first_seen >= self._read - len(self._context):
                continue  # all of it is in view
            if (room := room - len(words := chain.reminder()) - 1) < 0:
                break
            reminders.append((chain.last_seen, [*((word, name) for word in words), (_BETWEEN_CHAINS, None)]))
        shown = [pair for _, pairs in sorted(reminders, key=lambda each: each[0]) for pair in pairs]
        shown = [*shown[:-1], *[(_BEFORE_TEXT, None)] * bool(shown), *self._context]
        names = dict.fromkeys(name for _, name in shown if name is not None)
        numbers = {name: number for number, name in enumerate(names, start=1)}
        return Preamble(tuple(word for word, _ in shown), tuple(numbers.get(name, 0) for _, name in shown), [*names])

    def read(self, words: Sequence[str], mentions: Iterable[tuple[int, int, Hashable]]) -> None:
        """Takes in a window's new words, and the first word, last word and chain of each mention in them."""
        owners: list[Hashable] = [None] * len(words)
        for first, last, name in sorted(mentions, key=lambda mention: (mention[0], -mention[1])):
            owners[first : last + 1] = [name] * (last + 1 - first)
            chain = self._chains.setdefault(name, _Chain(self._read + first))
            chain.last_seen = self._read + first
            chain.names[tuple(words[first : last + 1][:_WORDS_A_NAME])] += 1
        self._read += len(words)
        self._context = [*self._context, *zip(words, owners, strict=True)][-_CONTEXT_WORDS:]

        def remoteness(item: tuple[Hashable, _Chain]) -> float:
            return (self._read - item[1].last_seen + _CONTEXT_WORDS) / math.pow(item[1].names.total(), 1.5)

        self._chains = dict(sorted(self._chains.items(), key=remoteness)[:_CHAINS_KEPT])
