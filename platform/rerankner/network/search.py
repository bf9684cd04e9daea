"""Batched beam search under a grammar. It is the same whatever runs the network."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from rerankner._errors import RerankNERError
from rerankner.network.grammar import END, Entity, Example, Grammar, Symbols, longest_complete
from rerankner.network.pairs import PairArrays
from rerankner.network.prefixes import Prefix, root
from rerankner.network.span_logits import SpanLogits, certainty, span_logits
from rerankner.network.subwords import Subwords

_BEAMS_A_BATCH_FITS = 16
_SHARE_WORTH_DROPPING_TO = 0.7


class Encoded(Protocol):
    """What a network keeps about a batch of sentences."""

    @property
    def cached(self) -> int:
        """How many nodes of each sentence have been decoded."""

    def select(self, sentences: Sequence[int]) -> Self: ...


class Network(Protocol):
    labels: tuple[str, ...]
    first_pointer: int
    subwords: Subwords
    subwords_a_batch: int

    def start(self, examples: Sequence[Example]) -> Encoded: ...

    def step(self, memory: Any, rows: Sequence[Sequence[Prefix]]) -> NDArray[np.float32]:
        """The next symbol's log-probabilities, [sentence, prefix, symbol]. Caches the prefixes."""

    def grids(self, memory: Any, examples: Sequence[Example]) -> list[NDArray[np.float32]] | None:
        """The scorer's logits for each sentence, [start, width, channel], if there is a scorer."""

    def kept_states(self, memory: Any) -> NDArray[np.float16] | None:
        """[sentence, word, width], if there is a fact head. It reads them once the mentions are known."""

    def pair_logits(self, states: NDArray[np.float32], arrays: PairArrays) -> NDArray[np.float32]:
        """The fact head's, [pair, channel]."""


@dataclass(frozen=True, slots=True)
class Hypothesis:
    symbols: Symbols  # END included
    log_prob: float
    cut_short: bool = False  # it reached the step limit, and holds what was finished by then

    def score(self, length_power: float) -> float:
        """The summed log-probability for power 0, and the mean a symbol for power 1."""
        return float(self.log_prob / len(self.symbols) ** length_power)


class Output(NamedTuple):
    """All that the network says of one sentence."""

    beam: list[Hypothesis]  # by falling log-probability. It is empty if it was not searched
    logits: Mapping[Entity, SpanLogits] = MappingProxyType({})  # the scorer's, for its own mentions and the beam's
    certainty: float = 0  # the scorer's
    states: NDArray[np.float16] | None = None  # [word, width], for the fact head

    @property
    def cut_short(self) -> bool:
        return bool(self.beam) and self.beam[0].cut_short


class Pruning(NamedTuple):
    """Where a search has to look, and how far below the best log-probability. Stopping short saves steps."""

    finished: float = math.inf  # sequences further down may be missing, which changes none of the others
    unfinished: float = math.inf  # a prefix this far behind the leader is given up, though it might have caught up
    certainty: float = math.inf  # a sentence that the scorer is this sure of is not searched at all


_UNLIMITED = Pruning()


def beam_search(
    network: Network,
    examples: Sequence[Example],
    beams: int,
    on_batch: Callable[[int], None] | None = None,
    pruning: Pruning = _UNLIMITED,
    threads: int = 1,
) -> list[Output]:
    """With up to `beams` sequences for each example. `on_batch` gets a batch's size."""

    def search(batch: list[int]) -> list[Output]:
        return _outputs(network, [examples[index] for index in batch], beams, pruning)

    size = network.subwords_a_batch // max(1, beams // _BEAMS_A_BATCH_FITS)
    batches = [*_batches(network.subwords.lengths(examples), size)]
    found: dict[int, Output] = {}
    with ThreadPoolExecutor(threads) as pool:
        results = pool.map(search, batches) if min(threads, len(batches)) > 1 else map(search, batches)
        for batch, outputs in zip(batches, results, strict=True):
            found.update(zip(batch, outputs, strict=True))
            if on_batch:
                on_batch(len(batch))
    return [found[index] for index in range(len(examples))]


def _outputs(network: Network, examples: Sequence[Example], size: int, pruning: Pruning) -> list[Output]:
    memory = network.start(examples)
    states, outputs = network.kept_states(memory), _mention_outputs(network, memory, examples, size, pruning)
    if states is None:
        return outputs
    rows = zip(outputs, states, examples, strict=True)
    return [output._replace(states=row[: len(example.words)].copy()) for output, row, example in rows]


