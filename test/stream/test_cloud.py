"""The cloud of a rolling shutter, against a scene whose rows are cast one instant at a time."""

from dataclasses import replace

import numpy as np
import pytest
from camera.raycast import lens, rig
from motion.films import film, play, room
from scipy.spatial.transform import Rotation

from dctnet_ros import Upsampler
from dctnet_ros.camera.cloud import organised_cloud
from dctnet_ros.settings import Settings
from dctnet_ros.stream.outputs import cloud_of

VELOCITY = np.array([0.3, -0.8, 0.4, 0.5, -0.2, 0.4])
READOUT_S = 0.03


def points_of(cloud):
    return np.dstack([cloud[axis] for axis in "xyz"])


@pytest.mark.parametrize("seed", range(5))
def test_a_wall_that_was_read_row_by_row_comes_out_flat(seed):
    rng, camera = np.random.default_rng(seed), lens(64, 48, 50)
    normal, sweep = np.append(rng.uniform(-0.5, 0.5, 2), 1), rng.uniform(-0.06, 0.06, 6)
    rays = np.dstack([camera.rays(), np.ones((48, 64))])
    depth_m = np.empty((48, 64), np.float32)
    for row, pose in enumerate(np.outer((np.arange(48) + 0.5) / 48 - 0.5, sweep)):
        turned = Rotation.from_rotvec(pose[:3]).apply(rays[row])
        depth_m[row] = (2 - pose[3:] @ normal) / (turned @ normal)
    rgb = np.zeros((48, 64, 3), np.uint8)
    skewed, straight = (
        np.abs(points_of(organised_cloud(depth_m, rgb, camera, 1, each)) @ normal - 2).max()
        for each in (None, sweep)
    )
    assert straight < 0.1 * skewed


def test_a_cloud_is_de_skewed_by_the_streams_motion_and_the_readout_given_or_measured():
    tilted = rig(lens(128, 96, 100), lens(256, 192, 210), t=(-0.1, 0, 0), turn=(0.1, 0, 0.2))
    shots = film(room(), lambda time_s: VELOCITY * time_s, range(-4, 1), calibration=tilted)
    upsample = Upsampler(auto_align=False)
    frames = play(shots, calibration=tilted, upsample=upsample)
    first, last = upsample.refine(frames[0]), upsample.refine(frames[-1])
    asked = Settings(depth_readout_s=READOUT_S)
    plain, true = (
        points_of(organised_cloud(last.depth_m, last.rgb, last.camera, 1, sweep))
        for sweep in (None, READOUT_S * VELOCITY)
    )
    miss_m = np.nanmean(np.abs(points_of(cloud_of(last, asked)) - true))
    assert miss_m < 0.2 * np.nanmean(np.abs(plain - true))
    np.testing.assert_array_equal(points_of(cloud_of(last, Settings())), plain)
    measured = replace(last, stream=last.stream._replace(readout_s=READOUT_S))
    np.testing.assert_array_equal(
        points_of(cloud_of(measured, Settings())), points_of(cloud_of(last, asked))
    )
    np.testing.assert_array_equal(points_of(cloud_of(measured, Settings(depth_readout_s=0))), plain)
    for unknown_motion in first, replace(last, stream=None):
        np.testing.assert_array_equal(cloud_of(unknown_motion, asked)["z"], unknown_motion.depth_m)
