from collections import Counter

import numpy as np
import onnx
import pytest

from dctnet_ros.errors import BackendError
from dctnet_ros.runtime.backend import Size, as_feeds
from dctnet_ros.runtime.onnx_backend import OnnxBackend, onnx_runner
from dctnet_ros.runtime.verification import probe_scene

SIZE = Size(320, 240)


def test_every_learned_convolution_after_the_stem_runs_on_integers(default_graph):
    nodes = onnx.load_from_string(default_graph.int8_onnx).graph.node
    exact = {"solve", "rgb_stem", "interpolation", "interpolation_1"}
    assert all(exact & set(node.name.split("/")) for node in nodes if node.op_type == "Conv")
    # Depth, colour, the fit of one to the other, and the solve.
    assert Counter(node.op_type for node in nodes)["QuantizeLinear"] == 4


@pytest.mark.parametrize(
    ("size", "nearest_m"), [(Size(101, 67), 0.1), (SIZE, 15), (Size(651, 403), 2)]
)
def test_rounding_and_tiles_move_depth_less_than_the_sensors_noise(default_graph, size, nearest_m):
    scene = probe_scene(size, nearest_m, magnification=4, lambda_gain=1, guard=0)
    backend, padded = OnnxBackend(default_graph), size.padded(16)
    answer = backend(scene)
    whole = onnx_runner(default_graph.onnx, padded)(as_feeds(scene, padded))
    whole_m, confidence = (image[: size.height, : size.width] for image in whole)
    assert backend.precision == "int8"
    change = np.abs(answer.refined_m / whole_m - 1)
    assert 0 < np.median(change) < scene.noise / 10
    assert np.mean(change > 0.01) < 0.01  # At the disc's edge, which is a blend of two surfaces.
    assert np.abs(answer.confidence - confidence).mean() < 0.01


def test_depth_that_is_not_finite_is_not_rounded_into_an_answer(default_graph):
    scene = probe_scene(SIZE, 1, magnification=4, lambda_gain=1, guard=1)
    with pytest.raises(BackendError, match="not finite"):
        OnnxBackend(default_graph)(scene._replace(depth_m=scene.depth_m * np.nan))
