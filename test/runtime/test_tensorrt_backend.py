"""The back end's decisions, over stand-ins for the GPU and for TensorRT's engines."""

import numpy as np
import pytest
import torch

from dctnet_ros.errors import BackendError
from dctnet_ros.runtime import select
from dctnet_ros.runtime.backend import Size, as_feeds
from dctnet_ros.runtime.onnx_backend import onnx_runner
from dctnet_ros.runtime.select import open_backend
from dctnet_ros.runtime.verification import probe_scene

SIZE = Size(96, 64)
INPUTS = probe_scene(SIZE, nearest_m=1, magnification=4, lambda_gain=1, guard=0)


def started():
    backend = open_backend("default", "tensorrt")
    backend(INPUTS)
    return backend


def test_a_second_start_and_another_gain_build_nothing(tensorrt_stand_in):
    started()
    started()(INPUTS._replace(lambda_gain=3))
    assert tensorrt_stand_in.builds == [(SIZE, "fp16")]


def test_it_says_what_holds_up_the_first_frame(tensorrt_stand_in):
    backend, seen = open_backend("default", "tensorrt"), []
    tensorrt_stand_in.spoil = lambda _, depth_m: seen.append(backend.activity) or depth_m
    backend(INPUTS)
    assert "engine for 96x64" in seen[0]
    assert seen[-1] is None


def with_a_hole(depth_m):
    depth_m[20:26, 20:26] = 0
    return depth_m


@pytest.mark.parametrize(
    "fault",
    [lambda depth_m: depth_m * np.nan, lambda depth_m: depth_m.astype(np.float16), with_a_hole],
    ids=["nan", "rounded", "hole"],
)
def test_a_wrong_fp16_engine_gives_way_to_fp32(tensorrt_stand_in, default_graph, fault):
    tensorrt_stand_in.spoil = lambda precision, good: fault(good) if precision == "fp16" else good
    assert started().precision == "fp32"
    expected = onnx_runner(default_graph.onnx, SIZE)(as_feeds(INPUTS, SIZE))
    np.testing.assert_allclose(started()(INPUTS).refined_m, expected.refined_m, rtol=1e-4)
    assert tensorrt_stand_in.builds == [(SIZE, "fp16"), (SIZE, "fp32")]


def test_two_wrong_engines_are_refused_with_the_reason(tensorrt_stand_in):
    tensorrt_stand_in.spoil = lambda _, depth_m: depth_m * 1.002
    with pytest.raises(BackendError, match=r"In fp16, .* In fp32, .* median of 0\.200%"):
        started()


def test_a_failed_start_is_not_tried_again(tensorrt_stand_in):
    backend, runs = open_backend("default", "tensorrt"), []
    tensorrt_stand_in.spoil = lambda precision, depth_m: runs.append(precision) or 2 * depth_m
    counts = set()
    for _ in range(3):
        with pytest.raises(BackendError, match="can't start at 96x64: the GPU can't be trusted"):
            backend(INPUTS)
        counts.add(len(runs))
    assert set(runs) == {"fp16", "fp32"}
    assert len(counts) == 1


def test_auto_answers_from_the_cpu_when_no_engine_builds(tensorrt_stand_in, monkeypatch, caplog):
    def fail(*_):
        raise BackendError("the driver is too old")

    monkeypatch.setattr(select, "has_nvidia_gpu", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    backend = open_backend()
    monkeypatch.setattr(type(backend.builder), "_build", fail)
    np.testing.assert_array_equal(backend(INPUTS), open_backend("default", "onnxruntime")(INPUTS))
    assert (backend.name, backend.on_gpu) == ("onnxruntime", False)
    assert "the driver is too old" in backend.reason
    assert "Falling back" in caplog.text


def test_an_engine_that_tensorrt_will_not_load_is_rebuilt(tensorrt_stand_in):
    backend = open_backend("default", "tensorrt")
    cached = backend.builder.cached(SIZE, "fp16")
    cached.read_or_build(lambda: b"from before a driver update")
    backend(INPUTS)
    assert backend.precision == "fp16"
    assert cached.read().startswith(b"fp16")


def test_a_change_of_size_frees_the_old_buffers(tensorrt_stand_in, cuda_stand_in):
    backend = started()
    held = len(cuda_stand_in.live)
    backend(probe_scene(Size(64, 64), 1, 4, 1, 0))
    assert len(cuda_stand_in.live) == held
