from dataclasses import replace

import numpy as np
import pytest

from dctnet_ros.simulation.scenes import draw_scene
from dctnet_ros.simulation.sensor import Sensor

PERFECT = Sensor(return_falloff=0, noise=0, edge_dropout=0, patch_dropout=0, speckle_dropout=0)


def measure(truth_m, **defects):
    return replace(PERFECT, **defects).measure(truth_m, np.random.default_rng(0))


@pytest.mark.parametrize("seed", range(10))
def test_a_perfect_sensor_averages_or_samples_the_scene(seed):
    rgb, truth_m = draw_scene(np.random.default_rng(seed), 64)
    assert rgb.shape == (64, 64, 3)
    assert (truth_m > 0).all()
    np.testing.assert_allclose(measure(truth_m), truth_m.reshape(16, 4, 16, 4).mean((1, 3)), 1e-5)
    np.testing.assert_allclose(measure(truth_m, footprint=0), truth_m[2::4, 2::4], 1e-5)


def test_the_foreground_grows_by_the_stated_sensor_pixels():
    truth_m = np.full((16, 64), 3, np.float32)
    truth_m[:, :32] = 1
    assert (measure(truth_m, grown=1)[0] < 2).sum() == 9


def test_noise_is_relative_to_depth():
    assert measure(np.full((400, 400), 5, np.float32), noise=0.01).std() == pytest.approx(
        0.05, 0.15
    )


def test_unknown_truth_is_not_measured():
    truth_m = np.full((8, 8), 2, np.float32)
    truth_m[:4] = 0
    np.testing.assert_allclose(measure(truth_m, blur=1), [[np.nan] * 2, [2, 2]], 1e-5)
