"""Runs a graph."""

from collections.abc import Mapping
from typing import Any

import onnxruntime
from numpy.typing import NDArray

Array = NDArray[Any]


class Session:
    """It works on the caller's thread. Sentences side by side use cores better than threads inside a product do."""

    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        options.enable_mem_pattern = False  # it would keep a plan for every shape that it meets
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._outputs = [each.name for each in self._session.get_outputs()]

    def __call__(self, arrays: Mapping[str, Any]) -> list[Array]:
        """Takes those of the arrays that the graph has inputs for."""
        outputs: list[Array] = self._session.run(self._outputs, {name: arrays[name] for name in self._inputs})
        return outputs
