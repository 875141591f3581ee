import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from dctnet_ros.camera.noise import estimate_noise


def floor_m(shape=(120, 160), near_m=1.0, far_m=5.0):
    return 1 / np.linspace(1 / far_m, 1 / near_m, shape[0])[:, None].repeat(shape[1], 1)


def noisy(depth_m, share, seed=0, grain_px=0):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=depth_m.shape), grain_px)
    return depth_m * (1 + share * noise / noise.std())


def estimate(depth_m, at_m=2.0):
    return estimate_noise(np.float32(depth_m)).at(np.float32(at_m))


@pytest.mark.parametrize("share", [0.001, 0.005, 0.03])
@pytest.mark.parametrize(("shape", "grain_px"), [((24, 32), 0), ((120, 160), 1), ((480, 640), 2.5)])
def test_white_and_correlated_noise_count_alike(share, shape, grain_px):
    depth_m = noisy(floor_m(shape), share, grain_px=grain_px)
    assert estimate(depth_m) == pytest.approx(share, rel=0.25)


@pytest.mark.parametrize("at_m", [1.2, 4.5])
def test_stereo_noise_grows_with_distance(at_m):
    depth_m = noisy(floor_m(), 0.005 * floor_m())
    assert estimate(depth_m, at_m) == pytest.approx(0.005 * at_m, rel=0.25)


def test_quantisation_counts():
    truth_m = floor_m((480, 640), 2, 2.5)
    depth_m = 1 / (np.round(1 / truth_m / 0.004) * 0.004)
    assert estimate(depth_m, 2.2) == pytest.approx((depth_m / truth_m).std(), rel=0.3)


@pytest.mark.parametrize("share", [0, 0.003])
@pytest.mark.parametrize("wire_m", [1, 1.9])
@pytest.mark.parametrize("period", range(2, 8))
def test_a_mesh_is_not_noise(period, wire_m, share):
    depth_m = np.full((96, 96), 2.0)
    depth_m[::period] = depth_m[:, ::period] = wire_m
    assert estimate(noisy(depth_m, share)) == pytest.approx(share, abs=0.001)


@pytest.mark.parametrize("seed", range(5))
def test_clutter_is_not_noise(seed):
    boxes_m = np.random.default_rng(seed).uniform(1, 4, (17, 23)).repeat(7, 0).repeat(7, 1)
    assert estimate(noisy(boxes_m, 0.003, seed)) == pytest.approx(0.003, rel=0.4)


def test_a_sparse_scan_is_enough():
    depth_m = np.full((480, 640), np.nan)
    depth_m[::8, ::2] = noisy(floor_m((480, 640)), 0.004)[::8, ::2]
    assert estimate(depth_m) == pytest.approx(0.004, rel=0.25)


@pytest.mark.parametrize("column", range(8))
def test_eight_zones_by_eight_are_enough(column):
    depth_m = np.full((8, 8), 3.0)
    depth_m[:, column] = 1
    assert estimate(noisy(depth_m, 0.003, column)) == pytest.approx(0.003, rel=0.5)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 0, 2])
@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (2, 3), (40, 40)])
def test_an_image_with_nothing_to_judge_has_little_noise(shape, value):
    assert 0 < estimate(np.full(shape, value)) < 0.001
