"""Works out whatever a graph computes from constants alone."""

import tempfile
from pathlib import Path

import onnx
import onnxruntime


def folded(graph: bytes, options: onnxruntime.SessionOptions) -> onnx.ModelProto:
    """If `options` fix the size, that includes every shape and DCT basis."""
    # The basic level adds no operator of its own.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder, "folded.onnx"))
        onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        model = onnx.load(options.optimized_model_filepath)
    del model.graph.value_info[:], model.opset_import[:], model.metadata_props[:]
    model.opset_import.extend(onnx.load_from_string(graph).opset_import)
    return model
