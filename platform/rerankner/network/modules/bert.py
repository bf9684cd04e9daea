"""Runs an encoder of BERT's family on subwords that are packed end to end, so that no work goes into padding.

The weights stay in transformers' own modules, under their names there.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import gelu, pad
from torch.utils.checkpoint import checkpoint

from rerankner.network.modules.kernels import attention, dropout, joint_linear, round_length, with_round_length
from rerankner.network.modules.tensors import Batch

_LIKE_LENGTH, _SHORT = 0.6, 20  # the share of a group's longest piece; and a length at which padding costs little


class _Names(NamedTuple):
    """Of the parts of a layer."""

    layers: str
    projections: tuple[str, str, str]
    attention_output: str
    attention_norm: str
    expansion: str
    output: str
    output_norm: str


_BERT = _Names(
    "encoder.layer",
    ("attention.self.query", "attention.self.key", "attention.self.value"),
    "attention.output.dense",
    "attention.output.LayerNorm",
    "intermediate.dense",
    "output.dense",
    "output.LayerNorm",
)
_DISTILBERT = _Names(
    "transformer.layer",
    ("attention.q_lin", "attention.k_lin", "attention.v_lin"),
    "attention.out_lin",
    "sa_layer_norm",
    "ffn.lin1",
    "ffn.lin2",
    "output_layer_norm",
)
ROBERTAS = ("camembert", "roberta", "xlm-roberta")
FAMILY = {"bert": _BERT, "distilbert": _DISTILBERT, "electra": _BERT} | dict.fromkeys(ROBERTAS, _BERT)


class _Layout(NamedTuple):
    """Between [subword, ...] and [piece, position, ...], which only attention needs. Each has some spare places.

    Pieces of like length are padded together, since a batch of whole documents has sentences of every length.
    """

    subwords: list[Tensor]  # for each group, [piece, position]. Padding repeats a subword, and is never attended to
    masks: list[Tensor]
    places: Tensor  # [subword]: in the groups, flattened and end to end

    @classmethod
    def of(cls, batch: Batch) -> "_Layout":
        count, lengths = len(batch.ids), batch.mask.sum(1)
        starts, subwords, masks = lengths.cumsum(0) - lengths, [], []
        for rows in _alike(lengths.tolist()) if lengths.is_cpu else [[*range(len(lengths))]]:
            positions = torch.arange(round_length(int(lengths[rows].max()), 4), device=lengths.device)
            masks.append(positions < lengths[rows, None])
            subwords.append((starts[rows, None] + positions) * masks[-1])
        is_real, held = (torch.cat([each.flatten() for each in groups]) for groups in (masks, subwords))
        places = is_real.nonzero()[:, 0][held[is_real].argsort()]
        return cls(subwords, masks, pad(places, (0, round_length(count) - count)))


def _alike(lengths: list[int]) -> list[list[int]]:
    groups: list[list[int]] = []
    for row in sorted(range(len(lengths)), key=lambda row: -lengths[row]):
        if not groups or max(lengths[row], _SHORT) < _LIKE_LENGTH * lengths[groups[-1][0]]:
            groups.append([])
        groups[-1].append(row)
    return [*map(sorted, groups)]


class Bert:
    def __init__(self, encoder: Any) -> None:
        self.encoder, config = encoder, encoder.config
        self.names = FAMILY[config.model_type]
        self.layers = encoder.get_submodule(self.names.layers)
        self.first_position = config.pad_token_id + 1 if config.model_type in ROBERTAS else 0
        self.heads = config.num_attention_heads
        is_distilled = config.model_type == "distilbert"
        self.dropout = config.dropout if is_distilled else config.hidden_dropout_prob
        self.attention_dropout = config.attention_dropout if is_distilled else config.attention_probs_dropout_prob
        self.attention_output_dropout = 0 if is_distilled else self.dropout

    @staticmethod
    def fits(config: Any) -> bool:
        activation = getattr(config, "hidden_act", getattr(config, "activation", None))
        return config.model_type in FAMILY and activation == "gelu" and not getattr(config, "is_decoder", False)

    def __call__(self, embedded: Tensor, batch: Batch, checkpointing: bool) -> Tensor:
        """[subword, width], from the subwords' embeddings."""
        layout, run = _Layout.of(batch), partial(checkpoint, use_reentrant=False) if checkpointing else _call
        states = with_round_length(self.add_positions(embedded, batch.pieces.index % batch.mask.shape[1]))
        for layer in self.layers:
            states = run(self.attend, layer, states, layout)
            states = run(self.feed_forward, layer, states)
        return states[: len(embedded)]

    def add_positions(self, embedded: Tensor, positions: Tensor) -> Tensor:
        tables = self.encoder.embeddings
        states = embedded + tables.position_embeddings(positions + self.first_position)
        if hasattr(tables, "token_type_embeddings"):
            states = states + tables.token_type_embeddings.weight[0]
        states = self._dropped(tables.LayerNorm(states), self.dropout)
        widen = getattr(self.encoder, "embeddings_project", None)  # ELECTRA's embeddings may be narrow
        return widen(states).float() if widen else states

    def attend(self, layer: Any, states: Tensor, layout: _Layout | None = None) -> Tensor:
        """With no layout, the states are of one piece."""
        part, width = layer.get_submodule, int(states.shape[1])

        def attended(subwords: Tensor | None, mask: Tensor | None) -> Tensor:
            def by_head(each: Tensor) -> Tensor:
                if subwords is None:
                    return each.reshape(-1, self.heads, width // self.heads).transpose(0, 1)
                return each.index_select(0, subwords.flatten()).view(*subwords.shape, self.heads, -1).transpose(1, 2)

            queries, keys, values = map(by_head, projected)
            visible = None if mask is None else mask[:, None, None]
            mixed = attention(queries, keys, values, visible, self.attention_dropout * self.encoder.training)
            return mixed.transpose(-3, -2).reshape(-1, width)

        projected = joint_linear(states, *map(part, self.names.projections))
        if layout:
            mixed = torch.cat([*map(attended, layout.subwords, layout.masks)]).index_select(0, layout.places)
        else:
            mixed = attended(None, None)
        output = part(self.names.attention_output)(mixed)
        normed: Tensor = part(self.names.attention_norm)(states + self._dropped(output, self.attention_output_dropout))
        return normed

    def feed_forward(self, layer: Any, states: Tensor) -> Tensor:
        part = layer.get_submodule
        output = part(self.names.output)(gelu(part(self.names.expansion)(states)))
        normed: Tensor = part(self.names.output_norm)(states + self._dropped(output, self.dropout))
        return normed

    def _dropped(self, states: Tensor, share: float) -> Tensor:
        return dropout(states, share, self.encoder.training)


def _call(function: Callable[..., Tensor], *arguments: Any) -> Tensor:
    return function(*arguments)
