"""Real cameras raise no doubt, and each way of spoiling them is named."""

from dataclasses import replace

import numpy as np
import pytest
from recordings.examples import camera, color, view

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.files import read_color, read_depth
from dctnet_ros.camera.lens import Camera
from dctnet_ros.errors import InputError
from dctnet_ros.recordings import open_source
from dctnet_ros.settings import Settings
from dctnet_ros.stream.plausibility import check_units, doubts
from dctnet_ros.stream.rig import checked_inputs

RANGE = Settings(depth_is_range=True)


def subjects(rgb, depth_m, calibration, settings=Settings()):  # noqa: B008
    return [doubt.subject for doubt in doubts(rgb, depth_m, calibration, settings)]


def real(folder):
    images = read_color(next(folder.glob("color.*"))), read_depth(folder / "depth.png")
    return *images, Calibration.load(folder / "calibration.json")


def ray_lengths(lens):
    return np.sqrt(1 + (lens.rays() ** 2).sum(axis=-1)).astype(np.float32)


@pytest.mark.parametrize(
    "name",
    [
        *("cameras", "cameras/registered_with_holes", "tof_x4", "tof_real", "stereo_x2", "video"),
        *("sequences/d435_tabletop", "sequences/kinect_fast"),
    ],
)
def test_real_recordings_raise_no_doubt(data, name):
    with open_source(data / name, Settings()) as source:
        frames = list(source.frames())[:: 5 if source.is_sequence else 1]
        assert {each.name: found for each in frames if (found := subjects(*each.load()))} == {}


def test_real_pairs_that_are_misaligned_are_named(data):
    rgb, depth_m, _ = real(data / "cameras/realsense_d435")
    assert "give a calibration" in doubts(rgb, depth_m, None, Settings())[0].text
    rgb, depth_m, calibration = real(data / "cameras/azure_kinect")
    assert subjects(rgb, depth_m, replace(calibration, R=np.eye(3))) == ["registration"]
    assert subjects(rgb, depth_m * ray_lengths(calibration.depth), calibration) == ["range"]


@pytest.mark.parametrize("seed", range(5))
def test_colour_that_shows_no_edges_is_not_evidence(seed):
    dark = np.random.default_rng(seed).normal(20, 8, (480, 640, 3)).clip(0).astype(np.uint8)
    assert subjects(dark, view(160, index=seed), None) == []
    assert subjects(color(640, seed), view(160, index=seed), None) == []
    assert subjects(color(640, seed), np.roll(view(160, index=seed), 12, (0, 1)), None) == [
        "registration"
    ]


@pytest.mark.parametrize("width", [12, 64, 320])
@pytest.mark.parametrize("tilt", [0.0, 0.6])
def test_distance_along_the_ray_is_recognised_and_converted(width, tilt):
    lens, rgb = camera(width), color(128)
    calibration = Calibration(lens, camera(128), np.eye(3), np.zeros(3))
    noise = np.random.default_rng(0).normal(1, 0.003, (lens.height, lens.width))
    z_m = (noise * 2 / (1 + tilt * lens.rays()[..., 1])).astype(np.float32)
    range_m = z_m * ray_lengths(lens)
    assert subjects(rgb, z_m, calibration) == []
    assert subjects(rgb, range_m, calibration) == ["range"]
    converted = checked_inputs(rgb, range_m, calibration, depth_is_range=True)
    np.testing.assert_allclose(converted.depth_m, z_m, rtol=1e-5)
    assert subjects(*converted, RANGE) == []
    assert subjects(*checked_inputs(rgb, z_m, calibration, True), RANGE) == ["range"]


@pytest.mark.parametrize("made_for", [320, 512, 848, 1280])
def test_intrinsics_for_another_size_are_named(made_for):
    calibration = Calibration.registered(Camera(640, 480, camera(made_for).K))
    assert "camera_info" in subjects(color(640), view(640), calibration)


@pytest.mark.parametrize("K", [np.eye(3), [0.8, 0, 0.5, 0, 1.07, 0.5, 0, 0, 1]])
@pytest.mark.parametrize("width", [8, 640])
def test_intrinsics_that_are_not_in_pixels_are_refused(K, width):
    calibration = Calibration(Camera(width, width * 3 // 4, K), camera(64), np.eye(3), np.zeros(3))
    with pytest.raises(InputError, match="focal length"):
        checked_inputs(color(64), view(width), calibration)


def test_frames_that_would_come_out_empty_are_named():
    rgb, lens = color(64), camera(64)
    assert subjects(rgb, np.full((48, 64), np.nan, np.float32), None) == ["depth"]
    aside = Calibration(lens, lens, np.eye(3), [0.9, 0, 0])
    assert subjects(rgb, view(64) / 10, aside) == ["registration"]
    body = Calibration(lens, lens, [[0, -1, 0], [0, 0, -1], [1, 0, 0]], np.zeros(3))
    with pytest.raises(InputError, match="optical frames"):
        checked_inputs(rgb, view(64), body)


@pytest.mark.parametrize("shape", [(4, 4), (8, 8), (48, 64)])
@pytest.mark.parametrize(("near_m", "far_m"), [(0.05, 0.1), (0.3, 8), (60, 100), (2, 5000)])
def test_real_scenes_have_plausible_units_and_a_thousandfold_has_not(shape, near_m, far_m):
    depth_m = np.geomspace(near_m, far_m, np.prod(shape), dtype=np.float32).reshape(shape)
    depth_m[:, ::2], depth_m[1] = np.nan, np.inf
    check_units(depth_m)
    with pytest.raises(InputError, match="implausible"):
        check_units(depth_m * (1000 if near_m > 0.15 else 0.001))
