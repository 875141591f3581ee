"""Builds, ahead of time, the engine that the TensorRT back end will ask for."""

import logging
from pathlib import Path

from polygraphy import config

from dctnet_ros.errors import BackendError
from dctnet_ros.runtime.backend import Size, precisions_for
from dctnet_ros.runtime.engine_builder import EngineBuilder
from dctnet_ros.runtime.engine_cache import CachedEngine
from dctnet_ros.runtime.graph import Graph
from dctnet_ros.runtime.inference import grid_shape
from dctnet_ros.runtime.select import has_nvidia_gpu

logger = logging.getLogger(__name__)


def build_ahead(
    weights: Path, frame: Size, magnification: float, workspace_mb: int | None
) -> CachedEngine:
    graph = Graph.load(weights)
    height, width = grid_shape(graph.contract, (frame.height, frame.width), magnification)
    size = Size(width, height).padded(graph.contract.size_multiple)
    if has_nvidia_gpu():
        from dctnet_ros.runtime.tensorrt_backend import TensorRtBackend

        backend = TensorRtBackend(graph, workspace_mb)
        backend.prepare(size)
        return backend.builder.cached(size, backend.precision)
    if not config.USE_TENSORRT_RTX:
        raise BackendError("there is no NVIDIA GPU: build the engine on the machine that runs it")
    builder = EngineBuilder(graph, "no GPU", workspace_mb)
    precision = precisions_for(graph.contract)[0]
    builder.engine(size, precision)
    logger.warning("There is no NVIDIA GPU, so the engine was built but not run or checked.")
    return builder.cached(size, precision)
