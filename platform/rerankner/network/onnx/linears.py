"""int8 for the encoders that `encoder` cannot write out: torch runs them, and ONNX Runtime their linear layers."""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from rerankner.network.modules.pointer import PointerNetwork
from rerankner.network.onnx.graph import Graph
from rerankner.network.onnx.network import Session


def quantise_encoder(network: PointerNetwork) -> None:
    """For good: the network can then only predict, on a CPU."""
    network.cpu().set_precision("float32")
    network.positions_a_pass = 1  # one sentence and no padding, since a product's input is scaled as a whole
    for layer in network.encoder.modules():
        if type(layer) is nn.Linear:
            bias = np.zeros(layer.out_features, np.float32) if layer.bias is None else layer.bias.detach().numpy()
            graph = Graph({"layer.weight": layer.weight.detach().numpy(), "layer.bias": bias}, int8=True)
            product = graph.finish(graph.linear(graph.inputs("input")[0], "layer"))
            layer.forward = partial(_forward, Session(product.SerializeToString()))  # type: ignore[method-assign]


def _forward(session: Session, input: Tensor) -> Tensor:
    return torch.from_numpy(session({"input": input.detach().numpy()})[0])
