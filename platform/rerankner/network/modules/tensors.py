"""The networks' inputs as tensors: a batch of sentences, and the prefixes that are to be extended."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from rerankner.network.prefixes import NodeArrays
from rerankner.network.subwords import Piece


@dataclass(frozen=True)
class Packing:
    """Between [row, place, ...] and [item, ...], where the items are the places that are not padding."""

    index: Tensor  # [item]: into the flattened rows
    shape: tuple[int, int]

    @classmethod
    def of(cls, present: Tensor) -> Self:
        return cls(present.flatten().nonzero()[:, 0], (present.shape[0], present.shape[1]))

    def pack(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self.index)

    def unpack(self, packed: Tensor) -> Tensor:
        padded = packed.new_zeros(self.shape[0] * self.shape[1], *packed.shape[1:])
        return padded.index_copy_(0, self.index, packed).view(*self.shape, *packed.shape[1:])


def encode_trimmed(encoder: Callable[[Tensor, Tensor], Tensor], inputs: Tensor, mask: Tensor, positions: int) -> Tensor:
    """Runs an encoder that cannot be packed on a few rows of like length at a time, each cut to its longest."""
    if inputs.device.type != "cpu":  # a GPU loses more by small passes than by padding
        return encoder(inputs, mask)
    lengths, order = mask.sum(1).sort(descending=True, stable=True)
    parts, start = [], 0
    while start < len(order):
        longest = int(lengths[start])
        rows = order[start : start + max(1, positions // longest)]
        parts.append(pad(encoder(inputs[rows, :longest], mask[rows, :longest]), (0, 0, 0, mask.shape[1] - longest)))
        start += len(rows)
    return torch.cat(parts)[order.argsort()]


@dataclass(frozen=True)
class Batch:
    ids: Tensor  # [piece, position]
    shapes: Tensor  # [piece, position]
    mask: Tensor  # [piece, position]
    subwords: Tensor  # [sentence, subword]: indices into the flattened pieces, special tokens included
    subword_mask: Tensor  # [sentence, subword]
    first: Tensor  # [sentence, word]: the flattened index of the word's first subword
    last: Tensor  # [sentence, word]
    word_mask: Tensor  # [sentence, word]
    shift: Tensor | None = None  # [piece, position, width]: added to the embeddings

    @classmethod
    def of(cls, sentences: Sequence[Sequence[Piece]], padding: int, device: torch.device) -> Self:
        pieces = [(sentence, piece) for sentence, each in enumerate(sentences) for piece in each]
        ids = [piece.ids for _, piece in pieces]
        width = max(map(len, ids))
        subwords, first, last = ([list[int]() for _ in sentences] for _ in range(3))
        for row, (sentence, piece) in enumerate(pieces):
            start = row * width
            subwords[sentence] += range(start, start + len(piece.ids))
            first[sentence] += (start + position for position in piece.first)
            last[sentence] += (start + position for position in piece.last)
        return cls(
            ids=_pad(ids, device, padding),
            shapes=_pad([piece.shapes for _, piece in pieces], device),
            mask=_mask(ids, device),
            subwords=_pad(subwords, device),
            subword_mask=_mask(subwords, device),
            first=_pad(first, device),
            last=_pad(last, device),
            word_mask=_mask(first, device),
        )


def _pad(rows: Sequence[list[int]], device: torch.device, value: int = 0) -> Tensor:
    width = max(map(len, rows))
    return torch.tensor([row + [value] * (width - len(row)) for row in rows], device=device)


def _mask(rows: Sequence[list[int]], device: torch.device) -> Tensor:
    return _pad([[1] * len(row) for row in rows], device).bool()


@dataclass(frozen=True)
class Cues:
    """As in `CueArrays`."""

    role: Tensor
    first: Tensor
    last: Tensor
    referring: Tensor
    aliases: Tensor
    packing: Packing  # of the referring nodes


@dataclass(frozen=True)
class Nodes:
    """As in `NodeArrays`."""

    packing: Packing
    sentence: Tensor
    symbol: Tensor
    depth: Tensor
    last_pointer: Tensor
    allowed: Tensor
    visible: Tensor
    cues: Cues | None

    @classmethod
    def of(cls, nodes: NodeArrays, device: torch.device) -> Self:
        def moved(*arrays: NDArray[Any]) -> list[Tensor]:
            return [torch.from_numpy(array).to(device) for array in arrays]

        cues = None
        if nodes.cues:
            role, first, last, referring, refers, aliases = moved(*nodes.cues)
            cues = Cues(role, first, last, referring, aliases, Packing.of(refers))
        place, sentence, symbol, depth, last_pointer, allowed, visible = moved(*nodes[:-1])
        packing = Packing(place, (len(visible), visible.shape[1]))
        return cls(packing, sentence, symbol, depth, last_pointer, allowed, visible, cues)