def _mention_outputs(
    network: Network, memory: Encoded, examples: Sequence[Example], size: int, pruning: Pruning
) -> list[Output]:
    labels = len(network.labels)
    if (grids := network.grids(memory, examples)) is None:
        return [*map(Output, search_encoded(network, memory, examples, size, pruning))]
    certainties = [certainty(grid, labels) for grid in grids]
    unsure = [row for row, each in enumerate(certainties) if each < pruning.certainty]
    searched = search_encoded(network, memory.select(unsure), [examples[row] for row in unsure], size, pruning)
    beams, outputs = dict(zip(unsure, searched, strict=True)), []
    for row, (example, grid) in enumerate(zip(examples, grids, strict=True)):
        beam = beams.get(row, [])
        in_beam = (entity for found in beam for entity in example.grammar.entities(found.symbols))
        outputs.append(Output(beam, span_logits(grid, labels, in_beam, example.matches), certainties[row]))
    return outputs


def _batches(lengths: Sequence[int], subwords: int) -> Iterator[list[int]]:
    """Indices of sentences of like length, the longest first so that too little memory shows at once."""
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    start = 0
    while start < len(order):
        size = max(1, subwords // max(16, lengths[order[start]]))
        yield order[start : start + size]
        start += size


class _Beam:
    """One sentence's unfinished prefixes, and the best sequences it has finished."""

    def __init__(self, grammar: Grammar, size: int, pruning: Pruning) -> None:
        self.grammar, self.size, self.pruning = grammar, size, pruning
        self.prefixes: list[Prefix] = [root(grammar)]
        self.log_probs = [0.0]
        self.finished: list[Hypothesis] = []
        # What a sequence must beat to be kept. Growing only lowers a prefix's score, so it must too.
        self.bar = -math.inf

    def finish(self, hypothesis: Hypothesis) -> None:
        best: dict[Symbols, Hypothesis] = {}
        for each in sorted([*self.finished, hypothesis], key=lambda each: -each.log_prob):
            best.setdefault(each.symbols, each)
        self.finished = list(best.values())[: self.size]
        last = self.finished[-1].log_prob if len(self.finished) == self.size else -math.inf
        self.bar = max(last, self.finished[0].log_prob - self.pruning.finished)

    def step(self, endings: Sequence[float], extensions: Sequence[tuple[float, Prefix]]) -> None:
        for prefix, log_prob in zip(self.prefixes, endings, strict=False):
            if log_prob > self.bar:
                self.finish(Hypothesis((*prefix.symbols, END), log_prob))
        self.prefixes, self.log_probs = [], []
        for log_prob, prefix in extensions:
            if log_prob <= self.bar:
                break
            if len(prefix.symbols) >= self.grammar.step_limit:
                self.finish(Hypothesis(longest_complete(self.grammar, prefix.symbols), log_prob, cut_short=True))
            else:
                self.prefixes.append(prefix)
                self.log_probs.append(log_prob)


def search_encoded(
    network: Network, memory: Encoded, examples: Sequence[Example], size: int, pruning: Pruning = _UNLIMITED
) -> list[list[Hypothesis]]:
    """The search on one batch. It fills the memory's caches."""
    beams = active = [_Beam(example.grammar, size, pruning) for example in examples]
    while active:
        cached = memory.cached
        log_probs = network.step(memory, [beam.prefixes for beam in active])
        if np.isnan(log_probs).any():
            raise RerankNERError(
                "The model's scores are not finite: training diverged. Lower the learning rate and train again."
            )
        _, width, symbols = log_probs.shape
        so_far = [beam.log_probs + [-math.inf] * (width - len(beam.log_probs)) for beam in active]
        totals = log_probs + np.array(so_far, np.float32)[..., None]  # [sentence, prefix, symbol]
        endings = totals[:, :, END].tolist()
        totals[:, :, END] = -math.inf
        scores, choices = _largest(totals.reshape(len(active), -1), size)

        for beam, ends, best, chosen in zip(active, endings, scores.tolist(), choices.tolist(), strict=True):
            if not beam.prefixes:
                continue
            least = max(beam.bar, best[0] - pruning.unfinished) if best[0] > beam.bar else beam.bar
            extensions = [
                (score, beam.prefixes[parent].extend(symbol, cached + parent, network.first_pointer))
                for score, (parent, symbol) in zip(best, (divmod(c, symbols) for c in chosen), strict=True)
                if score > least
            ]
            beam.step(ends, extensions)

        # A finished sentence has no nodes, and costs less than copying the others' caches to be rid of it.
        unfinished = [row for row, beam in enumerate(active) if beam.prefixes]
        if len(unfinished) <= _SHARE_WORTH_DROPPING_TO * len(active):
            memory, active = memory.select(unfinished), [active[row] for row in unfinished]
    return [beam.finished for beam in beams]


def _largest(rows: NDArray[np.float32], count: int) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
    """Each row's largest values and their places, in falling order."""
    places = np.argpartition(-rows, min(count, rows.shape[1]) - 1)[:, :count]
    each = np.arange(len(rows))[:, None]
    places = places[each, np.lexsort((places, -rows[each, places]))]
    return rows[each, places], places
