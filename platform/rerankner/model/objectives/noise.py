"""Makes a memorised sentence hard again, so that the network's candidates for it have errors to learn from."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from rerankner.model.networks.tensors import Batch

Terms = dict[str, Tensor]


def mask_words(batch: Batch, share: float, mask_id: int) -> Batch:
    """A hidden word keeps its number of subwords and its letter case."""
    hidden = (torch.rand(batch.first.shape).to(batch.ids.device) < share) & batch.word_mask
    edges = batch.ids.new_zeros(batch.ids.numel() + 1)
    edges[batch.first[hidden]] += 1
    edges[batch.last[hidden] + 1] -= 1
    return replace(batch, ids=batch.ids.masked_fill(edges.cumsum(0)[:-1].view_as(batch.ids) > 0, mask_id))


def with_adversary(terms_of: Callable[[Batch], Terms], batch: Batch, embedded: Tensor, size: float) -> Terms:
    """The mean of the terms as they are, and after the shift of the embeddings that raises the loss fastest.

    Finding that shift takes a backward pass, which leaves the first half of the loss's gradient in the weights.
    """
    none = torch.zeros_like(embedded, requires_grad=True)
    plain = terms_of(replace(batch, shift=none))
    (plain["loss"] / 2).backward()
    assert none.grad is not None
    uphill = normalize(none.grad.flatten(1)).view_as(none)
    length = embedded.detach()[batch.mask].norm(dim=-1).mean()
    pushed = terms_of(replace(batch, shift=size * length * uphill))
    return {name: (plain[name].detach() + pushed[name]) / 2 for name in plain}
