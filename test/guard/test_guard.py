import numpy as np
import pytest

from dctnet_ros.camera.noise import Noise
from dctnet_ros.guard import Label, guard
from dctnet_ros.guard.limits import Limits
from dctnet_ros.model.signature import Answer
from dctnet_ros.registration.holes import fill_holes
from dctnet_ros.registration.registrar import RegisteredPair


def guarded(refined_m, sensor_m=None):
    refined_m = np.array(refined_m, np.float32)
    sensor_m = np.array(np.ones_like(refined_m) if sensor_m is None else sensor_m, np.float32)
    pair = RegisteredPair(None, sensor_m, 4, in_view=None, camera=None, noise=Noise(0.003))
    answer = Answer(np.abs(refined_m), (refined_m > 0).astype(np.float32))
    return guard(answer, pair, fill_holes(sensor_m), Limits(), dense=False)[:2]


def rows_of(line_m):
    return np.tile(line_m, (20, 1))


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("ramp_px", range(1, 8))
def test_a_ramp_between_two_surfaces_is_removed(ramp_px, turns):
    ramp_m = np.linspace(1, 3, ramp_px + 2)[1:-1]
    refined_m = np.rot90(rows_of(np.r_[np.full(20, 1), ramp_m, np.full(20, 3)]), turns)
    depth_m, labels = guarded(refined_m)
    on_ramp = (refined_m > 1) & (refined_m < 3)
    assert (labels == np.where(on_ramp, Label.EDGE_REMOVED, Label.MEASURED)).all()
    assert (np.isnan(depth_m) == on_ramp).all()


@pytest.mark.parametrize("seed", range(10))
def test_a_plane_is_kept_at_any_angle(seed):
    rng = np.random.default_rng(seed)
    rows, columns = np.indices((80, 80))
    nearness = rng.uniform(-0.05, 0.05) * rows + rng.uniform(-0.05, 0.05) * columns
    assert not np.isnan(guarded(1 / (nearness - nearness.min() + 0.1))[0]).any()


@pytest.mark.parametrize("line_m", [[3, 1, 3], [3, 1, 1.5], [1, 3, 1]])
def test_a_thin_obstacle_or_opening_is_kept(line_m):
    assert not np.isnan(guarded(rows_of(np.repeat(line_m, [20, 1, 20])))[0]).any()


def test_a_pixel_that_the_network_withdrew_is_labelled():
    depth_m, labels = guarded([[2, -2, 2]])
    assert labels.tolist() == [[Label.MEASURED, Label.EDGE_REMOVED, Label.MEASURED]]
    np.testing.assert_array_equal(depth_m, [[2, np.nan, 2]])


def wall_with_pole(columns):
    depth_m = np.full((40, 40), 3.0)
    depth_m[:, columns] = 2.5
    return depth_m


@pytest.mark.parametrize("turns", range(2))
def test_a_measured_pole_that_the_network_erased_is_put_back(turns):
    sensor_m = np.rot90(wall_with_pole(np.s_[16:20]), turns)
    depth_m, labels = guarded(np.full((40, 40), 3), sensor_m)
    np.testing.assert_array_equal(depth_m, sensor_m)
    assert (labels == Label.MEASURED).all()


def test_a_pole_that_the_network_narrowed_and_moved_is_left_so():
    refined_m = wall_with_pole(np.s_[21:23])
    np.testing.assert_array_equal(guarded(refined_m, wall_with_pole(np.s_[16:20]))[0], refined_m)


def test_a_lone_outlier_is_not_put_back():
    sensor_m = np.full((40, 40), 3.0)
    sensor_m[16:20, 16:20] = 2.5
    assert (guarded(np.full((40, 40), 3), sensor_m)[0] == 3).all()
