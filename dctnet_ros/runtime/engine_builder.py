"""Builds TensorRT engines with Polygraphy, strongly typed: precision is written in the graph."""

import hashlib
import logging
import platform
from collections import deque
from typing import Any

from polygraphy import config, mod
from polygraphy.backend.trt import CreateConfig, engine_bytes_from_network, network_from_onnx_bytes
from polygraphy.logger import G_LOGGER

from dctnet_ros.errors import BackendError, one_line
from dctnet_ros.runtime.backend import Precision, Size
from dctnet_ros.runtime.engine_cache import CachedEngine, EngineKey
from dctnet_ros.runtime.engine_graph import engine_graph
from dctnet_ros.runtime.graph import Graph

if config.USE_TENSORRT_RTX:  # Polygraphy's switch. This TensorRT builds without a GPU.
    import tensorrt_rtx as trt
else:
    import tensorrt as trt

__all__ = ["EngineBuilder", "logged_reason", "trt"]

OLDEST_TENSORRT = "10.3"

logger = logging.getLogger(__name__)


class _Relay(logging.Handler):
    """Passes TensorRT's messages to our log, and keeps its latest errors.

    Polygraphy would print them, and a process under `ros2 launch` can lose what it prints.
    """

    def __init__(self) -> None:
        super().__init__()
        self.errors: deque[str] = deque(maxlen=3)

    def emit(self, record: logging.LogRecord) -> None:
        text = one_line(record.getMessage())
        logger.warning("TensorRT: %s", text)
        if record.levelno >= logging.ERROR:
            self.errors.append(text)


_relay = _Relay()
G_LOGGER.module_severity, G_LOGGER.colors = G_LOGGER.WARNING, False
G_LOGGER.use_python_logging_system = True
G_LOGGER.python_logger.addHandler(_relay)
G_LOGGER.python_logger.propagate = False


def logged_reason() -> str:
    """The errors that TensorRT has logged since this was last asked."""
    reason = " ".join(_relay.errors)
    _relay.errors.clear()
    return reason or "it logged no reason"


class EngineBuilder:
    def __init__(self, graph: Graph, gpu: str, workspace_mb: int | None = None) -> None:
        if not config.USE_TENSORRT_RTX and mod.version(trt.__version__) < mod.version(
            OLDEST_TENSORRT
        ):
            raise BackendError(
                f"TensorRT {trt.__version__} is too old: {OLDEST_TENSORRT} is the oldest that works"
            )
        self._graph = graph
        self._gpu = gpu
        self._workspace_mb = workspace_mb

    def cached(self, size: Size, precision: Precision) -> CachedEngine:
        graph_sha256 = hashlib.sha256(self._graph.onnx).hexdigest()
        builder = f"{trt.__name__} {trt.__version__} {platform.machine()}"
        return CachedEngine(EngineKey(graph_sha256, size, precision, builder, self._gpu))

    def engine(self, size: Size, precision: Precision, stale: bytes | None = None) -> bytes:
        """From the cache, or else built into it."""
        cached = self.cached(size, precision)
        return cached.read_or_build(lambda: self._build(size, precision), stale)

    def _build(self, size: Size, precision: Precision) -> bytes:
        logger.info("Building a %s TensorRT engine for %s. This can take minutes.", precision, size)
        model = engine_graph(self._graph, size, precision)
        limits: dict[Any, int] = {}
        if self._workspace_mb:
            limits[trt.MemoryPoolType.WORKSPACE] = self._workspace_mb << 20
        # TF32 would round metric depth to millimetres. Extra streams would cost memory.
        options = CreateConfig(tf32=False, max_aux_streams=0, memory_pool_limits=limits)
        try:
            network = network_from_onnx_bytes(model.SerializeToString(), strongly_typed=True)
            return bytes(engine_bytes_from_network(network, options))
        except Exception as error:  # A builder that can't be made at all is a TypeError.
            reason = logged_reason() if _relay.errors else one_line(error)
            raise BackendError(
                f"TensorRT could not build it: {reason} (if memory ran out, run "
                f"`dctnet build-engine --size {size} --workspace-mb 512` on an idle machine)"
            ) from error
