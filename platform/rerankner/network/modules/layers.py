"""A transformer decoder layer over a tree of prefixes.

Its parts are named as in transformers' BART, whose weights it loads as they are.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, pad, scaled_dot_product_attention
from transformers.activations import ACT2FN

from rerankner.network.modules.tensors import Nodes, Packing

_SPARE_NODES = 32


@dataclass
class LayerCache:
    """Keys and values, each [2, sentence, head, position, width]. A sentence's beams share them."""

    source: Tensor
    nodes: Tensor | None = None  # with room to spare after the first `filled` positions
    filled: int = 0

    def extend(self, new: Tensor) -> Tensor:
        """Those of all the nodes so far."""
        start, self.filled = self.filled, self.filled + new.shape[3]
        if self.nodes is None:
            self.nodes = new
            return new
        if self.filled > self.nodes.shape[3]:
            self.nodes = pad(self.nodes, (0, 0, 0, self.filled + _SPARE_NODES - self.nodes.shape[3]))
        self.nodes[:, :, :, start : self.filled] = new
        return self.nodes[:, :, :, : self.filled]

    def select(self, sentences: Tensor) -> "LayerCache":
        nodes = None if self.nodes is None else self.nodes.index_select(1, sentences)
        return LayerCache(self.source.index_select(1, sentences), nodes, self.filled)


class Attention(nn.Module):
    """States come and go packed, and are laid out by sentence only to attend."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (nn.Linear(width, width) for _ in range(4))

    def keys_and_values(self, states: Tensor, packing: Packing) -> Tensor:
        return torch.stack([self._by_head(self.k_proj(states), packing), self._by_head(self.v_proj(states), packing)])

    def forward(self, states: Tensor, packing: Packing, keys_and_values: Tensor, visible: Tensor) -> Tensor:
        keys, values = keys_and_values
        mixed = scaled_dot_product_attention(
            self._by_head(self.q_proj(states), packing),
            keys,
            values,
            attn_mask=visible[:, None],
            dropout_p=self.dropout if self.training else 0.0,
        )
        output: Tensor = self.out_proj(packing.pack(mixed.transpose(1, 2).flatten(2)))
        return output

    def _by_head(self, states: Tensor, packing: Packing) -> Tensor:
        return packing.unpack(states.view(len(states), self.heads, -1)).transpose(1, 2)


class DecoderLayer(nn.Module):
    def __init__(
        self,
        width: int,
        heads: int,
        inner_width: int,
        *,
        norm_first: bool,
        dropout: float,
        attention_dropout: float = 0.0,
        activation_dropout: float = 0.0,
        activation: str = "gelu",
    ) -> None:
        super().__init__()
        self.norm_first, self.dropout, self.activation_dropout = norm_first, dropout, activation_dropout
        self.self_attn = Attention(width, heads, attention_dropout)
        self.self_attn_layer_norm = nn.LayerNorm(width)
        self.encoder_attn = Attention(width, heads, attention_dropout)
        self.encoder_attn_layer_norm = nn.LayerNorm(width)
        self.fc1, self.fc2 = nn.Linear(width, inner_width), nn.Linear(inner_width, width)
        self.activation = ACT2FN[activation]
        self.final_layer_norm = nn.LayerNorm(width)

    def start(self, source: Tensor, packing: Packing) -> LayerCache:
        return LayerCache(self.encoder_attn.keys_and_values(source, packing))

    def forward(self, states: Tensor, cache: LayerCache, nodes: Nodes, source_mask: Tensor) -> Tensor:
        """Transforms the new nodes' states, [node, width], and adds their keys and values to the cache."""

        def attend_to_ancestors(x: Tensor) -> Tensor:
            so_far = cache.extend(self.self_attn.keys_and_values(x, nodes.packing))
            return self.self_attn.forward(x, nodes.packing, so_far, nodes.visible)

        def attend_to_source(x: Tensor) -> Tensor:
            return self.encoder_attn.forward(x, nodes.packing, cache.source, source_mask[:, None])

        def feed_forward(x: Tensor) -> Tensor:
            return self.fc2.forward(dropout(self.activation(self.fc1(x)), self.activation_dropout, self.training))

        for block, norm in (
            (attend_to_ancestors, self.self_attn_layer_norm),
            (attend_to_source, self.encoder_attn_layer_norm),
            (feed_forward, self.final_layer_norm),
        ):
            if self.norm_first:
                states = states + dropout(block(norm(states)), self.dropout, self.training)
            else:
                states = norm(states + dropout(block(states), self.dropout, self.training))
        return states
