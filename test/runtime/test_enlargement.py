import numpy as np
import pytest

from dctnet_ros.model.signature import Answer
from dctnet_ros.runtime.enlargement import enlarge


def enlarged_m(depth_m, shape, blend=False):
    depth_m = depth_m.astype(np.float32)
    return enlarge(Answer(depth_m, np.ones_like(depth_m)), shape, blend).refined_m


@pytest.mark.parametrize("seed", range(8))
def test_no_pixel_lies_between_surfaces_and_none_moves_by_more_than_a_sample(seed):
    rng = np.random.default_rng(seed)
    small_m = rng.choice([1, 1.5, 4], rng.integers(2, 12, 2))
    shape = tuple((small_m.shape * rng.uniform(1, 9, 2)).astype(int) + 1)
    large_m = enlarged_m(small_m, shape)
    for at in np.ndindex(shape):
        y, x = np.floor((np.add(at, 0.5) * small_m.shape / shape) - 0.5).astype(int)
        y, x = np.clip((y, x), 0, np.subtract(small_m.shape, 2))
        assert np.isclose(small_m[y : y + 2, x : x + 2], large_m[at]).any()


def test_a_slope_stays_a_slope():
    large_m = enlarged_m(np.tile(2 + 0.01 * np.arange(10), (4, 1)), (12, 30))
    np.testing.assert_allclose(np.diff(large_m[:, 1:-1]), 0.01 / 3, rtol=1e-3)


def test_a_steep_slope_is_no_row_of_cliffs():
    large_m = enlarged_m(np.tile(2 + 0.3 * np.arange(10), (4, 1)), (12, 30))
    np.testing.assert_allclose(np.diff(large_m[:, 4:-5]), 0.1, rtol=1e-3)


def test_a_dense_answer_blends():
    assert enlarged_m(np.array([[1, 3], [1, 3]]), (3, 3), blend=True)[1, 1] == 2


@pytest.mark.parametrize(("blend", "within"), [(False, 1e-6), (True, 0.02)])
@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("edge_px", range(15, 18))
def test_colour_places_a_cliff_between_two_samples(edge_px, turns, blend, within):
    truth_m = np.rot90(np.tile(np.where(np.arange(32) < edge_px, 1, 3), (16, 1)), turns)
    rgb = np.repeat(np.uint8(60 * truth_m)[..., None], 3, 2).copy()
    small_m, small_rgb = np.float32(truth_m[2::4, 2::4]), rgb[2::4, 2::4].copy()
    answer = Answer(small_m, np.ones_like(small_m))
    large_m = enlarge(answer, truth_m.shape, blend, (small_rgb, rgb)).refined_m
    np.testing.assert_allclose(large_m, truth_m, rtol=within)
