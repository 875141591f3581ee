"""Exports a network as the one ONNX graph that serves every image size and back end."""

import io
import warnings

import onnx
import torch

from dctnet_ros.model.network import Network
from dctnet_ros.model.signature import OUTPUT_NAME, GraphInputs

OPSET = 17


def export_onnx(network: Network) -> bytes:
    size = (48, 64)
    example = (
        torch.zeros(*size, 3, dtype=torch.uint8),
        torch.ones(size),
        torch.ones(size, dtype=torch.uint8),
        *(torch.ones(1) for _ in range(3)),
    )
    images = (*GraphInputs._fields[:3], OUTPUT_NAME)
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but only it writes opset 17 directly.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            example,
            buffer,  # type: ignore[arg-type]
            input_names=list(GraphInputs._fields),
            output_names=[OUTPUT_NAME],
            dynamic_axes={name: {0: "height", 1: "width"} for name in images},
            opset_version=OPSET,
            dynamo=False,
        )
    graph = onnx.load_from_string(buffer.getvalue())
    properties = {"architecture": network.architecture, "size_multiple": str(network.size_multiple)}
    onnx.helper.set_model_props(graph, properties)
    return bytes(graph.SerializeToString())
