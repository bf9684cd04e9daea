"""Coreference as a sequence: for each mention its first word, its last, and then NEW or a word of its chain.

A word belongs to the innermost mention written so far that covers it. Pointing at any word of a chain joins it, and
the network adds up their probabilities under the chain's earliest word. So a partition has exactly one sequence, and
the network is free to learn which antecedent, and which word of it, to look at.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from rerankner.network.grammar import END, Cue, Entity, Symbols, first_pointer

NEW = 1
FIRST = first_pointer(labels=1)

_START, _STOP, _LINK = range(3)
_SPARE_MENTIONS = 8


class Link(NamedTuple):
    """A mention as the network writes it. Chains count from 1, those given to the grammar first."""

    first: int
    last: int
    chain: int


class _State(NamedTuple):
    step: int
    latest: Link  # the mention being written, or else the one before
    own_from: int  # its first word that is not in a shorter mention with the same start
    owners: tuple[int, ...]  # each word's chain, or 0
    chains: int


@dataclass(frozen=True, slots=True)
class ChainGrammar:
    words: int
    given: tuple[int, ...]  # the chains of the words that come before the new ones

    @property
    def step_limit(self) -> int:
        return 3 * (self.words - len(self.given) + _SPARE_MENTIONS)

    def start(self) -> _State:
        before = len(self.given) - 1
        owners = self.given + (0,) * (self.words - len(self.given))
        return _State(_START, Link(before, self.words - 1, 0), 0, owners, max(self.given, default=0))

    def advance(self, state: _State, symbol: int) -> _State:
        step, latest, own_from, owners, chains = state
        word = symbol - FIRST
        if step == _START:
            own_from = latest.last + 1 if word == latest.first else word
            return _State(_STOP, Link(word, word, 0), own_from, owners, chains)
        if step == _STOP:
            return _State(_LINK, Link(latest.first, word, 0), own_from, _owned(owners, own_from, word, 0), chains)
        chain = chains + 1 if symbol == NEW else owners[word]
        owners = _owned(owners, own_from, latest.last, chain)
        return _State(_START, latest._replace(chain=chain), own_from, owners, max(chains, chain))

    def allowed(self, state: _State) -> list[range]:
        stop = FIRST + self.words
        if state.step == _START:
            can_grow = state.latest.last < self.words - 1
            return [range(END, END + 1), range(FIRST + state.latest.first + (not can_grow), stop)]
        if state.step == _STOP:
            return [range(FIRST + state.own_from, stop)]
        return [range(symbol, symbol + 1) for symbol in (NEW, *_earliest(state.owners).values())]

    def cue(self, state: _State) -> Cue:
        first, last, chain = state.latest
        if state.step == _START and not chain:  # nothing has been written yet
            before = FIRST + first if self.given else END
            return Cue(_START, before, before)
        if state.step != _LINK:
            return Cue(state.step, FIRST + first, FIRST + last)
        earliest = _earliest(state.owners) | {0: END}
        return Cue(_LINK, FIRST + first, FIRST + last, [earliest[owner] for owner in state.owners])

    def entities(self, symbols: Symbols) -> set[Entity]:
        ends = zip(symbols[::3], symbols[1::3], strict=False)
        return {Entity(tuple(range(first, last + 1)), NEW) for first, last in ends}

    def to_symbols(self, links: Iterable[Link]) -> Symbols:
        """New chains may have any numbers above the given ones. One with no word left in view starts again."""
        state = self.start()
        numbers = {chain: chain for chain in self.given}
        symbols: list[int] = []
        for first, last, chain in sorted(links):
            state = self.advance(self.advance(state, FIRST + first), FIRST + last)
            symbols += (FIRST + first, FIRST + last, _earliest(state.owners).get(numbers.get(chain, 0), NEW))
            state = self.advance(state, symbols[-1])
            numbers[chain] = state.latest.chain
        return (*symbols, END)

    def to_links(self, symbols: Symbols) -> Iterator[Link]:
        state = self.start()
        for symbol in symbols[:-1]:
            state = self.advance(state, symbol)
            if state.step == _START:
                yield state.latest


def _owned(owners: tuple[int, ...], first: int, last: int, chain: int) -> tuple[int, ...]:
    return owners[:first] + (chain,) * (last + 1 - first) + owners[last + 1 :]


def _earliest(owners: tuple[int, ...]) -> dict[int, int]:
    """The pointer that stands for each chain."""
    return {chain: FIRST + owners.index(chain) for chain in set(owners) if chain}
