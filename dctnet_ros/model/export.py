"""Exports a network as the one ONNX graph that serves every image size and back end."""

import base64
import io
import warnings
from pathlib import Path

import onnx
import torch

from dctnet_ros.model.catalog import GRAPH_SUFFIX, digest
from dctnet_ros.model.integer_graph import in_integers
from dctnet_ros.model.layers import Float32Module
from dctnet_ros.model.network import Network
from dctnet_ros.model.signature import INTEGER_GRAPH, KEEPS_FP32, Answer
from dctnet_ros.model.weights import load_network

OPSET = 17
_EXAMPLE_SHAPE = (48, 64)


def write_graph(weights: Path) -> Path:
    """Export the graph beside its weights, where the back ends look for it."""
    path = weights.with_suffix(GRAPH_SUFFIX)
    path.write_bytes(export_onnx(load_network(weights), digest(weights)))
    return path


def export_onnx(network: Network, weights_sha256: str = "") -> bytes:
    image = torch.ones(_EXAMPLE_SHAPE)
    images = {
        "rgb": torch.zeros(*_EXAMPLE_SHAPE, 3, dtype=torch.uint8),
        "depth_m": image,
        "measured": image.to(torch.uint8),
    }
    example = tuple(images.get(name, torch.ones(1)) for name in network.inputs)
    sized = [name for name in network.inputs if name in images] + list(Answer._fields)
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but only it writes opset 17 directly.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            example,
            buffer,  # type: ignore[arg-type]
            input_names=list(network.inputs),
            output_names=list(Answer._fields),
            dynamic_axes={name: {0: "height", 1: "width"} for name in sized},
            opset_version=OPSET,
            dynamo=False,
        )
    graph = onnx.load_from_string(buffer.getvalue())
    _mark_float32(graph.graph, network)
    metadata = network.contract().as_metadata() | {"weights_sha256": weights_sha256}
    if network.allows_int8():
        metadata[INTEGER_GRAPH] = base64.b64encode(in_integers(buffer.getvalue())).decode()
    onnx.helper.set_model_props(graph, metadata)
    return bytes(graph.SerializeToString())


def _mark_float32(graph: onnx.GraphProto, network: Network) -> None:
    """The exporter starts a node's name with the path of the module that made it."""
    modules = (name for name, part in network.named_modules() if isinstance(part, Float32Module))
    paths = tuple("/" + name.replace(".", "/") for name in modules)
    for node in graph.node:
        if node.name.startswith(paths):
            node.doc_string = KEEPS_FP32
