"""Turns a model's graph into the one that an engine is built from: one size, one precision."""

from collections.abc import Iterable, Iterator

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from dctnet_ros.model.folding import folded
from dctnet_ros.model.signature import KEEPS_FP32
from dctnet_ros.runtime.backend import Precision, Size
from dctnet_ros.runtime.graph import Graph, options_for

_FOLLOW_ALL_INPUTS = {"Add", "Concat"}
_FOLLOW_FIRST_INPUT = {"MaxPool", "Relu", "Reshape", "Resize", "Sigmoid", "Transpose"}
_BOUNDS = ("Max", "Min")


def engine_graph(graph: Graph, size: Size, precision: Precision) -> onnx.ModelProto:
    model = folded(graph.onnx, options_for(size))
    if precision == "fp16":
        _convert_to_fp16(model.graph)
    for output in model.graph.output:
        rows, columns = output.type.tensor_type.shape.dim
        rows.dim_value, columns.dim_value = size.height, size.width
    return model


def _convert_to_fp16(graph: onnx.GraphProto) -> None:
    """Apply autocast's rule: convolutions run in fp16, with the simple steps that they feed.

    Marked nodes and everything else stay in fp32, so metric depth is never rounded.
    """
    tensors = _TypedTensors(graph)
    for node in _without_clips(graph.node):
        half_inputs = _half_input_count(node, tensors.made_in_fp16)
        node.input[:] = [
            tensors.as_fp16(name) if index < half_inputs else tensors.as_fp32(name)
            for index, name in enumerate(node.input)
        ]
        if half_inputs:
            tensors.made_in_fp16.add(node.output[0])
            node.output[0] = _fp16_name(node.output[0])
        tensors.nodes.append(node)
    for output in graph.output:
        tensors.as_fp32(output.name)
    used = {name for node in tensors.nodes for name in node.input}
    weights = [weight for weight in tensors.weights.values() if weight.name in used]
    graph.CopyFrom(helper.make_graph(tensors.nodes, graph.name, graph.input, graph.output, weights))


def _without_clips(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """TensorRT 10.3 reads a Clip's bounds as fp32, but takes Max and Min in either precision."""
    for node in nodes:
        if node.op_type == "Clip" and len(node.input) == 3 and all(node.input):
            (values, lowest, highest), raised = node.input, f"{node.output[0]}/raised"
            yield helper.make_node("Max", [values, lowest], [raised], f"{node.name}/Max")
            yield helper.make_node("Min", [raised, highest], node.output, f"{node.name}/Min")
        else:
            yield node


def _half_input_count(node: onnx.NodeProto, made_in_fp16: set[str]) -> int:
    """How many of the node's leading inputs it takes in fp16: 0 if it runs in fp32."""
    if node.doc_string == KEEPS_FP32:
        return 0
    if node.op_type == "Conv" or (node.op_type in _BOUNDS and node.input[0] in made_in_fp16):
        return len(node.input)
    if node.op_type in _FOLLOW_ALL_INPUTS and made_in_fp16.issuperset(node.input):
        return len(node.input)
    return int(node.op_type in _FOLLOW_FIRST_INPUT and node.input[0] in made_in_fp16)


def _fp16_name(name: str) -> str:
    return f"{name}/fp16"


class _TypedTensors:
    """Gives a tensor's name in either precision, and adds the one Cast that this may need."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights = {weight.name: weight for weight in graph.initializer}
        self.made_in_fp16: set[str] = set()
        self._cast: set[str] = set()

    def as_fp16(self, name: str) -> str:
        half = _fp16_name(name)
        if name in self.weights:
            values = numpy_helper.to_array(self.weights[name])
            self.weights[half] = numpy_helper.from_array(values.astype(np.float16), half)
        elif name not in self.made_in_fp16:
            self._add_cast(name, half, TensorProto.FLOAT16)
        return half

    def as_fp32(self, name: str) -> str:
        if name in self.made_in_fp16:
            self._add_cast(_fp16_name(name), name, TensorProto.FLOAT)
        return name

    def _add_cast(self, source: str, target: str, to: int) -> None:
        if target not in self._cast:
            self._cast.add(target)
            self.nodes.append(helper.make_node("Cast", [source], [target], f"{target}/Cast", to=to))
