"""A frame's operations and bytes, counted from the graph. They hold for any machine."""

import math
from collections.abc import Iterable

import onnx

from dctnet_ros.runtime.backend import Precision, Size
from dctnet_ros.runtime.engine_graph import engine_graph
from dctnet_ros.runtime.graph import Graph


def frame_cost(graph: Graph, size: Size, precision: Precision) -> dict[str, float]:
    """`tensors_mb` is every intermediate result: an upper bound on writes, since engines fuse.

    An int8 graph is counted as fp32.
    """
    model = engine_graph(graph, size.padded(graph.contract.size_multiple), precision)
    typed = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
    kinds = {weight.name: weight.data_type for weight in typed.initializer}
    shapes = {weight.name: list(weight.dims) for weight in typed.initializer}
    for tensor in (*typed.input, *typed.value_info, *typed.output):
        kinds[tensor.name] = tensor.type.tensor_type.elem_type
        shapes[tensor.name] = [side.dim_value for side in tensor.type.tensor_type.shape.dim]

    def megabytes(names: Iterable[str]) -> float:
        item_type = onnx.helper.tensor_dtype_to_np_dtype
        return (
            sum(math.prod(shapes[name]) * item_type(kinds[name]).itemsize for name in names) / 1e6
        )

    return {
        "gmac": sum(_multiply_adds(node, shapes) for node in typed.node) / 1e9,
        "copied_mb": megabytes(tensor.name for tensor in (*typed.input, *typed.output)),
        "constants_mb": megabytes(weight.name for weight in typed.initializer),
        "tensors_mb": megabytes(name for node in typed.node for name in node.output),
    }


def _multiply_adds(node: onnx.NodeProto, shapes: dict[str, list[int]]) -> int:
    outputs = math.prod(shapes[node.output[0]])
    if node.op_type == "Conv":
        return outputs * math.prod(shapes[node.input[1]][1:])
    return outputs * shapes[node.input[0]][-1] if node.op_type == "MatMul" else 0
