"""A model's ONNX graph: the one beside its weights, or else a fresh export."""

import base64
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import onnxruntime

from dctnet_ros.errors import ModelError, one_line
from dctnet_ros.model.catalog import GRAPH_SUFFIX, digest
from dctnet_ros.model.signature import INTEGER_GRAPH, Contract
from dctnet_ros.runtime.backend import Size

CPU = ["CPUExecutionProvider"]
_LOG_FATAL_ONLY = 4  # Failures reach us as exceptions.


@dataclass(frozen=True)
class Graph:
    onnx: bytes
    """In fp32, with the free dimensions `height` and `width`."""
    contract: Contract
    weights_sha256: str
    int8_onnx: bytes
    """Its twin for a CPU, or empty if it has none."""

    @classmethod
    def load(cls, path: Path) -> "Graph":
        """From a graph's file, or from weights."""
        if path.suffix == GRAPH_SUFFIX:
            return cls._parse(path.read_bytes(), path)
        with suppress(ModelError, OSError):  # The file beside them may be anything.
            beside = cls.load(path.with_suffix(GRAPH_SUFFIX))
            if beside.weights_sha256 == digest(path):
                return beside
        return cls._parse(_export(path), path)

    @classmethod
    def _parse(cls, onnx: bytes, path: Path) -> "Graph":
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = _LOG_FATAL_ONLY
        try:
            session = onnxruntime.InferenceSession(onnx, options, CPU)
            metadata = session.get_modelmeta().custom_metadata_map
            int8_onnx = base64.b64decode(metadata.get(INTEGER_GRAPH, ""))
            return cls(
                onnx, Contract.from_metadata(metadata), metadata["weights_sha256"], int8_onnx
            )
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise ModelError(f"{path} is not a graph of this package: {one_line(error)}") from error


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
        raise ModelError(
            f"reading {weights} needs PyTorch (pip install torch), or the graph that "
            f"`dctnet export` writes beside it: {error}"
        ) from error
    return export_onnx(load_network(weights))
