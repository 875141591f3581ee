"""A model's ONNX graph: the one shipped beside its weights, or else a fresh export."""

from dataclasses import dataclass
from pathlib import Path

import onnxruntime

from dctnet_ros.errors import ModelError
from dctnet_ros.model.catalog import shipped_graph
from dctnet_ros.runtime.backend import Size, one_line

CPU = ["CPUExecutionProvider"]
_LOG_FATAL_ONLY = 4  # Failures reach us as exceptions.


@dataclass(frozen=True)
class Graph:
    onnx: bytes
    """In fp32, with the free dimensions `height` and `width`."""
    size_multiple: int
    architecture: str

    @classmethod
    def load(cls, weights: Path) -> "Graph":
        shipped = shipped_graph(weights)
        onnx = shipped.read_bytes() if shipped else _export(weights)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = _LOG_FATAL_ONLY
        try:
            session = onnxruntime.InferenceSession(onnx, options, CPU)
            metadata = session.get_modelmeta().custom_metadata_map
            return cls(onnx, int(metadata["size_multiple"]), metadata["architecture"])
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise ModelError(
                f"{shipped or weights} is not a graph of this package: {one_line(error)}"
            ) from error


def options_for(size: Size) -> onnxruntime.SessionOptions:
    """With the size fixed, the shape arithmetic and the DCT's bases fold into constants."""
    options = onnxruntime.SessionOptions()
    options.add_free_dimension_override_by_name("height", size.height)
    options.add_free_dimension_override_by_name("width", size.width)
    options.log_severity_level = _LOG_FATAL_ONLY
    return options


def _export(weights: Path) -> bytes:
    try:
        from dctnet_ros.model.export import export_onnx
        from dctnet_ros.model.weights import load_network
    except ImportError as error:
        raise ModelError(f"reading {weights} needs PyTorch (pip install torch): {error}") from error
    return export_onnx(load_network(weights))
