"""The output symbols, and what the model needs to know about a task.

Symbol 0 ends a sequence, the next symbols are the labels, and the rest point at the words in order.
"""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, NamedTuple, Protocol

END = ANY_LABEL = 0
ROLES = 4

Symbols = tuple[int, ...]


def first_pointer(labels: int) -> int:
    """The symbol that points at the first word."""
    return 1 + labels


class Entity(NamedTuple):
    """A mention as the network writes it. The tuples' own order is the grammar's."""

    pointers: Symbols
    label: int

    @property
    def has_gaps(self) -> bool:
        return self.pointers[-1] - self.pointers[0] >= len(self.pointers)

    @property
    def fragments(self) -> list[tuple[int, int]]:
        """The first and the last pointer of each run of words."""
        breaks = [pair for pair in pairwise(self.pointers) if pair[1] - pair[0] > 1]
        edges = [self.pointers[0], *chain.from_iterable(breaks), self.pointers[-1]]
        return list(zip(edges[::2], edges[1::2], strict=True))

    @property
    def gaps(self) -> list[tuple[int, int]]:
        return [(before + 1, after - 1) for before, after in pairwise(self.pointers) if after - before > 1]


def to_symbols(entities: Iterable[Entity]) -> Symbols:
    return (*(s for entity in sorted(set(entities)) for s in (*entity.pointers, entity.label)), END)


def to_entities(symbols: Symbols, labels: int) -> set[Entity]:
    entities, start = set(), 0
    for index, symbol in enumerate(symbols):
        if END < symbol < first_pointer(labels):
            entities.add(Entity(symbols[start:index], symbol))
            start = index + 1
    return entities


class Cue(NamedTuple):
    """What the next symbol is for, where the last one does not show it."""

    role: int  # the kind of step, below ROLES
    first: int  # the pointers at the ends of the span in hand, or END
    last: int
    # For a step that refers back: the allowed pointer that each word's own counts towards, or END for none.
    aliases: Sequence[int] | None = None


class Grammar(Protocol):
    """Which symbols may come next. Every allowed symbol leaves some way to reach END."""

    @property
    def step_limit(self) -> int:
        """The longest sequence, END included, that a search tries."""

    @property
    def given(self) -> tuple[int, ...]:
        """What is known of each opening word that is only there to be referred to. No mention starts among them."""

    def start(self) -> Any:
        """The state before the first symbol. States are never changed in place."""

    def advance(self, state: Any, symbol: int) -> Any: ...

    def allowed(self, state: Any) -> Sequence[range]: ...

    def cue(self, state: Any) -> Cue | None:
        """One for every state, or for none."""

    def entities(self, symbols: Symbols) -> set[Entity]:
        """The mentions of a whole sequence."""


class Neighbours(NamedTuple):
    """The words on either side of a sentence, and how many of their subwords the encoder sees in all."""

    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    subwords: int = 0


class Match(NamedTuple):
    """Words that are a name in the vocabulary. They count from 0, and the label is a symbol or `ANY_LABEL`."""

    start: int
    end: int
    label: int


class Mark(NamedTuple):
    """What the annotation says of a training mention. Mentions and concepts are numbered within their document."""

    entity: Entity
    number: int
    concepts: tuple[int, ...] = ()
    # A channel of the fact head, and the tail: a mention, a concept, or for an attribute this mention itself.
    facts: tuple[tuple[int, int], ...] = ()
    relations_known: bool = True


@dataclass(frozen=True, slots=True)
class Example:
    """One input of the network. `target` is empty when the answer is not known."""

    id: str
    words: tuple[str, ...]
    grammar: Grammar
    target: Symbols = ()
    neighbours: Neighbours = Neighbours()  # noqa: RUF009 (it is a tuple)
    marks: tuple[Mark, ...] = ()
    matches: tuple[Match, ...] = ()
    chances: tuple[tuple[Entity, float], ...] = ()  # a teacher's, for the target's mentions and for others
    partial: bool = False  # whether the target may lack mentions

    @property
    def place(self) -> tuple[int, int]:
        """The numbers of a training example's document, and of it in that."""
        document, _, part = self.id.partition(".")
        return int(document), int(part)


Swap = Callable[[Example, float, random.Random], Example]
"""Gives the example with about this share of its mentions replaced."""


def longest_complete(grammar: Grammar, symbols: Symbols) -> Symbols:
    """As much of an unfinished sequence as can stand alone, with END."""
    state, length = grammar.start(), 0
    for index, symbol in enumerate(symbols, start=1):
        state = grammar.advance(state, symbol)
        if any(END in allowed for allowed in grammar.allowed(state)):
            length = index
    return (*symbols[:length], END)
