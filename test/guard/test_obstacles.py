"""Obstacles that a network is apt to lose."""

import cv2
import numpy as np
import pytest
from camera import raycast
from guard.scenes import enlarged, near, noisy, painted

from dctnet_ros.registration.registrar import Registrar

PLACES = range(14, 18)
DARK, RED = (20, 20, 20), (200, 30, 30)


def wall(depth_m=3.0, side=32):
    return np.full((side, side), depth_m)


def share_kept(found_m, truth_m, value_m, magnification):
    on_it_m = found_m[enlarged(truth_m, magnification) == np.float32(value_m)]
    return (np.abs(on_it_m / value_m - 1) < 0.03).mean()


@pytest.mark.parametrize(("magnification", "width"), [(1, 3), (2, 2), (4, 1)])
def test_a_post_just_past_a_door_frame_is_never_the_wall(depth_from, magnification, width):
    for x in PLACES:
        truth_m = wall()
        truth_m[:, :x], truth_m[:, x : x + width] = 1, 2
        found_m = depth_from(painted(truth_m, magnification, {1: DARK, 2: RED}), noisy(truth_m, x))
        assert not (found_m[enlarged(truth_m, magnification) == 2] > 2.06).any()


@pytest.mark.parametrize("magnification", [1, 1.25, 1.6, 4])
def test_one_sample_before_a_wall_is_kept(depth_from, magnification):
    for x in PLACES:
        truth_m = wall(side=40)
        truth_m[x + 3, x] = 1
        found_m = depth_from(painted(truth_m, magnification, {1: DARK}), noisy(truth_m, x))
        assert share_kept(found_m, truth_m, 1, magnification) == 1


@pytest.mark.parametrize("is_a_mesh", [False, True])
@pytest.mark.parametrize("period", [2, 3, 4, 7])
def test_a_fence_close_to_a_wall_is_kept(depth_from, period, is_a_mesh):
    truth_m = wall(2.0, 60)
    truth_m[:, 1::period] = 1.9
    if is_a_mesh:
        truth_m[:: period + 4] = 1.9
    found_m = depth_from(painted(truth_m, 1.2, {1.9: DARK}), noisy(truth_m))
    assert share_kept(found_m, truth_m, 1.9, 1.2) > 0.95


@pytest.mark.parametrize("slant", [0, 0.3, 1])
def test_a_cable_before_a_real_wall_is_kept(depth_from, data, slant):
    rgb, depth = (min((data / "video" / kind).iterdir()) for kind in ("rgb", "depth"))
    box = np.s_[60:220, 310:470]
    rgb, depth_m = cv2.imread(str(rgb))[box], np.float32(cv2.imread(str(depth), -1)[box] / 5000)
    rows = np.arange(10, 140)
    cable = rows, np.int_(15 + slant * rows)
    depth_m[cable] *= 1 - 0.06 / 1.55
    rgb[cable] = DARK
    assert near(depth_from(rgb, depth_m)[cable], depth_m[cable]).mean() > 0.95


def test_a_pole_between_two_shadows_is_kept(depth_from):
    for x in PLACES:
        truth_m = wall()
        truth_m[:, x] = 1
        depth_m = noisy(truth_m, x)
        depth_m[:, x - 3 : x] = depth_m[:, x + 1 : x + 4] = 0
        assert share_kept(depth_from(painted(truth_m, 2), depth_m), truth_m, 1, 2) == 1


@pytest.mark.parametrize("aside_m", [0, 0.0015, 0.003])
def test_a_small_cube_on_a_far_floor_keeps_its_height(depth_from, aside_m):
    """The lenses are the middle of an Azure Kinect's."""
    rig = raycast.rig(raycast.lens(64, 160, 504), raycast.lens(76, 192, 612), t=(-0.032, 0, 0))
    rays = raycast.opencv_rays(rig.depth)
    z_m = 3 + 10 * aside_m
    cube_m = raycast.box((aside_m, 0.28, z_m), (aside_m + 0.02, 0.3, z_m + 0.02))(np.zeros(3), rays)
    depth_m = noisy(np.fmin(cube_m, 0.3 / rays[..., 1].clip(0.05)))
    rgb = np.full((192, 76, 3), 140, np.uint8)
    placed_m = Registrar()(rgb, depth_m, rig).depth_m
    downward, around = raycast.opencv_rays(rig.color)[..., 1], np.s_[148:162, 26:42]
    measured_m, found_m = (
        np.nanmax((0.3 - downward * z)[around]) for z in (placed_m, depth_from(rgb, depth_m, rig))
    )
    assert measured_m > 0.012
    assert found_m > measured_m - 0.005


@pytest.mark.parametrize("width", [4, 6, 8])
def test_every_lidar_return_from_a_post_is_kept(depth_from, width):
    for x in PLACES:
        truth_m = wall(10.0, 64)
        truth_m[:, x : x + width] = 3
        depth_m = np.zeros(truth_m.shape, np.float32)
        depth_m[x % 8 :: 8, ::2] = noisy(truth_m, x)[x % 8 :: 8, ::2]
        found_m = depth_from(painted(truth_m, 1, {3: DARK}), depth_m)
        assert near(found_m[near(depth_m, 3)], 3).all()


@pytest.mark.parametrize("column", [0, 3, 6])
def test_a_column_of_a_multizone_sensor_is_kept(depth_from, column):
    truth_m = wall(side=8)
    truth_m[:, column] = 1
    found_m = depth_from(painted(truth_m, 60, {1: DARK}), noisy(truth_m))
    assert share_kept(found_m, truth_m, 1, 60) > 0.99


@pytest.mark.parametrize("out_of_line_px", [-1, 1])
@pytest.mark.parametrize("magnification", [1, 2])
def test_misaligned_colour_does_not_thin_a_pole(depth_from, magnification, out_of_line_px):
    for x in PLACES:
        truth_m = wall()
        truth_m[:, x : x + 3] = 1
        rgb = painted(np.roll(truth_m, out_of_line_px, 1), magnification, {1: DARK})
        found_m = depth_from(rgb, noisy(truth_m, x), gain=1.5)
        assert share_kept(found_m, truth_m, 1, magnification) >= 0.9
