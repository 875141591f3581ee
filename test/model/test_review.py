from dataclasses import asdict

import numpy as np
import pytest
import torch

from dctnet_ros.model.colour_fit import NOISE_VARIANCE, Ridge, products
from dctnet_ros.model.realtime import RealtimeDctnet
from dctnet_ros.model.sizes import SIZES
from dctnet_ros.runtime.backend import Size, as_feeds
from dctnet_ros.runtime.verification import probe_scene

SIZE = Size(64, 48)


@pytest.fixture(scope="module")
def large():
    torch.manual_seed(0)
    network = RealtimeDctnet(**asdict(SIZES["large"])).eval().requires_grad_(False)
    for parameter in network.review.parameters():  # Some start at zero, and would hide a fault.
        parameter += 0.03 * torch.randn_like(parameter)
    return network


def depth_of(network, scene):
    feeds = as_feeds(scene, SIZE)
    return network(*(torch.tensor(feeds[name]) for name in network.inputs))[0].numpy()


def test_colour_counts_unless_the_gain_is_zero(large):
    for gain in (0, 1):
        scene = probe_scene(SIZE, 1, magnification=4, lambda_gain=gain, guard=0)
        recoloured = scene._replace(rgb=scene.rgb[::-1, ::-1].copy())
        assert np.array_equal(depth_of(large, scene), depth_of(large, recoloured)) == (gain == 0)


def test_a_scene_gives_the_same_answer_at_any_distance(large):
    near, far = (depth_of(large, probe_scene(SIZE, m, 4, 1, guard=0)) / m for m in (0.2, 10))
    np.testing.assert_allclose(near, far, rtol=2e-3)


@pytest.mark.parametrize("window", [3, 5])
def test_a_windows_line_is_the_ridge_regression_of_its_pixels(window):
    rng = np.random.default_rng(window)
    colour, depth = rng.uniform(0, 255, (3, window, window)), rng.random((1, window, window))
    line = Ridge().line(
        products(torch.tensor(colour)[None], torch.tensor(depth)[None]), window, 0.01
    )
    known, wanted = colour.reshape(3, -1), depth.ravel()
    ridge = NOISE_VARIANCE + 0.01 * known.var(1).sum()
    moments = np.cov(known, wanted, bias=True)
    slopes = np.linalg.solve(moments[:3, :3] + ridge * np.eye(3), moments[:3, 3])
    middle = np.s_[0, :, window // 2, window // 2]
    np.testing.assert_allclose(line.slopes[middle], slopes, rtol=1e-6)
    np.testing.assert_allclose(line.at_black[middle], wanted.mean() - slopes @ known.mean(1))
