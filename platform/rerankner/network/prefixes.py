"""A sentence's output prefixes, as the nodes of one tree.

The decoder sees all the nodes of a sentence in one row, and each attends to its ancestors alone. Training
scores the gold and the candidates in one pass, each shared prefix once. Beam search adds a level a step,
and never has to copy or reorder what it has cached.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rerankner.network.grammar import END, Cue, Grammar, Symbols

Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


class Prefix(NamedTuple):
    grammar: Grammar
    state: Any
    symbols: Symbols = ()
    last_pointer: int = END  # END until there has been a pointer
    ancestors: tuple[int, ...] = ()  # their places in the sentence's row

    def extend(self, symbol: int, place: int, first_pointer: int) -> "Prefix":
        """The child for `symbol`, given this prefix's own place."""
        return Prefix(
            self.grammar,
            self.grammar.advance(self.state, symbol),
            (*self.symbols, symbol),
            symbol if symbol >= first_pointer else self.last_pointer,
            (*self.ancestors, place),
        )


def root(grammar: Grammar) -> Prefix:
    return Prefix(grammar, grammar.start())


class CueArrays(NamedTuple):
    role: Integers  # [node], like the next two
    first: Integers
    last: Integers
    referring: Integers  # the nodes that have aliases
    refers: Flags  # [sentence, place]: those nodes alone, each row's moved to its front
    aliases: Integers  # [referring node, word]


class NodeArrays(NamedTuple):
    """Prefixes, as any network takes them."""

    place: Integers  # [node], like the next four: in the flattened rows
    sentence: Integers
    symbol: Integers  # the last one, or END at the root
    depth: Integers
    last_pointer: Integers
    allowed: Flags  # [node, symbol]
    visible: Flags  # [sentence, place, cached place + place]
    cues: CueArrays | None


def as_arrays(rows: Sequence[Sequence[Prefix]], cached: int, symbols: int, words: int) -> NodeArrays:
    """Each row's prefixes take the places after the `cached` ones."""
    width = max(map(len, rows))
    fields: list[int] = []
    seen: list[int] = []
    allowed = bytearray(sum(map(len, rows)) * symbols)
    ones, offset = b"\1" * symbols, 0
    for sentence, row in enumerate(rows):
        for place, (grammar, state, path, last_pointer, ancestors) in enumerate(row, start=sentence * width):
            fields += (place, sentence, path[-1] if path else END, len(path), last_pointer)
            seen += map((place * (cached + width)).__add__, ancestors)
            for span in grammar.allowed(state):
                allowed[offset + span.start : offset + span.stop] = ones[: len(span)]
            offset += symbols
    visible = np.zeros((len(rows), width, cached + width), dtype=bool)
    visible[:, :, cached:] = np.eye(width, dtype=bool)  # padding too, since attending to nothing gives NaN
    visible.put(seen, True)
    places, sentences, last, depths, pointers = np.array(fields, np.int64).reshape(-1, 5).T.copy()
    flags = np.frombuffer(allowed, dtype=bool).reshape(-1, symbols)
    return NodeArrays(places, sentences, last, depths, pointers, flags, visible, _cues(rows, words))


def _cues(rows: Sequence[Sequence[Prefix]], words: int) -> CueArrays | None:
    cues: list[Cue] = []
    refers = np.zeros((len(rows), max(map(len, rows))), dtype=bool)
    for sentence, row in enumerate(rows):
        for prefix in row:
            if (cue := prefix.grammar.cue(prefix.state)) is None:
                return None
            cues.append(cue)
        refers[sentence, : sum(cue.aliases is not None for cue in cues[len(cues) - len(row) :])] = True
    given = {node: cue.aliases for node, cue in enumerate(cues) if cue.aliases is not None}
    aliases = np.full((len(given), words), END, np.int64)
    for padded, each in zip(aliases, given.values(), strict=True):
        padded[: len(each)] = each
    role, first, last = np.array([cue[:3] for cue in cues], np.int64).T.copy()
    return CueArrays(role, first, last, np.array([*given], np.int64), refers[:, : refers.sum(1).max()], aliases)
