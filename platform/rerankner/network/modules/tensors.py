"""The networks' inputs as tensors: a batch of sentences, and the prefixes that are to be extended."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import torch
from torch import Tensor

from rerankner.network.prefixes import NodeArrays, ReferenceArrays
from rerankner.network.subwords import Piece, joined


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


@dataclass(frozen=True)
class Batch:
    """The pieces of all its sentences, end to end."""

    ids: Tensor  # [subword], special tokens included
    shapes: Tensor  # [subword]
    matches: Tensor  # [subword]
    mask: Tensor  # [piece, position]
    subword_mask: Tensor  # [sentence, subword]
    word_mask: Tensor  # [sentence, word]
    first: Tensor  # [word]: its first subword
    last: Tensor  # [word]
    shift: Tensor | None = None  # [subword, width]: added to the embeddings

    @classmethod
    def of(cls, sentences: Sequence[Sequence[Piece]], device: torch.device) -> Self:
        pieces = [piece for sentence in sentences for piece in sentence]

        def mask(lengths: list[int]) -> Tensor:
            return torch.arange(max(lengths), device=device) < torch.tensor(lengths, device=device)[:, None]

        return cls(
            mask=mask([len(piece.ids) for piece in pieces]),
            subword_mask=mask([sum(len(piece.ids) for piece in sentence) for sentence in sentences]),
            word_mask=mask([sum(len(piece.first) for piece in sentence) for sentence in sentences]),
            **{name: torch.tensor(values, device=device) for name, values in joined(pieces)._asdict().items()},
        )

    @property
    def pieces(self) -> Packing:
        return Packing.of(self.mask)


@dataclass(frozen=True)
class References:
    """As in `ReferenceArrays`."""

    packing: Packing
    sentence: Tensor
    first: Tensor
    last: Tensor
    aliases: Tensor
    allowed: Tensor

    @classmethod
    def of(cls, arrays: ReferenceArrays, device: torch.device) -> Self:
        return cls(**_on_device(arrays._asdict(), cls, device))


@dataclass(frozen=True)
class Nodes:
    """As in `NodeArrays`."""

    packing: Packing
    sentence: Tensor
    symbol: Tensor
    depth: Tensor
    anchor: Tensor
    role: Tensor
    last: Tensor
    allowed: Tensor
    visible: Tensor

    @classmethod
    def of(cls, arrays: NodeArrays, device: torch.device) -> Self:
        return cls(**_on_device(arrays._asdict(), cls, device))


def _on_device(arrays: dict[str, Any], kind: type, device: torch.device) -> dict[str, Any]:
    tensors = {each.name: torch.from_numpy(arrays[each.name]).to(device) for each in fields(kind)[1:]}
    return tensors | {"packing": Packing(torch.from_numpy(arrays["place"]).to(device), arrays["shape"])}
