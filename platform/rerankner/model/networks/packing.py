"""Keeps padding out of the matrix products, which are nearly all of the network's cost."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import pad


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
