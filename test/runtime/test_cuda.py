"""The buffers, the stream and the CUDA graph. On a GPU, these need no TensorRT."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from dctnet_ros.errors import BackendError

cuda = pytest.importorskip("dctnet_ros.runtime.cuda", exc_type=ImportError)

HALF = (360, 1280)


@pytest.fixture(params=["stand-in", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "stand-in":
        request.getfixturevalue("cuda_stand_in")


class Stack:
    """GPU work that needs no kernel: puts one input above the other, and copies the first."""

    def __init__(self):
        self.calls = 0

    def __call__(self, addresses, stream):
        self.calls += 1
        size = HALF[0] * HALF[1] * 4
        kind = cuda.cudart.cudaMemcpyKind.cudaMemcpyDeviceToDevice
        for offset, name in ((0, "top"), (size, "bottom")):
            target = addresses["refined_m"] + offset
            cuda.call(cuda.cudart.cudaMemcpyAsync, target, addresses[name], size, kind, stream)
        copy = addresses["confidence"], addresses["top"], size
        cuda.call(cuda.cudart.cudaMemcpyAsync, *copy, kind, stream)


def runner_of(work):
    half = cuda.Tensor(HALF, np.float32)
    whole = cuda.Tensor((720, 1280), np.float32)
    return cuda.CudaGraphRunner(
        {"top": half, "bottom": half, "refined_m": whole, "confidence": half}, work
    )


def frame(seed):
    top, bottom = np.random.default_rng(seed).random((2, *HALF), np.float32)
    return {"top": top, "bottom": bottom}, np.vstack([top, bottom])


def test_the_graph_is_captured_once_and_replays_new_frames_from_any_thread(device):
    work = Stack()
    runner = runner_of(work)
    for seed in range(4):
        feeds, expected = frame(seed)
        with ThreadPoolExecutor(1) as thread:
            answer = thread.submit(runner, feeds).result()
        np.testing.assert_array_equal(answer.refined_m, expected)
        np.testing.assert_array_equal(answer.confidence, feeds["top"])
    assert work.calls == 2  # Once to warm up, and once into the graph.


def test_a_result_outlives_its_runner(device):
    feeds, expected = frame(0)
    result = runner_of(Stack())(feeds).refined_m
    gc.collect()
    np.testing.assert_array_equal(result, expected)


def test_a_failure_during_capture_leaves_the_stream_usable(device):
    work = Stack()

    def fails_once(addresses, stream):
        work(addresses, stream)
        if work.calls == 2:
            raise BackendError("planted")

    runner, (feeds, expected) = runner_of(fails_once), frame(0)
    with pytest.raises(BackendError, match="planted"):
        runner(feeds)
    np.testing.assert_array_equal(runner(feeds).refined_m, expected)


def test_frames_allocate_nothing_and_everything_is_freed(cuda_stand_in):
    runner = runner_of(Stack())
    runner(frame(0)[0])
    allocations = cuda_stand_in.allocations
    runner(frame(1)[0])
    assert cuda_stand_in.allocations == allocations
    del runner
    assert not cuda_stand_in.live


def test_an_error_of_the_real_runtime_is_raised():
    with pytest.raises(BackendError, match=r"cudaSetDevice failed|CUDA is not available"):
        cuda.call(cuda.cudart.cudaSetDevice, 999)


@pytest.mark.gpu
def test_the_gpu_has_a_name_and_the_buffers_are_page_locked():
    assert " sm_" in cuda.gpu_name()
    result = runner_of(Stack())(frame(0)[0]).refined_m
    attributes = cuda.call(cuda.cudart.cudaPointerGetAttributes, result.ctypes.data)
    assert attributes.type == cuda.cudart.cudaMemoryType.cudaMemoryTypeHost


@pytest.mark.gpu
def test_real_kernels_are_captured():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA build of PyTorch")

    def on_gpu(address, shape):
        interface = {"shape": shape, "typestr": "<f4", "data": (address, False), "version": 2}
        view = type("View", (), {"__cuda_array_interface__": interface})()
        return torch.as_tensor(view, device="cuda")

    views = {}

    def add(addresses, stream):
        views.update({name: on_gpu(addresses[name], HALF) for name in addresses.keys() - views})
        with torch.cuda.stream(torch.cuda.ExternalStream(stream)):
            torch.add(views["top"], views["bottom"], out=views["confidence"])

    runner = runner_of(add)
    for seed in range(3):
        feeds, _ = frame(seed)
        np.testing.assert_array_equal(runner(feeds).confidence, feeds["top"] + feeds["bottom"])
