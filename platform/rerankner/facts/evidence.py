"""Runs the fact head on a document whose mentions are known."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from rerankner.corpus.document import Document, words_touched
from rerankner.corpus.reading.limits import in_groups
from rerankner.network.grammar import Example
from rerankner.network.pairs import Channel, Kind, Placed, Stretch, blocks
from rerankner.network.search import Network, Output
from rerankner.tasks.entities.task import NerTask
from rerankner.tasks.task import Search, Task

States = Mapping[Example, NDArray[np.float16] | None]

_FLOOR = -6.0  # a relation between mentions with a lower logit is no candidate
_WORDS_AT_ONCE = 1 << 13


class Pair(NamedTuple):
    """Its ends count in the document's mentions."""

    head: int
    tail: int
    channel: Channel
    logit: float


@dataclass(frozen=True)
class Evidence:
    pairs: Mapping[Kind, Sequence[Pair]] = field(default_factory=dict)
    sentence_of: Mapping[int, int] = field(default_factory=dict)  # by mention
    last_sentence: int = 0


class _Seen(NamedTuple):
    example: Example
    own: slice  # of its words
    stretch: Stretch
    mentions: list[int]


def gather(
    document: Document, task: Task, network: Network, known: States, *, given: bool
) -> Generator[Sequence[Example], list[Output], Evidence]:
    """Yields the examples whose states are not `known`, and is sent their outputs."""
    if not isinstance(task, NerTask) or task.facts is None or not document.mentions:
        return Evidence()
    schema, everything = task.facts, [*_sentences(document, task, given)]
    seen = [each for each in everything if each.mentions]
    numbers = np.array([number for each in seen for number in each.mentions], np.intp)
    pairs: dict[Kind, list[Pair]] = defaultdict(list)
    found = blocks(schema, [each.stretch for each in seen])
    for group in in_groups(found, lambda block: len(block.arrays.sentence), _WORDS_AT_ONCE):
        states = {(example := seen[at].example): known.get(example) for block in group for at in block.stretches}
        if missing := [example for example, own in states.items() if own is None]:
            states.update(zip(missing, [output.states for output in (yield missing)], strict=True))
        for stretches, first_mention, arrays in group:
            words = [np.asarray(states[seen[at].example])[seen[at].own] for at in stretches]
            logits = network.pair_logits(np.concatenate(words, dtype=np.float32), arrays)
            rows, channels = (arrays.allowed & ((logits > _FLOOR) | ~schema.of_kind("relation"))).nonzero()
            heads, tails = (numbers[first_mention + end[rows]].tolist() for end in (arrays.head, arrays.tail))
            asked = [schema.channels[number] for number in channels]
            for pair in map(Pair, heads, tails, asked, logits[rows, channels].tolist()):
                pairs[pair.channel.kind].append(pair)
    sentence_of = {number: each.stretch.sentence for each in seen for number in each.mentions}
    return Evidence(pairs, sentence_of, everything[-1].stretch.sentence if everything else 0)


def gather_now(document: Document, task: Task, network: Network, search: Search, *, given: bool) -> Evidence:
    """For a search that remembers, and so has no need of batches."""
    gathering = gather(document, task, network, {}, given=given)
    try:
        examples = next(gathering)
        while True:
            examples = gathering.send(search(examples))
    except StopIteration as end:
        return cast(Evidence, end.value)


def _sentences(document: Document, task: NerTask, given: bool) -> Iterator[_Seen]:
    """A mention is in the one where it starts. One of a label that the model lacks is in none."""
    mentions, labels = document.mentions or (), {label: number for number, label in enumerate(task.labels)}
    order = sorted((n for n, each in enumerate(mentions) if each.label in labels), key=mentions.__getitem__)
    starts, done, sentence = [mentions[number].spans[0][0] for number in order], 0, -1
    for window, example in task.inputs(document, mentions if given else ()):
        own, sentence = window.own, sentence + (window.answers_for.start == 0)
        here = order[done : (done := bisect_left(starts, own[-1][1]))]
        placed = {n: Placed(at, labels[mentions[n].label]) for n in here if (at := words_touched(own, mentions[n]))}
        words = slice(window.answers_for.start, window.answers_for.stop)
        yield _Seen(example, words, Stretch(len(own), sentence, [*placed.values()]), [*placed])
