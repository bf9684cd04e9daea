"""The encoders of BERT's family as graphs, from the ids of one unpadded piece of a sentence to its states.

A product's input is scaled to int8 as a whole. So batch mates or padding would change an answer, and there are none.
"""

from typing import NamedTuple

import numpy as np
from onnx import ModelProto

from rerankner.network.onnx.graph import Graph
from rerankner.network.onnx.network import Config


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
    "encoder.encoder.layer",
    ("attention.self.query", "attention.self.key", "attention.self.value"),
    "attention.output.dense",
    "attention.output.LayerNorm",
    "intermediate.dense",
    "output.dense",
    "output.LayerNorm",
)
_DISTILBERT = _Names(
    "encoder.transformer.layer",
    ("attention.q_lin", "attention.k_lin", "attention.v_lin"),
    "attention.out_lin",
    "sa_layer_norm",
    "ffn.lin1",
    "ffn.lin2",
    "output_layer_norm",
)
ROBERTAS = ("camembert", "roberta", "xlm-roberta")
FAMILY = {"bert": _BERT, "distilbert": _DISTILBERT, "electra": _BERT} | dict.fromkeys(ROBERTAS, _BERT)


def is_known(config: Config) -> bool:
    activation = config.get("hidden_act", config.get("activation"))
    return config.get("model_type") in FAMILY and activation == "gelu" and not config.get("is_decoder")


def attention_heads(config: Config) -> int:
    return int(config.get("num_attention_heads") or config["n_heads"])


def embeddings_graph(g: Graph, config: Config) -> ModelProto:
    """Gives the first states, and for a network with cues the subwords' own embeddings too."""
    ids, shapes = g.inputs("ids shapes", np.int64)
    table = g.weights["encoder.embeddings.word_embeddings.weight"]
    plain = g.cast(g.Gather(table.astype(np.float16) if g.is_int8 else table, ids), np.float32)
    embedded = plain + g.Gather(g.weights["shapes.weight"], shapes) if "shapes.weight" in g.weights else plain

    positions = g.weights["encoder.embeddings.position_embeddings.weight"]
    if config["model_type"] in ROBERTAS:
        positions = positions[config["pad_token_id"] + 1 :]
    if (types := g.weights.get("encoder.embeddings.token_type_embeddings.weight")) is not None:
        positions = positions + types[0]
    states = g.norm(
        embedded + g.Gather(positions, g.count_to(ids, 0)), "encoder.embeddings.LayerNorm", _epsilon(config)
    )
    if "encoder.embeddings_project.weight" in g.weights:  # ELECTRA's embeddings may be narrower than its layers
        states = g.linear(states, "encoder.embeddings_project")
    return g.finish(states, *[plain] * ("cues.keys.weight" in g.weights))


def attention_graph(g: Graph, config: Config, layer: int) -> ModelProto:
    [states], names = g.inputs("states"), FAMILY[config["model_type"]]
    at = f"{names.layers}.{layer}."
    projected = g.Unsqueeze(g.linear(states, *(at + name for name in names.projections)), [0])
    mixed = g.Squeeze(g.MultiHeadAttention(*g.split(projected, 3), num_heads=attention_heads(config)), [0])
    output = g.linear(mixed, at + names.attention_output)
    return g.finish(g.norm(output + states, at + names.attention_norm, _epsilon(config)))


def feed_forward_graph(g: Graph, config: Config, layer: int) -> ModelProto:
    [states], names = g.inputs("states"), FAMILY[config["model_type"]]
    at = f"{names.layers}.{layer}."
    output = g.linear(g.Gelu(g.linear(states, at + names.expansion)), at + names.output)
    return g.finish(g.norm(output + states, at + names.output_norm, _epsilon(config)))


def _epsilon(config: Config) -> float:
    return float(config.get("layer_norm_eps", 1e-12))
