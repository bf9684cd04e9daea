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

    symbol: Tensor  # [sentence, node]: the last symbol, or END at the root
    depth: Tensor  # [sentence, node]
    last_pointer: Tensor  # [sentence, node]
    visible: Tensor  # [sentence, node, cached node + node]
    allowed: Tensor  # [sentence, node, symbol]


def as_nodes(rows: Sequence[Sequence[Prefix]], cached: int, symbols: int, device: torch.device) -> Nodes:
    """Each row's prefixes take the places after the `cached` ones. Short rows are padded with roots."""
    shape = (len(rows), max(map(len, rows)))
    symbol, depth, last_pointer = np.zeros((3, *shape), dtype=np.int64)
    visible = np.zeros((*shape, cached + shape[1]), dtype=bool)
    visible[:, :, cached:] = np.eye(shape[1], dtype=bool)
    allowed = np.zeros((*shape, symbols), dtype=bool)
    for sentence, row in enumerate(rows):
        allowed[sentence, len(row) :, END] = True
        for node, prefix in enumerate(row):
            if prefix.symbols:
                symbol[sentence, node] = prefix.symbols[-1]
                depth[sentence, node] = len(prefix.symbols)
                last_pointer[sentence, node] = prefix.last_pointer
                visible[sentence, node, prefix.ancestors] = True
            for span in prefix.grammar.allowed(prefix.state):
                allowed[sentence, node, span.start : span.stop] = True
    arrays = (symbol, depth, last_pointer, visible, allowed)
    return Nodes(*(torch.from_numpy(array).to(device) for array in arrays))
