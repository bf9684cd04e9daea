"""Puts a model's weights into its exported graphs, rounding those of the large products to int8."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

OPSET, _IR_VERSION = 20, 9
PREFIX = "network."  # of a weight's name among a graph's inputs

_MICROSOFT = helper.make_opsetid("com.microsoft", 1)
_LARGEST_WEIGHT = 63  # with 8 bits, products overflow on a CPU that lacks VNNI
# A product's input is scaled to int8 as a whole, so where a graph sees a batch, its mates would change an answer.
_FLOAT_GRAPHS = ("step", "references")
_FLOAT_WEIGHTS = [f"{PREFIX}{layer}.weight" for layer in ("scorer.output", "facts.draft", "facts.output")]
_TABLE = PREFIX + "encoder.embeddings.word_embeddings.weight"

Arrays = dict[str, NDArray[Any]]


def with_weights(graphs: Mapping[str, bytes], weights: Arrays, *, int8: bool = True) -> dict[str, bytes]:
    """Without `int8` they compute what torch does."""
    return {name: _filled(graph, weights, int8 and name not in _FLOAT_GRAPHS) for name, graph in graphs.items()}


def _filled(exported: bytes, weights: Arrays, int8: bool) -> bytes:
    graph = onnx.load_from_string(exported).graph
    named = [each for each in graph.input if each.name.startswith(PREFIX)]
    constants = {each.name: weights[each.name.removeprefix(PREFIX)] for each in named}
    for each in named:
        graph.input.remove(each)

    nodes = []
    for node in graph.node:
        if node.op_type == "Concat" and constants.keys() >= {*node.input}:  # layers that share one product
            constants[node.output[0]] = np.concatenate([constants[name] for name in node.input])
        elif node.op_type == "Identity" and node.input[0] in constants:  # the exporter names equal weights only once
            constants[node.output[0]] = constants[node.input[0]]
        elif int8 and node.op_type == "Gemm" and node.input[1] not in _FLOAT_WEIGHTS:
            states, weight, bias = node.input
            nodes.append(_int8_product(states, weight, bias, node.output[0], constants))
        elif int8 and node.op_type == "Gather" and node.input[0] == _TABLE:  # which is half of a model's size
            constants[_TABLE] = constants[_TABLE].astype(np.float16)
            nodes.append(helper.make_node("Gather", node.input, ["rows"]))
            nodes.append(helper.make_node("Cast", ["rows"], node.output, to=TensorProto.FLOAT))
        else:
            nodes.append(node)
    return _serialised(helper.make_graph(nodes, graph.name, graph.input, graph.output), constants)


def int8_linear(weight: NDArray[Any], bias: NDArray[Any] | None) -> bytes:
    """A graph of one layer, from `input` of any shape."""
    constants = {"weight": weight, "bias": np.zeros(len(weight), np.float32) if bias is None else bias}
    node = _int8_product("input", "weight", "bias", "output", constants)
    inputs, outputs = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in ("input", "output"))
    return _serialised(helper.make_graph([node], "linear", inputs, outputs), constants)


def _int8_product(states: str, weight: str, bias: str, output: str, constants: Arrays) -> onnx.NodeProto:
    scales = np.maximum(np.abs(constants[weight]).max(1), 1e-12) / np.float32(_LARGEST_WEIGHT)
    rounded = np.rint(constants[weight] / scales[:, None]).astype(np.int8).T
    constants.update(added := {f"{weight} rounded": rounded, f"{weight} scales": scales})
    return helper.make_node("DynamicQuantizeMatMul", [states, *added, "", bias], [output], domain=_MICROSOFT.domain)


def _serialised(graph: onnx.GraphProto, constants: Arrays) -> bytes:
    used = {name for node in graph.node for name in node.input}
    graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in constants.items() if name in used)
    opsets = [helper.make_opsetid("", OPSET), _MICROSOFT]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION).SerializeToString())
