"""TensorRT: the production back end."""

import logging
from typing import Any

from polygraphy.backend.trt import get_trt_logger

from dctnet_ros.errors import BackendError
from dctnet_ros.runtime import cuda
from dctnet_ros.runtime.backend import FixedSizeBackend, Precision, Runner, Size, precisions_for
from dctnet_ros.runtime.engine_builder import EngineBuilder, logged_reason, trt
from dctnet_ros.runtime.graph import Graph
from dctnet_ros.runtime.onnx_backend import onnx_runner
from dctnet_ros.runtime.verification import first_verified

logger = logging.getLogger(__name__)


class TensorRtBackend(FixedSizeBackend):
    name = "tensorrt"
    on_gpu = True

    def __init__(self, graph: Graph, workspace_mb: int | None = None) -> None:
        gpu = cuda.gpu_name()
        super().__init__(f"TensorRT {trt.__version__} on {gpu}", graph.contract)
        self.builder = EngineBuilder(graph, gpu, workspace_mb)
        self._graph = graph

    def _compile(self, size: Size) -> Runner:
        cuda.select_device()
        self.activity = f"building or checking a TensorRT engine for {size}"
        try:
            self.precision, runner = first_verified(
                lambda precision: self._load(size, precision),
                precisions_for(self.contract),
                onnx_runner(self._graph.onnx, size),
                size,
            )
        finally:
            self.activity = None
        return runner

    def _load(self, size: Size, precision: Precision) -> Runner:
        plan = self.builder.engine(size, precision)
        try:
            return LoadedEngine(plan).runner()
        except BackendError as error:
            logger.warning("Building the engine again: %s", error)
            return LoadedEngine(self.builder.engine(size, precision, stale=plan)).runner()


class LoadedEngine:
    def __init__(self, plan: bytes) -> None:
        self._runtime = trt.Runtime(get_trt_logger())  # It must outlive its engine.
        self._engine = _require(self._runtime.deserialize_cuda_engine(plan), "load the engine")
        self._context = _require(self._engine.create_execution_context(), "allocate its memory")

    def runner(self) -> Runner:
        engine = self._engine
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        tensors = {
            name: cuda.Tensor(
                tuple(engine.get_tensor_shape(name)), trt.nptype(engine.get_tensor_dtype(name))
            )
            for name in names
        }
        return cuda.CudaGraphRunner(tensors, self._enqueue)

    def _enqueue(self, addresses: dict[str, int], stream: int) -> None:
        for name, address in addresses.items():
            _require(self._context.set_tensor_address(name, address), f"bind {name}")
        _require(self._context.execute_async_v3(stream), "run the engine")


def _require(result: Any, action: str) -> Any:
    """TensorRT reports a failure as None or False, and logs the cause."""
    if result is None or result is False:
        raise BackendError(f"TensorRT could not {action}: {logged_reason()}")
    return result
