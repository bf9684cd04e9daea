"""What the fact head is asked: which pairs of mentions, about which attributes and relations.

An attribute is a question about the pair of a mention with itself.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rerankner.corpus.document import Value
from rerankner.corpus.reading.limits import in_groups

Kind = Literal["attribute", "relation", "concept relation"]

_WORDS_A_BLOCK, _MENTIONS_A_BLOCK = 512, 64


@dataclass(frozen=True)
class Channel:
    """One of the head's logits: an attribute's value, or a relation's label."""

    kind: Kind
    name: str
    ends: tuple[tuple[int, int], ...]  # the labels of a head and a tail that it had in training, counted from 0
    value: Value = True
    required: bool = False  # every mention of those labels had some value of this attribute
    weight: int = 1  # of its loss


@dataclass(frozen=True)
class FactSchema:
    channels: tuple[Channel, ...]
    sentences_apart: int = 0  # the most, for two mentions that may be related
    mentions_apart: int = 0

    def has(self, kind: Kind) -> bool:
        return any(channel.kind == kind for channel in self.channels)

    def of_kind(self, kind: Kind) -> NDArray[np.bool_]:
        return np.array([channel.kind == kind for channel in self.channels])

    def allowed(
        self, head: NDArray[np.int64], tail: NDArray[np.int64], is_self: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        """[pair, channel], from the pairs' labels."""
        rows, channels = self._by_labels
        beyond = len(rows) - 1
        return np.asarray(
            channels[rows[head.clip(max=beyond), tail.clip(max=beyond)]]
            & (self.of_kind("attribute") == is_self[:, None])
        )

    @cached_property
    def _by_labels(self) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """For two labels, a row of the second table. Row 0 allows nothing."""
        pairs = sorted({pair for channel in self.channels for pair in channel.ends})
        rows = np.zeros([max(map(max, pairs)) + 2] * 2, np.intp)
        rows[*zip(*pairs, strict=True)] = np.arange(1, len(pairs) + 1)
        channels = np.zeros((len(pairs) + 1, len(self.channels)), bool)
        for number, channel in enumerate(self.channels):
            channels[rows[*zip(*channel.ends, strict=True)], number] = True
        return rows, channels


class Placed(NamedTuple):
    """A mention, in its sentence."""

    words: Sequence[int]
    label: int  # from 0


class Stretch(NamedTuple):
    """A sentence that has mentions, or a part of a long one."""

    words: int
    sentence: int
    mentions: Sequence[Placed]  # in the order of the text


class PairArrays(NamedTuple):
    """The head's input besides the states, for some stretches end to end. Portable models have these very names."""

    sentence: NDArray[np.int64]  # [word]
    inside: NDArray[np.float32]  # [mention, word]
    first: NDArray[np.int64]  # [mention]
    last: NDArray[np.int64]
    label: NDArray[np.int64]
    head: NDArray[np.int64]  # [pair]
    tail: NDArray[np.int64]
    allowed: NDArray[np.bool_]  # [pair, channel]


class Block(NamedTuple):
    stretches: range
    first_mention: int  # among those of all the stretches
    arrays: PairArrays


def blocks(schema: FactSchema, stretches: Sequence[Stretch]) -> Iterator[Block]:
    """Each pair is in one: that of its later mention. Their size is bounded, so the work grows as the text does."""
    starts = [*accumulate((len(each.mentions) for each in stretches), initial=0)]
    runs = (
        (number, range(at, min(at + _MENTIONS_A_BLOCK, starts[number + 1])))
        for number in range(len(stretches))
        for at in range(starts[number], starts[number + 1], _MENTIONS_A_BLOCK)
    )

    def size(run: tuple[int, range]) -> int:
        return max(stretches[run[0]].words, len(run[1]) * _WORDS_A_BLOCK // _MENTIONS_A_BLOCK)

    for group in in_groups(runs, size, _WORDS_A_BLOCK):
        (first, opening), (last, closing) = group[0], group[-1]
        earliest, words = stretches[first].sentence - schema.sentences_apart, 0
        while (
            first
            and stretches[first - 1].sentence >= earliest
            and starts[first] > opening.start - schema.mentions_apart
            and words < _WORDS_A_BLOCK
        ):
            first, words = first - 1, words + stretches[first - 1].words
        later = range(opening.start - starts[first], closing.stop - starts[first])
        if len((arrays := _arrays(schema, stretches[first : last + 1], later)).head):
            yield Block(range(first, last + 1), starts[first], arrays)


def _arrays(schema: FactSchema, stretches: Sequence[Stretch], later: range) -> PairArrays:
    offsets = accumulate((each.words for each in stretches), initial=0)
    mentions = [(at, mention) for at, each in zip(offsets, stretches, strict=False) for mention in each.mentions]
    sentence = np.repeat([each.sentence - stretches[0].sentence for each in stretches], [s.words for s in stretches])
    inside = np.zeros((len(mentions), len(sentence)), np.float32)
    for row, (at, mention) in zip(inside, mentions, strict=True):
        row[at:][[*mention.words]] = 1
    ends: Any = [(at + mention.words[0], at + mention.words[-1], mention.label) for at, mention in mentions]
    first, last, label = np.array(ends, np.int64).T.copy()

    second = np.repeat(np.array(later, np.int64), schema.mentions_apart + 1)
    earlier = second - np.tile(np.arange(schema.mentions_apart + 1), len(later))
    near = (earlier >= 0) & (sentence[first[second]] - sentence[first[earlier.clip(0)]] <= schema.sentences_apart)
    two = near & (earlier != second)
    head, tail = np.concatenate([earlier[near], second[two]]), np.concatenate([second[near], earlier[two]])
    asked = (allowed := schema.allowed(label[head], label[tail], head == tail)).any(1)
    return PairArrays(sentence.astype(np.int64), inside, first, last, label, head[asked], tail[asked], allowed[asked])
