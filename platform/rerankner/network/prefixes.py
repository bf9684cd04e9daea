"""A sentence's output prefixes, as the nodes of one tree.

The decoder sees all the nodes of a sentence in one row, and each attends to its ancestors alone. Training
scores the gold and the candidates in one pass, each shared prefix once. Beam search adds a level a step,
and never has to copy or reorder what it has cached.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rerankner.network.grammar import END, Grammar, Symbols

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


class ReferenceArrays(NamedTuple):
    """The nodes whose next symbol refers back, laid out as if there were no others."""

    nodes: Integers
    shape: tuple[int, int]
    place: Integers
    sentence: Integers
    first: Integers  # the pointers at the ends of the mention that refers
    last: Integers
    aliases: Integers  # [node, word]
    allowed: Flags


class NodeArrays(NamedTuple):
    """Prefixes, as any network takes them."""

    shape: tuple[int, int]  # the sentences, and the places in each one's row
    place: Integers  # [node], like the next six: in the flattened rows
    sentence: Integers
    symbol: Integers  # the last one, or END at the root
    depth: Integers
    role: Integers  # this and the next two are the grammar's cue. With none, the anchor is the last pointer
    anchor: Integers
    last: Integers
    allowed: Flags  # [node, symbol]
    visible: Flags  # [sentence, place, cached place + place]
    references: ReferenceArrays | None = None


def as_arrays(rows: Sequence[Sequence[Prefix]], cached: int, symbols: int, words: int) -> NodeArrays:
    """Each row's prefixes take the places after the `cached` ones."""
    width = max(map(len, rows))
    fields: list[int] = []
    seen: list[int] = []
    aliases: dict[int, Sequence[int]] = {}
    allowed = bytearray(sum(map(len, rows)) * symbols)
    ones, offset = b"\1" * symbols, 0
    for number, row in enumerate(rows):
        for at, (grammar, state, path, last_pointer, ancestors) in enumerate(row, start=number * width):
            cue = grammar.cue(state) or (0, last_pointer, END, None)
            fields += (at, number, path[-1] if path else END, len(path), *cue[:3])
            if cue[3] is not None:
                aliases[offset // symbols] = cue[3]
            seen += map((at * (cached + width)).__add__, ancestors)
            for span in grammar.allowed(state):
                allowed[offset + span.start : offset + span.stop] = ones[: len(span)]
            offset += symbols
    visible = np.zeros((len(rows), width, cached + width), dtype=bool)
    visible[:, :, cached:] = np.eye(width, dtype=bool)  # padding too, since attending to nothing gives NaN
    visible.put(seen, True)
    place, sentence, symbol, depth, role, anchor, last = np.array(fields, np.int64).reshape(-1, 7).T.copy()
    flags = np.frombuffer(allowed, dtype=bool).reshape(-1, symbols)
    nodes = NodeArrays((len(rows), width), place, sentence, symbol, depth, role, anchor, last, flags, visible)
    return nodes._replace(references=_references(nodes, aliases, words)) if aliases else nodes


def _references(nodes: NodeArrays, given: Mapping[int, Sequence[int]], words: int) -> ReferenceArrays:
    referring, aliases = np.array([*given], np.int64), np.full((len(given), words), END, np.int64)
    for padded, each in zip(aliases, given.values(), strict=True):
        padded[: len(each)] = each
    sentence, first, last = (each[referring] for each in (nodes.sentence, nodes.anchor, nodes.last))
    counts = np.bincount(sentence, minlength=nodes.shape[0])
    place = np.flatnonzero(np.arange(counts.max()) < counts[:, None])
    shape = (len(counts), int(counts.max()))
    return ReferenceArrays(referring, shape, place, sentence, first, last, aliases, nodes.allowed[referring])
