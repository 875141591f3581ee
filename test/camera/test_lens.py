from types import SimpleNamespace

import numpy as np
import pytest
from camera.raycast import femto_bolt, lens, opencv_pixels, opencv_rays
from numpy.testing import assert_allclose

from dctnet_ros.camera.camera_info import camera_from_info, info_fields
from dctnet_ros.camera.lens import Camera
from dctnet_ros.errors import InputError

BARREL = (-0.2, 0.05, 1e-3, -2e-3, 0.01)
LENSES = {
    "pinhole": lens(64, 48, 60),
    "plumb_bob": lens(64, 48, 60, BARREL),
    "rational": femto_bolt().depth.scaled(80, 72),
    "prism and tilt": lens(64, 48, 60, (*BARREL, 0.1, 0, 0, 1e-3, 0, 2e-3, 1e-3, 0.01, -0.02)),
    "equidistant": lens(64, 48, 35, (-0.01, 0.04, -0.04, 0.007), "equidistant"),
}
POINTS = np.random.default_rng(0).uniform((-1, -1, 1.5), (1, 1, 4), (200, 3))


@pytest.mark.parametrize("camera", LENSES.values(), ids=LENSES)
def test_projection_and_rays_equal_opencvs(camera):
    assert_allclose(camera.project(POINTS), opencv_pixels(camera, POINTS), atol=1e-8)
    assert_allclose(camera.rays(), opencv_rays(camera)[..., :2], atol=1e-5)


def test_eight_coefficients_are_rational_whatever_the_label():
    assert femto_bolt().depth.model == "rational_polynomial"


def test_points_past_the_valid_radius_do_not_fold_back():
    camera = lens(640, 480, 500, (-0.3, 0, 0, 0, 0))
    far_out = [1.7, 0, 1]
    assert 0 < opencv_pixels(camera, far_out)[0, 0] < 640
    assert np.isnan(camera.project([far_out, [0, 0, -1], [0, 0, 0]])).all()
    assert np.isnan(camera.unproject([2000, 240])).all()


def test_a_pole_that_a_zero_cancels_does_not_end_the_lens():
    camera = lens(640, 480, 400, (-4.0, 0, 0, 0, 0, -4.001, 0, 0))  # Both at a radius of 0.5.
    assert_allclose(camera.project([0.75, 0, 1]), opencv_pixels(camera, [0.75, 0, 1])[0])
    assert np.isnan(camera.rays()).mean() < 0.03


def test_scaling_keeps_the_image_edges_in_place():
    camera = LENSES["plumb_bob"]
    expected = (camera.project(POINTS) + 0.5) * (0.25, 0.5) - 0.5
    assert_allclose(camera.scaled(16, 24).project(POINTS), expected, atol=1e-9)


def test_cameras_compare_by_value():
    assert (
        len({lens(8, 6, 5), lens(8, 6, 5, [-0.0] * 8, "rational_polynomial"), lens(8, 6, 6)}) == 2
    )


@pytest.mark.parametrize(
    ("K", "D", "model", "cause"),
    [
        (np.zeros(9), (), "", "all zeros"),
        (lens(8, 6, 5).K.T, (), "", "K must be"),
        ([np.nan] * 9, (), "", "finite"),
        (np.eye(3), [0.1], "double_sphere", "unknown distortion model"),
        (np.eye(3), [0.1] * 5, "equidistant", "at most 4"),
    ],
)
def test_bad_lenses_are_refused(K, D, model, cause):
    with pytest.raises(InputError, match=cause):
        Camera(8, 6, K, D, model)


FULL = lens(640, 480, 500, BARREL)


def info(roi=(0, 0, 0, 0), binning=0, **fields):
    window = dict(zip(("x_offset", "y_offset", "width", "height"), roi, strict=True))
    window = SimpleNamespace(**window)
    return SimpleNamespace(
        **info_fields(FULL) | fields, roi=window, binning_x=binning, binning_y=binning
    )


@pytest.mark.parametrize(
    ("message", "size", "origin", "shrink"),
    [
        (info(), (640, 480), (0, 0), 1),
        (info(), (320, 240), (0, 0), 2),
        (info(binning=2), (320, 240), (0, 0), 2),
        (info(binning=3), (213, 160), (0, 0), 3),
        (info(binning=2), (640, 480), (0, 0), 1),
        (info(roi=(0, 0, 640, 480)), (160, 120), (0, 0), 4),
        (info(roi=(100, 60, 300, 200)), (300, 200), (100, 60), 1),
        (info(roi=(100, 60, 300, 200), binning=2), (150, 100), (100, 60), 2),
        (info(width=0, height=0), (640, 480), (0, 0), 1),
    ],
)
def test_intrinsics_follow_the_image(message, size, origin, shrink):
    expected = (opencv_pixels(FULL, POINTS) - origin + 0.5) / shrink - 0.5
    assert_allclose(camera_from_info(message, *size).project(POINTS), expected, atol=1e-8)


@pytest.mark.parametrize(
    ("message", "cause"),
    [(info(), "640x360 but its calibration is for 640x480"), (info(k=[0] * 9), "not calibrated")],
)
def test_ambiguous_camera_info_names_its_cause(message, cause):
    with pytest.raises(InputError, match=f"camera_info: .*{cause}"):
        camera_from_info(message, 640, 360)


def test_rectified_images_follow_p_and_are_not_undistorted_twice():
    rectified = lens(640, 480, 450)
    assert camera_from_info(info(p=info_fields(rectified)["p"]), 640, 480, True) == rectified
    assert camera_from_info(info(p=[0] * 12), 640, 480, True) == FULL.pinhole()


def test_ros1_spells_the_matrices_in_capitals():
    fields = {key.upper() if len(key) == 1 else key: value for key, value in vars(info()).items()}
    assert camera_from_info(SimpleNamespace(**fields), 640, 480) == FULL
