"""Opens a back end by name, or the fastest one that this machine has."""

import ctypes
from pathlib import Path

from dctnet_ros.errors import BackendError, InputError
from dctnet_ros.model.catalog import resolve
from dctnet_ros.runtime.backend import Backend, one_line

BACKENDS = ("auto", "tensorrt", "onnxruntime", "torch")


def open_backend(model: str | Path = "default", backend: str = "auto") -> Backend:
    """A named back end that can't run raises BackendError. `auto` always finds one."""
    if backend not in BACKENDS:
        raise InputError(f"backend must be one of {', '.join(BACKENDS)}, not {backend!r}")
    weights = resolve(model)
    if backend == "auto":
        return _fastest(weights)
    return _open(backend, weights)


def has_nvidia_gpu() -> bool:
    """Asks the driver itself, so that no large library is loaded in vain."""
    try:
        return bool(ctypes.CDLL("libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False


def _fastest(weights: Path) -> Backend:
    notes = []
    if has_nvidia_gpu():
        for name in ("tensorrt", "torch"):
            try:
                backend = _open(name, weights)
            except BackendError as error:
                notes.append(str(error))
                continue
            if backend.on_gpu:
                return _with_notes(backend, notes)
            notes.append("PyTorch sees no GPU")
    return _with_notes(_open("onnxruntime", weights), notes or ["there is no NVIDIA GPU"])


def _with_notes(backend: Backend, notes: list[str]) -> Backend:
    backend.reason = "; ".join([backend.reason, *notes])
    return backend


def _open(name: str, weights: Path) -> Backend:
    try:
        if name == "torch":
            from dctnet_ros.runtime.torch_backend import TorchBackend

            return TorchBackend(weights)

        from dctnet_ros.runtime.graph import Graph

        if name == "tensorrt":
            from dctnet_ros.runtime.tensorrt_backend import TensorRtBackend

            return TensorRtBackend(Graph.load(weights))

        from dctnet_ros.runtime.onnx_backend import OnnxBackend

        return OnnxBackend(Graph.load(weights))
    except (ImportError, BackendError) as error:
        raise BackendError(f"{name} can't run: {one_line(error)}") from error
