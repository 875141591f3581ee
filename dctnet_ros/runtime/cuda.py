"""Runs fixed GPU work as a CUDA graph: one stream, and pinned buffers allocated once."""

import ctypes
import math
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
from cuda.bindings import runtime as cudart
from numpy.typing import DTypeLike, NDArray

from dctnet_ros.errors import BackendError
from dctnet_ros.model.signature import Answer
from dctnet_ros.runtime.backend import Feeds

DEVICE = 0
"""CUDA_VISIBLE_DEVICES says which GPU this is."""

Enqueue = Callable[[dict[str, int], int], None]
"""Queues one frame's work, given each tensor's device address and the stream's handle."""


class Tensor(NamedTuple):
    shape: tuple[int, ...]
    dtype: DTypeLike


class CudaGraphRunner:
    """A Runner over `tensors`: those that `Answer` names are outputs, the rest are inputs."""

    def __init__(self, tensors: dict[str, Tensor], enqueue: Enqueue) -> None:
        self._enqueue = enqueue  # The captured graph points into whatever this holds.
        self._owned = ExitStack()
        weakref.finalize(self, self._owned.close).atexit = False
        select_device()
        self._stream = self._own(
            call(cudart.cudaStreamCreateWithFlags, cudart.cudaStreamNonBlocking),
            cudart.cudaStreamDestroy,
        )
        # Waiting on a blocking event sleeps, where waiting on the stream would spin a core.
        self._done = self._own(
            call(
                cudart.cudaEventCreateWithFlags,
                cudart.cudaEventBlockingSync | cudart.cudaEventDisableTiming,
            ),
            cudart.cudaEventDestroy,
        )
        self._host = {name: _pinned_array(tensor) for name, tensor in tensors.items()}
        self._device = {
            name: int(self._own(call(cudart.cudaMalloc, array.nbytes), cudart.cudaFree))
            for name, array in self._host.items()
        }
        self._graph: Any = None

    def __call__(self, feeds: Feeds) -> Answer:
        select_device()
        for name, array in self._host.items():
            if name not in Answer._fields:
                np.copyto(array, feeds[name], casting="no")
                self._copy(self._device[name], array.ctypes.data, array.nbytes)
        if self._graph is None:
            self._graph = self._capture()
        call(cudart.cudaGraphLaunch, self._graph, self._stream)
        answer = Answer(*(self._host[name] for name in Answer._fields))
        for name, array in answer._asdict().items():
            self._copy(array.ctypes.data, self._device[name], array.nbytes)
        self._wait()
        return answer

    def _capture(self) -> Any:
        self._enqueue(self._device, int(self._stream))  # A first run's set-up can't be captured.
        self._wait()
        this_thread_only = cudart.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal
        call(cudart.cudaStreamBeginCapture, self._stream, this_thread_only)
        try:
            self._enqueue(self._device, int(self._stream))
        finally:
            graph = self._own(
                call(cudart.cudaStreamEndCapture, self._stream), cudart.cudaGraphDestroy
            )
        return self._own(call(cudart.cudaGraphInstantiate, graph, 0), cudart.cudaGraphExecDestroy)

    def _copy(self, target: int, source: int, size: int) -> None:
        by_address = cudart.cudaMemcpyKind.cudaMemcpyDefault
        call(cudart.cudaMemcpyAsync, target, source, size, by_address, self._stream)

    def _wait(self) -> None:
        call(cudart.cudaEventRecord, self._done, self._stream)
        call(cudart.cudaEventSynchronize, self._done)

    def _own(self, handle: Any, release: Callable[[Any], object]) -> Any:
        self._owned.callback(release, handle)
        return handle


def select_device() -> None:
    """Each thread needs this before its other CUDA and TensorRT calls."""
    call(cudart.cudaSetDevice, DEVICE)


def gpu_name() -> str:
    properties = call(cudart.cudaGetDeviceProperties, DEVICE)
    return f"{properties.name.decode()} sm_{properties.major}{properties.minor}"


def call(function: Callable[..., tuple[Any, ...]], *arguments: object) -> Any:
    """Call the CUDA runtime: raise its error, or give its result."""
    try:
        status, *results = function(*arguments)
    except RuntimeError as error:  # How cuda-python 12 reports a missing driver.
        raise BackendError(f"CUDA is not available: {error}") from error
    if status != cudart.cudaError_t.cudaSuccess:
        raise BackendError(f"{function.__name__} failed: {status.name}")
    return results[0] if results else None


def _pinned_array(tensor: Tensor) -> NDArray[Any]:
    """Page-locked memory that lives as long as any view of it."""
    size = math.prod(tensor.shape) * np.dtype(tensor.dtype).itemsize
    address = int(call(cudart.cudaMallocHost, size))
    memory = (ctypes.c_byte * size).from_address(address)
    weakref.finalize(memory, cudart.cudaFreeHost, address).atexit = False
    return np.ctypeslib.as_array(memory).view(tensor.dtype).reshape(tensor.shape)
