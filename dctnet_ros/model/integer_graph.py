"""Turns a graph into one that a CPU runs on 8-bit integers.

The graph already clips each layer's result to the range of 256 levels, so nothing is calibrated.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from dctnet_ros.model.folding import folded
from dctnet_ros.model.signature import LARGEST_WEIGHT, LEVELS

_ONLY_MOVE_VALUES = {"Reshape", "Split", "Transpose"}
_CONTRIB = "com.microsoft"


class _Scale(NamedTuple):
    step: float
    zero: int


def in_integers(exported: bytes) -> bytes:
    """For any size, as `exported` is. Whatever has no clipped result stays in fp32."""
    model = folded(exported, onnxruntime.SessionOptions())
    graph = model.graph
    rewriter = _Rewriter(graph)
    for node in graph.node:
        rewriter.add(node)
    needed, nodes = {output.name for output in graph.output}, []
    for node in reversed(rewriter.nodes):
        if needed.intersection(node.output):
            needed.update(node.input)
            nodes.append(node)
    constants = [
        numpy_helper.from_array(value, name)
        for name, value in rewriter.constants.items()
        if name in needed
    ]
    graph.CopyFrom(helper.make_graph(nodes[::-1], graph.name, graph.input, graph.output, constants))
    model.opset_import.append(helper.make_opsetid(_CONTRIB, 1))
    return bytes(model.SerializeToString())


def _int8(name: str) -> str:
    return f"{name}/int8"


class _Rewriter:
    """Gives each tensor that it can an 8-bit twin. The caller drops whichever goes unused."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
        self.nodes: list[onnx.NodeProto] = []
        self._makers = {name: node for node in graph.node for name in node.output}
        self._scales: dict[str, _Scale] = {}

    def add(self, node: onnx.NodeProto) -> None:
        moved = node.input if node.op_type == "Concat" else node.input[:1]
        scales = {self._scales.get(name) for name in moved}
        if scale := self._clips_to(node):
            self._compute(node.input[0], _int8(node.output[0]), scale)
        elif node.op_type in {"Concat", *_ONLY_MOVE_VALUES} and len(scales) == 1 and all(scales):
            scale = self._scales[moved[0]]
            inputs = [*map(_int8, moved), *node.input[len(moved) :]]
            self._emit(node.op_type, inputs, [*map(_int8, node.output)], like=node)
        else:
            self.nodes.append(node)
            return
        for name in node.output:
            self._scales[name] = scale
            self._emit("DequantizeLinear", self._operand(name), [name])

    def _clips_to(self, node: onnx.NodeProto) -> _Scale | None:
        bounds = [self.constants[name] for name in node.input[1:] if name in self.constants]
        if node.op_type != "Clip" or len(bounds) != 2:
            return None
        lowest, highest = map(float, bounds)
        step = (highest - lowest) / (LEVELS - 1)
        return _Scale(step, round(-lowest / step)) if math.log2(step).is_integer() else None

    def _compute(self, name: str, output: str, scale: _Scale) -> None:
        maker, result = self._makers[name], self._described(scale)
        if maker.op_type == "Conv" and maker.input[0] in self._scales:
            features, kernel, bias = maker.input
            weights = self.constants[kernel]
            steps = np.maximum(np.abs(weights).max((1, 2, 3)), 1e-4) / LARGEST_WEIGHT
            whole = np.round(weights / steps[:, None, None, None]).astype(np.int8)
            whole_bias = np.round(self.constants[bias] / (steps * self._scales[features].step))
            described = self._stored(whole, steps, np.zeros(len(steps), np.int8))
            inputs = [*self._operand(features), *described, *result]
            inputs += self._stored(whole_bias.astype(np.int32))
            self._emit("QLinearConv", inputs, [output], like=maker)
        elif maker.op_type == "Add" and all(term in self._scales for term in maker.input):
            terms = [part for term in maker.input for part in self._operand(term)]
            self._emit("QLinearAdd", [*terms, *result], [output]).domain = _CONTRIB
        else:
            self._emit("QuantizeLinear", [name, *result], [output])

    def _operand(self, name: str) -> list[str]:
        return [_int8(name), *self._described(self._scales[name])]

    def _described(self, scale: _Scale) -> list[str]:
        return self._stored(np.array(scale.step, np.float32), np.array(scale.zero, np.uint8))

    def _stored(self, *values: NDArray[Any]) -> list[str]:
        names = [_int8(str(len(self.constants) + index)) for index in range(len(values))]
        self.constants.update(zip(names, values, strict=True))
        return names

    def _emit(
        self, kind: str, inputs: list[str], outputs: list[str], like: onnx.NodeProto | None = None
    ) -> onnx.NodeProto:
        node = helper.make_node(kind, inputs, outputs, f"{outputs[0]}/{kind}")
        node.attribute.extend(like.attribute if like else ())
        self.nodes.append(node)
        return node
