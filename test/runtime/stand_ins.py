"""Stand-ins for what needs a GPU: the CUDA runtime, and TensorRT's engines.

Each call is first held against the signature of the real binding.
"""

import ctypes
import inspect
import math
import re
import threading
from types import SimpleNamespace

import numpy as np
import onnxruntime

from dctnet_ros.model.signature import Answer


def array_at(address, shape, dtype):
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return np.frombuffer((ctypes.c_byte * size).from_address(address), dtype).reshape(shape)


class Cuda:
    """Work waits in the stream until the host waits for it, as it may on a GPU."""

    def __init__(self, cudart, monkeypatch):
        self.live = {}
        self.allocations = 0
        self._queued, self._capturing = [], None
        self._thread = threading.local()

        def destroy(handle):
            del self.live[handle]

        calls = {
            "cudaSetDevice": lambda device: setattr(self._thread, "device", device),
            "cudaGetDeviceProperties": lambda _: SimpleNamespace(
                name=b"Test GPU", major=8, minor=7
            ),
            "cudaMalloc": self._allocate,
            "cudaMallocHost": self._allocate,
            "cudaStreamCreateWithFlags": lambda _: self._create(object()),
            "cudaEventCreateWithFlags": lambda _: self._create(object()),
            "cudaMemcpyAsync": lambda *copy: self.submit(lambda: ctypes.memmove(*copy[:3])),
            "cudaStreamBeginCapture": lambda *_: setattr(self, "_capturing", []),
            "cudaStreamEndCapture": self._end_capture,
            "cudaGraphInstantiate": lambda graph, _: self._create(list(self.live[graph])),
            "cudaGraphLaunch": lambda graph, _: self._queued.extend(self.live[graph]),
            "cudaEventRecord": lambda *_: None,
            "cudaEventSynchronize": self._drain,
        }
        frees = ("Free", "FreeHost", "StreamDestroy", "EventDestroy", "GraphDestroy")
        calls |= {f"cuda{name}": destroy for name in (*frees, "GraphExecDestroy")}
        for name, behaviour in calls.items():
            monkeypatch.setattr(cudart, name, self._checked(cudart, name, behaviour))

    def submit(self, work):
        assert hasattr(self._thread, "device"), "this thread has no CUDA context"
        (self._queued if self._capturing is None else self._capturing).append(work)

    @staticmethod
    def _checked(cudart, name, behaviour):
        signature = inspect.signature(getattr(cudart, name))

        def call(*arguments):
            signature.bind(*arguments)
            return cudart.cudaError_t.cudaSuccess, behaviour(*arguments)

        return call

    def _create(self, thing, handle=None):
        self.allocations += 1
        self.live[handle or id(thing)] = thing
        return handle or id(thing)

    def _allocate(self, size):
        memory = ctypes.create_string_buffer(size)
        return self._create(memory, ctypes.addressof(memory))

    def _end_capture(self, _stream):
        graph, self._capturing = self._capturing, None
        return self._create(graph)

    def _drain(self, _event):
        assert self._capturing is None, "a capture can't wait"
        while self._queued:
            self._queued.pop(0)()


class _LikeBinding:
    """Lets through only calls that the real class takes. pybind11 states them in docstrings."""

    def __init__(self, real_class, **members):
        self._real_class, self._members = real_class, members

    def __getattr__(self, name):
        real, member = getattr(self._real_class, name), self._members[name]
        if not callable(member):
            return member

        def call(*arguments):
            overloads = re.findall(rf"{name}\(self: [\w.]+(.*)\) ->", real.__doc__)
            counts = [
                (text.count(": ") - text.count(" = ") - text.count(": 0>"), text.count(", "))
                for text in overloads
            ]
            assert any(least <= len(arguments) <= most for least, most in counts), real.__doc__
            return member(*arguments)

        return call


class TensorRt:
    """An "engine" is the ONNX graph that TensorRT would be given, run by ONNX Runtime."""

    def __init__(self, cuda, monkeypatch):
        from dctnet_ros.runtime import engine_builder

        self.builds = []
        self.spoil = lambda precision, depth_m: depth_m
        self._cuda, self._trt = cuda, engine_builder.trt

        def build(builder, size, precision):
            self.builds.append((size, precision))
            model = engine_builder.engine_graph(builder._graph, size, precision)
            return precision.encode() + model.SerializeToString()

        runtime = _LikeBinding(self._trt.Runtime, deserialize_cuda_engine=self._deserialize)
        monkeypatch.setattr(self._trt, "Runtime", lambda _logger: runtime)
        monkeypatch.setattr(engine_builder.EngineBuilder, "_build", build)

    def _deserialize(self, plan):
        if not plan.startswith(b"fp"):
            return None
        session = onnxruntime.InferenceSession(plan[4:])
        tensors = {tensor.name: tensor for tensor in session.get_inputs() + session.get_outputs()}
        types = {"tensor(float)": self._trt.float32, "tensor(uint8)": self._trt.uint8}
        bound = {}

        def bind(name, address):
            dtype = self._trt.nptype(types[tensors[name].type])
            bound[name] = array_at(address, tensors[name].shape, dtype)
            return True

        def run():
            feeds = {name: array for name, array in bound.items() if name not in Answer._fields}
            depth_m, bound["confidence"][:] = session.run(Answer._fields, feeds)
            bound["refined_m"][:] = self.spoil(plan[:4].decode(), depth_m)

        context = _LikeBinding(
            self._trt.IExecutionContext,
            set_tensor_address=bind,
            execute_async_v3=lambda _stream: self._cuda.submit(run) or True,
        )
        return _LikeBinding(
            self._trt.ICudaEngine,
            num_io_tensors=len(tensors),
            get_tensor_name=lambda index: list(tensors)[index],
            get_tensor_shape=lambda name: self._trt.Dims(tensors[name].shape),
            get_tensor_dtype=lambda name: types[tensors[name].type],
            create_execution_context=lambda: context,
        )
