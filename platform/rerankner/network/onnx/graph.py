"""Writes ONNX graphs as expressions over a trained network's weights.

Exporting from torch would take half a minute and need torch. This takes a second, so no int8 copy has to be kept.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial, partialmethod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from onnx import ModelProto, helper, numpy_helper

_OPSET, _IR_VERSION = 20, 9
_MICROSOFT = {"DynamicQuantizeMatMul", "MultiHeadAttention"}
_LARGEST_WEIGHT = 63  # with 8 bits, products overflow on a CPU that lacks VNNI

Weights = Mapping[str, NDArray[np.float32]]


@dataclass(frozen=True)
class Value:
    graph: "Graph"
    name: str

    def _apply(self, kind: str, other: Any) -> "Value":
        return self.graph.apply(kind, self, other)

    __add__, __sub__ = partialmethod(_apply, "Add"), partialmethod(_apply, "Sub")
    __mul__, __truediv__ = partialmethod(_apply, "Mul"), partialmethod(_apply, "Div")
    __matmul__ = partialmethod(_apply, "MatMul")


class Graph:
    """Each ONNX operator is a method, as in `graph.Gather(table, ids)`. An input that is no `Value` is a constant."""

    def __init__(self, weights: Weights, *, int8: bool = False) -> None:
        self.weights, self.is_int8 = weights, int8
        self._model = helper.make_model(
            helper.make_graph([], "rerankner", [], []),
            opset_imports=[helper.make_opsetid("", _OPSET), helper.make_opsetid("com.microsoft", 1)],
            ir_version=_IR_VERSION,
        )

    def __getattr__(self, kind: str) -> Callable[..., Value]:
        return partial(self.apply, kind)

    def apply(self, kind: str, *inputs: Any, **attributes: Any) -> Value:
        return self._node(kind, inputs, 1, attributes)[0]

    def split(self, value: Value, parts: int) -> list[Value]:
        return self._node("Split", [value], parts, {"axis": -1, "num_outputs": parts})

    def inputs(self, names: str, kind: DTypeLike = np.float32) -> list[Value]:
        element = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
        self._model.graph.input.extend(helper.make_tensor_value_info(name, element, None) for name in names.split())
        return [Value(self, name) for name in names.split()]

    def finish(self, *outputs: Value) -> ModelProto:
        self._model.graph.output.extend(helper.make_empty_tensor_value_info(each.name) for each in outputs)
        return self._model

    def cast(self, value: Value, kind: DTypeLike) -> Value:
        return self.Cast(value, to=helper.np_dtype_to_tensor_dtype(np.dtype(kind)))

    def count_to(self, value: Value, axis: int) -> Value:
        """From 0 to the length of this axis."""
        return self.Range(0, self.Gather(self.Shape(value), axis), 1)

    def linear(self, value: Value, *names: str) -> Value:
        """Torch's layers of these names, with their outputs side by side."""
        weight, bias = (
            np.concatenate([self.weights[f"{name}.{part}"] for name in names]) for part in ("weight", "bias")
        )
        if not self.is_int8:
            return self.Gemm(value, weight, bias, transB=1)
        scales = np.maximum(np.abs(weight).max(1), 1e-12) / np.float32(_LARGEST_WEIGHT)
        rounded = np.rint(weight / scales[:, None]).astype(np.int8)
        return self.DynamicQuantizeMatMul(value, rounded.T, scales, None, bias)

    def norm(self, value: Value, name: str, epsilon: float = 1e-5) -> Value:
        """ONNX Runtime's SkipLayerNormalization takes four times as long as a sum and this."""
        return self.LayerNormalization(
            value, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"], epsilon=epsilon
        )

    def _node(self, kind: str, inputs: Any, outputs: int, attributes: dict[str, Any]) -> list[Value]:
        nodes, domain = self._model.graph.node, "com.microsoft" if kind in _MICROSOFT else None
        names = [f"{kind} {len(nodes)}.{output}" for output in range(outputs)]
        nodes.append(helper.make_node(kind, [*map(self._name, inputs)], names, domain=domain, **attributes))
        return [Value(self, name) for name in names]

    def _name(self, given: Any) -> str:
        if given is None or isinstance(given, Value):
            return given.name if given else ""
        array, constants = np.asarray(given), self._model.graph.initializer
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        constants.append(numpy_helper.from_array(array, name := f"constant {len(constants)}"))
        return name
