"""A sentence's output prefixes, as the nodes of one tree.

The decoder sees all the nodes of a sentence in one row, and each attends to its ancestors alone. Training
scores the gold and the candidates in one pass, each shared prefix once. Beam search adds a level a step,
and never has to copy or reorder what it has cached.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rerankner.model.grammar import END, Grammar, Symbols
from rerankner.model.packing import Packing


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


@dataclass(frozen=True)
class Nodes:
    """Prefixes as tensors."""

    packing: Packing
    sentence: Tensor  # [node], like the next three
    symbol: Tensor  # the last one, or END at the root
    depth: Tensor
    last_pointer: Tensor
    allowed: Tensor  # [node, symbol]
    visible: Tensor  # [sentence, place, cached place + place]


def as_nodes(rows: Sequence[Sequence[Prefix]], cached: int, symbols: int, device: torch.device) -> Nodes:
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
    index, sentences, last, depths, pointers = torch.from_numpy(np.array(fields).reshape(-1, 5).T).to(device)
    return Nodes(
        Packing(index, (len(rows), width)),
        sentences,
        last,
        depths,
        pointers,
        torch.frombuffer(allowed, dtype=torch.bool).view(-1, symbols).to(device),
        torch.from_numpy(visible).to(device),
    )
