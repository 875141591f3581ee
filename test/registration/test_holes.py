import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

from dctnet_ros.registration.holes import fill_holes


@pytest.mark.parametrize("seed", range(20))
def test_a_hole_takes_a_nearest_measurement(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 40, 2))
    own_index = np.arange(1, 1 + np.prod(shape), dtype=np.float32).reshape(shape)
    known = rng.random(shape) < rng.choice([0.01, 0.3, 0.9])
    known.flat[rng.integers(known.size)] = True
    marks = rng.choice(np.float32([0, np.nan, np.inf, -np.inf, -1]), shape)
    filled = fill_holes(np.where(known, own_index, marks))

    source = np.unravel_index(filled.depth_m.astype(int) - 1, shape)
    travelled_px = np.hypot(*(np.array(source) - np.indices(shape)))
    nearest_px = distance_transform_edt(~known)
    assert known[source].all()
    assert (filled.measured == known).all()
    np.testing.assert_allclose(travelled_px, nearest_px)
    np.testing.assert_allclose(filled.squared_px, nearest_px**2)


def test_nothing_measured_is_infinitely_far_from_a_measurement():
    filled = fill_holes(np.zeros((3, 4), np.float32))
    assert filled.is_empty
    assert not filled.within(1e9).any()
    assert (filled.depth_m > 0).all()
