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

from rerankner.model.grammar import END, Cue, Grammar, Symbols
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
class Cues:
    role: Tensor  # [node], like the next two
    first: Tensor
    last: Tensor
    referring: Tensor  # the nodes that have aliases
    packing: Packing  # of those alone
    aliases: Tensor  # [referring node, word]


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
    cues: Cues | None


def as_nodes(rows: Sequence[Sequence[Prefix]], cached: int, symbols: int, words: int, device: torch.device) -> Nodes:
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
        _cues(rows, words, device),
    )


def _cues(rows: Sequence[Sequence[Prefix]], words: int, device: torch.device) -> Cues | None:
    cues: list[Cue] = []
    refers = np.zeros((len(rows), max(map(len, rows))), dtype=bool)
    for sentence, row in enumerate(rows):
        for prefix in row:
            if (cue := prefix.grammar.cue(prefix.state)) is None:
                return None
            cues.append(cue)
        refers[sentence, : sum(cue.aliases is not None for cue in cues[len(cues) - len(row) :])] = True
    given = {node: cue.aliases for node, cue in enumerate(cues) if cue.aliases is not None}
    aliases = np.full((len(given), words), END)
    for padded, each in zip(aliases, given.values(), strict=True):
        padded[: len(each)] = each
    role, first, last = torch.tensor([cue[:3] for cue in cues], device=device).T
    packing = Packing.of(torch.from_numpy(refers[:, : refers.sum(1).max()]).to(device))
    referring = torch.tensor([*given], dtype=torch.long, device=device)
    return Cues(role, first, last, referring, packing, torch.from_numpy(aliases).to(device))
