"""A transformer decoder layer over a tree of prefixes.

Its parts are named as in transformers' BART, whose weights it loads as they are.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from transformers.activations import ACT2FN

from rerankner.network.modules.kernels import Linear, attention, dropout, joint_linear
from rerankner.network.modules.tensors import Nodes, Packing

KeysAndValues = Sequence[Tensor]  # each [sentence, head, position, width]


@dataclass
class LayerCache:
    """A sentence's beams share it."""

    source: KeysAndValues
    nodes: KeysAndValues

    def select(self, sentences: Tensor) -> "LayerCache":
        return LayerCache([each[sentences] for each in self.source], [each[sentences] for each in self.nodes])


class Attention(nn.Module):
    """States come and go packed, and are laid out by sentence only to attend."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.head_shape, self.dropout = (heads, width // heads), dropout
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (Linear(width, width) for _ in range(4))

    def keys_and_values(self, states: Tensor, packing: Packing) -> KeysAndValues:
        return [self._by_head(each, packing) for each in joint_linear(states, self.k_proj, self.v_proj)]

    def forward(self, states: Tensor, packing: Packing, keys_and_values: KeysAndValues, visible: Tensor) -> Tensor:
        queries, (keys, values) = self._by_head(self.q_proj(states), packing), keys_and_values
        with torch.autocast("cpu", enabled=False):  # small products of ever new shapes, each to be compiled
            mixed = attention(queries, keys, values, visible[:, None], self.dropout * self.training)
        output: Tensor = self.out_proj(packing.pack(mixed.transpose(1, 2)).flatten(1))
        return output

    def _by_head(self, states: Tensor, packing: Packing) -> Tensor:
        states = states.float() if states.is_cpu else states
        return packing.unpack(states.reshape(-1, *self.head_shape)).transpose(1, 2).contiguous()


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
        self.fc1, self.fc2 = Linear(width, inner_width), Linear(inner_width, width)
        self.activation = ACT2FN[activation]
        self.final_layer_norm = nn.LayerNorm(width)

    def start(self, source: Tensor, packing: Packing) -> LayerCache:
        keys_and_values = self.encoder_attn.keys_and_values(source, packing)
        return LayerCache(keys_and_values, nodes=[each[:, :, :0] for each in keys_and_values])

    def forward(self, states: Tensor, cache: LayerCache, nodes: Nodes, source_mask: Tensor) -> Tensor:
        """Transforms the new nodes' states, [node, width], and adds their keys and values to the cache."""

        def attend_to_ancestors(x: Tensor) -> Tensor:
            new = self.self_attn.keys_and_values(x, nodes.packing)
            cache.nodes = [torch.cat(pair, dim=2) for pair in zip(cache.nodes, new, strict=True)]
            return self.self_attn.forward(x, nodes.packing, cache.nodes, nodes.visible)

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
