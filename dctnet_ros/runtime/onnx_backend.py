"""ONNX Runtime on the CPU: the back end without a GPU, and the reference for those with one."""

import onnxruntime

from dctnet_ros.model.signature import Answer
from dctnet_ros.parallel import thread_count
from dctnet_ros.runtime.backend import Feeds, FixedSizeBackend, Runner, Size
from dctnet_ros.runtime.graph import CPU, Graph, options_for


class OnnxBackend(FixedSizeBackend):
    name = "onnxruntime"
    on_gpu = False

    def __init__(self, graph: Graph) -> None:
        super().__init__(
            f"ONNX Runtime {onnxruntime.__version__} on {thread_count()} CPU threads",
            graph.contract,
        )
        self._graph = graph

    def _compile(self, size: Size) -> Runner:
        return onnx_runner(self._graph.onnx, size)


def onnx_runner(onnx: bytes, size: Size) -> Runner:
    options = options_for(size)
    options.intra_op_num_threads = thread_count()
    # Threads spin between operators, but between frames they leave the cores to DDS.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Both would keep more memory than the arena does alone, and neither makes the graph faster.
    options.enable_mem_pattern = options.enable_mem_reuse = False
    session = onnxruntime.InferenceSession(onnx, options, CPU)

    names = [tensor.name for tensor in session.get_inputs()]

    def run(feeds: Feeds) -> Answer:
        return Answer(*session.run(Answer._fields, {name: feeds[name] for name in names}))

    return run
