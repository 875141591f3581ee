"""Opens a back end by name, or the fastest one that this machine has."""

import ctypes
import logging
from pathlib import Path
from typing import Any

from dctnet_ros.errors import BackendError, InputError, one_line
from dctnet_ros.model.catalog import GRAPH_SUFFIX, resolve
from dctnet_ros.model.signature import Answer, GraphInputs
from dctnet_ros.registration.resampling import WHOLE, Window
from dctnet_ros.runtime.backend import Backend, StartError

BACKENDS = ("auto", "tensorrt", "onnxruntime", "torch")

logger = logging.getLogger(__name__)


def open_backend(model: str | Path = "default", backend: str = "auto") -> Backend:
    """A named back end that can't run raises BackendError. `auto` always finds one."""
    if backend not in BACKENDS:
        raise InputError(f"backend must be one of {', '.join(BACKENDS)}, not {backend!r}")
    weights = resolve(model)
    if backend == "auto":
        return _Fastest(weights)
    return _open(backend, weights)


def has_nvidia_gpu() -> bool:
    """Asks the driver itself, so that no large library is loaded in vain."""
    try:
        return bool(ctypes.CDLL("libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False


class _Fastest:
    """The first back end that works. One that can't start gives way to the next, with a warning."""

    def __init__(self, model: Path) -> None:
        self._model = model
        self._untried = ["tensorrt", "torch"] if has_nvidia_gpu() else []
        self._notes = [] if self._untried else ["there is no NVIDIA GPU"]
        self._backend = self._next()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    def __call__(self, inputs: GraphInputs, window: Window = WHOLE) -> Answer:
        while True:
            try:
                return self._backend(inputs, window)
            except StartError as error:
                if not self._backend.on_gpu:
                    raise
                self._pass_over(str(error))
                self._backend = self._next()

    def _next(self) -> Backend:
        backend = self._next_on_gpu() or _open("onnxruntime", self._model)
        backend.reason = "; ".join([backend.reason, *self._notes])
        return backend

    def _next_on_gpu(self) -> Backend | None:
        while self._untried:
            try:
                if (backend := _open(self._untried.pop(0), self._model)).on_gpu:
                    return backend
                self._pass_over("PyTorch sees no GPU")
            except BackendError as error:
                self._pass_over(str(error))
        return None

    def _pass_over(self, reason: str) -> None:
        logger.warning("Falling back to a slower back end: %s", reason)
        self._notes.append(reason)


def _open(name: str, weights: Path) -> Backend:
    try:
        if name == "torch":
            if weights.suffix == GRAPH_SUFFIX:
                raise BackendError(f"it needs weights, and {weights} is a graph")
            from dctnet_ros.runtime.torch_backend import TorchBackend

            return TorchBackend(weights)

        from dctnet_ros.runtime.graph import Graph

        if name == "tensorrt":
            from dctnet_ros.runtime.tensorrt_backend import TensorRtBackend

            return TensorRtBackend(Graph.load(weights))

        from dctnet_ros.runtime.onnx_backend import OnnxBackend

        return OnnxBackend(Graph.load(weights))
    except (ImportError, OSError, BackendError) as error:
        raise BackendError(f"{name} can't run: {one_line(error)}") from error
