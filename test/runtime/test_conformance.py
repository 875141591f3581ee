"""What every back end must do. The oracle is the network itself, in eager PyTorch on the CPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from dctnet_ros.errors import BackendError
from dctnet_ros.model.catalog import resolve
from dctnet_ros.model.signature import Answer
from dctnet_ros.model.weights import load_network
from dctnet_ros.runtime.backend import Size
from dctnet_ros.runtime.select import open_backend
from dctnet_ros.runtime.verification import probe_scene, require_agreement

SIZE = Size(160, 128)


@pytest.fixture(
    params=[
        "onnxruntime",
        "torch/cpu",
        "tensorrt/stand-in",
        pytest.param("torch/gpu", marks=pytest.mark.gpu),
        pytest.param("tensorrt/gpu", marks=pytest.mark.gpu),
    ]
)
def open_model(request, monkeypatch):
    name, _, device = request.param.partition("/")
    if device == "cpu":
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    elif name == "tensorrt":
        request.getfixturevalue("tensorrt" if device == "gpu" else "tensorrt_stand_in")
    elif device == "gpu" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA build of PyTorch")

    def opened(model="default"):
        backend = open_backend(model, name)
        backend.precision = "fp32"  # A GPU chooses again. For int8, see test_integer_graph.py.
        return backend

    return opened


def scene(size=SIZE, **changes):
    inputs = probe_scene(size, nearest_m=1.5, magnification=3, lambda_gain=1.0, guard=0.0)
    return inputs._replace(**changes)


def oracle(inputs, model="default"):
    network = load_network(resolve(model))
    height, width = inputs.depth_m.shape
    rows, columns = (
        np.minimum(np.arange(max(16, side + -side % network.size_multiple)), side - 1)
        for side in (height, width)
    )
    tensors = [
        torch.tensor(value[rows][:, columns] if np.ndim(value) else [float(value)])
        for value in (getattr(inputs, name) for name in network.inputs)
    ]
    return Answer(*(image.numpy()[:height, :width] for image in network(*tensors)))


def test_each_input_reaches_the_graph_on_every_call(open_model):
    backend, first = open_model(), scene()
    for inputs in (
        first,
        scene(rgb=first.rgb[::-1], lambda_gain=4.0),
        scene(depth_m=first.depth_m[:, ::-1] * 10, measured=1 - first.measured),
        scene(magnification=7.5, guard=1.0),
        scene(noise=first.noise * 5, edge_sharpness=0.4, edge_agreement=0.2, edge_overhang=0.3),
    ):
        answer = backend(inputs)
        assert answer.refined_m.dtype == answer.confidence.dtype == np.float32
        require_agreement(answer, oracle(inputs))
    assert backend.precision == ("fp16" if backend.on_gpu else "fp32")
    assert backend.activity is None


def test_any_size_and_changes_of_size(open_model):
    backend = open_model()
    for size in (Size(101, 67), Size(1, 1), Size(101, 67)):
        answer = backend(scene(size))
        assert answer.refined_m.shape == answer.confidence.shape == (size.height, size.width)
        require_agreement(answer, oracle(scene(size)))


def test_the_papers_architecture(open_model, random_paper_weights):
    backend, inputs = open_model(random_paper_weights), scene(Size(37, 9))
    np.testing.assert_allclose(backend(inputs), oracle(inputs, random_paper_weights), rtol=1e-4)


def test_read_only_input_from_another_thread(open_model):
    backend, inputs = open_model(), scene()
    first = np.array(backend(inputs))
    for image in inputs[:3]:
        image.flags.writeable = False
    with ThreadPoolExecutor(1) as thread:
        np.testing.assert_array_equal(thread.submit(backend, inputs).result(), first)


def test_a_result_that_is_not_finite_is_refused_and_the_next_frame_works(open_model):
    backend = open_model()
    with pytest.raises(BackendError, match="not finite"):
        backend(scene(depth_m=scene().depth_m * np.nan))
    require_agreement(backend(scene()), oracle(scene()))


def test_a_failure_inside_the_library_is_one_line(open_model):
    with pytest.raises(BackendError, match=r"\A.* failed at 160x128: .*\Z"):
        open_model()(scene(rgb=np.zeros((128, 160, 4), np.uint8)))
