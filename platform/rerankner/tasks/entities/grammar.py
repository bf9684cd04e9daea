"""A set of entities as one sequence: each mention's pointers, then its label."""

from dataclasses import dataclass
from typing import NamedTuple

from rerankner.network.grammar import END, Entity, Symbols, first_pointer, to_entities


class _State(NamedTuple):
    previous: Entity | None
    pointers: Symbols  # of the mention being written


@dataclass(frozen=True, slots=True)
class EntityGrammar:
    """Gives each set of mentions exactly one sequence: pointers rise, and so do the mentions."""

    labels: int
    words: int
    step_limit: int
    gaps: bool = True  # whether a mention may skip words
    given: tuple[int, ...] = ()

    def start(self) -> _State:
        return _State(None, ())

    def advance(self, state: _State, symbol: int) -> _State:
        if symbol >= first_pointer(self.labels):
            return _State(state.previous, (*state.pointers, symbol))
        return _State(Entity(state.pointers, symbol), ())

    def allowed(self, state: _State) -> list[range]:
        previous, pointers = state
        first = first_pointer(self.labels)
        stop = first + self.words
        lowest_label, lowest_pointer = 1, pointers[-1] + 1 if pointers else first
        if previous is not None and previous.pointers[: len(pointers)] == pointers:
            # Level with the previous mention so far, and this one has to end up after it.
            rest = previous.pointers[len(pointers) :]
            if rest:
                can_pass_later = previous.label < self.labels or rest[-1] < stop - 1 or (self.gaps and len(rest) > 2)
                lowest_label, lowest_pointer = first, rest[0] if can_pass_later else rest[0] + 1
            else:
                lowest_label = previous.label + 1
        closing = range(lowest_label, first) if pointers else range(END, END + 1)
        return [closing, range(lowest_pointer, min(stop, pointers[-1] + 2) if pointers and not self.gaps else stop)]

    def cue(self, state: _State) -> None:
        return None

    def entities(self, symbols: Symbols) -> set[Entity]:
        return to_entities(symbols, self.labels)
