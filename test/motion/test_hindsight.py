"""Earlier answers sharpen edges, and add no lag."""

import dataclasses
from copy import deepcopy
from itertools import product

import cv2
import numpy as np
import pytest
from camera.raycast import lens, rig
from guard.scenes import erased
from motion.films import film, play, room
from numpy.testing import assert_array_equal

from dctnet_ros import Calibration, Upsampler
from dctnet_ros.motion.hindsight import Answered, Moment
from dctnet_ros.simulation.moving_scene import Sway
from dctnet_ros.simulation.sensor import Sensor

COLOR = lens(256, 192, 210)
SAME_VIEW = Calibration.registered(COLOR)
WALL_M = 2.0


@pytest.fixture(scope="module")
def upsample():
    return Upsampler()


@pytest.fixture(scope="module")
def swaying():
    """Each frame, prepared, and its truth."""
    calibration = rig(COLOR.scaled(64, 48), COLOR, t=(-0.032, 0, 0))
    shots = film(room(), Sway(), 8, sensor=Sensor(), calibration=calibration)
    return lambda: (play(shots, calibration=calibration), [shot.truth_m for _, shot in shots])


def forgetful(prepared):
    return dataclasses.replace(prepared, moment=None)


@pytest.mark.parametrize("answered", [range(8), range(1, 8, 2)], ids=["all", "every other"])
def test_fewer_pixels_lie_on_the_wrong_side_of_an_edge(upsample, swaying, answered):
    frames, truths_m = swaying()
    with_m = [upsample.refine(frames[index]).depth_m for index in answered][-1]
    without_m = upsample.refine(forgetful(frames[-1])).depth_m
    after, before = (np.sum(abs(z / truths_m[-1] - 1) > 0.05) for z in (with_m, without_m))
    assert after < 0.9 * before
    assert np.isfinite(with_m).mean() > np.isfinite(without_m).mean() - 0.003
    assert erased(with_m, frames[-1].unfused()) == 0


def test_a_frame_may_be_refined_again_and_with_other_settings(upsample, swaying):
    plain = [upsample.refine(frame).depth_m for frame in swaying()[0][:3]]
    for frame, expected_m in zip(swaying()[0], plain, strict=False):
        for gain in (2.0, 1.0, 0.5, 1.0):
            depth_m = upsample.refine(frame, gain).depth_m
            assert gain != 1 or np.array_equal(depth_m, expected_m, equal_nan=True)
        colourless = (upsample.refine(each, 0).depth_m for each in (frame, forgetful(frame)))
        assert_array_equal(*colourless)


@pytest.mark.parametrize("object_m", [1.92, 1.0])
@pytest.mark.parametrize("shade", [128, 60], ids=["the wall's colour", "darker"])
def test_an_object_comes_moves_and_goes_without_lag(upsample, object_m, shade):
    rng, sensor = np.random.default_rng(0), Sensor(patch_dropout=0)
    scene_m = np.full((192, 256), WALL_M)
    for top, left in product((8, 148), range(8, 256, 48)):  # These show that the camera is still.
        scene_m[top : top + 32, left : left + 28] = 3
    upsample.reset()
    for index, left in enumerate([None, None, None, 81, 81, 84, 90, 101, None]):
        is_object = np.zeros((192, 256), bool)
        if left:
            is_object[61:130, left : left + 45] = True
        truth_m = np.where(is_object, object_m, scene_m).astype(np.float32)
        rgb = np.where(is_object, shade, 64 * scene_m)[..., None] + rng.normal(0, 2, (192, 256, 3))
        images = rgb.astype(np.uint8), sensor.measure(truth_m, rng)
        frame = upsample.prepare(*images, SAME_VIEW, (index / 30, index / 30))
        assert index == 0 or frame.pair.noise_left < 1
        with_m, without_m = (upsample.refine(each).depth_m for each in (frame, forgetful(frame)))
        assert erased(with_m, frame.unfused()) == 0
        # Wherever a sensor pixel saw one surface only, the past has put no other.
        is_plain = cv2.morphologyEx(truth_m, cv2.MORPH_GRADIENT, np.ones((7, 7))) == 0
        after, before = (abs(z - truth_m) > (WALL_M - object_m) / 2 for z in (with_m, without_m))
        assert not (after & ~before & is_plain).any(), index
        assert after.sum() <= before.sum() + 0.01 * is_object.sum(), index


def edge_at(column, confidence=1.0, color_column=None):
    """A near, dark surface to the left of a far, bright one."""
    columns = np.tile(np.arange(256), (192, 1))
    rgb = np.dstack([np.where(columns < (color_column or column), 50, 200)] * 3).astype(np.uint8)
    depth_m = np.where(columns < column, 1, 2).astype(np.float32)
    return Answered(depth_m, np.full_like(depth_m, confidence), rgb)


def settled_after(past, frame, step):
    moment = None
    for index, each in enumerate((past, frame)):
        moment = Moment(index / 30, moment, step)
        measured = np.ones(each.depth_m.shape, np.uint8)
        depth_m = moment.settle(deepcopy(each), each.depth_m, measured, COLOR, 4, None)[0]
    return depth_m[20:-20]


def test_the_past_is_looked_up_where_the_camera_saw_it():
    turn = np.eye(4)
    turn[:3, :3] = cv2.Rodrigues(np.array([0, np.arctan(10 / 210), 0]))[0]
    doubtful = edge_at(130, 0.5, 128)
    assert settled_after(edge_at(138), doubtful, turn) == pytest.approx(
        edge_at(128).depth_m[20:-20], rel=0.01
    )
    assert_array_equal(settled_after(edge_at(128), doubtful, None), doubtful.depth_m[20:-20])


def test_the_past_brings_back_no_surface_that_has_gone():
    past, doubtful = edge_at(128), edge_at(130, 0.5, 128)
    past.depth_m[:, 128:] = 3
    assert_array_equal(settled_after(past, doubtful, np.eye(4)), doubtful.depth_m[20:-20])
