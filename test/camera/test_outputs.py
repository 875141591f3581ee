"""Clouds, previews and files."""

import numpy as np
import pytest
from camera.messages import DEPTH_M, DEPTH_MM, RGB
from camera.raycast import lens, opencv_pixels
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from dctnet_ros.camera.cloud import organised_cloud
from dctnet_ros.camera.files import read_color, read_depth, write_color, write_depth
from dctnet_ros.camera.preview import colorize, depth_range
from dctnet_ros.errors import InputError


def test_each_point_projects_back_onto_its_pixel_with_its_colour():
    camera, depth_m = lens(32, 24, 25, (-0.2, 0.05, 0, 0, 0)), DEPTH_M.copy()
    depth_m[1, 1:3] = -np.inf, np.inf
    cloud, known = organised_cloud(depth_m, RGB, camera), np.isfinite(depth_m)
    points = np.dstack([cloud[axis] for axis in "xyz"])
    assert_allclose(opencv_pixels(camera, points[known]), np.argwhere(known)[:, ::-1], atol=1e-3)
    assert_array_equal(cloud["z"][known], depth_m[known])
    assert np.isnan(points[~known]).all()
    assert_array_equal(cloud.view(np.uint8).reshape(24, 32, 16)[..., 12:15], RGB[..., ::-1])


def test_a_cloud_needs_matching_sizes():
    with pytest.raises(InputError, match="8x6 camera"):
        organised_cloud(DEPTH_M, RGB, lens(8, 6, 5))


def test_preview_runs_from_red_to_blue_and_only_unknown_is_black():
    picture = colorize(np.float32([[0.5, 1.2, 2, 2.8, 9, np.nan, 0, np.inf, -np.inf]]), (1, 3))[0]
    assert picture[1:4].argmax(axis=1).tolist() == [0, 1, 2]
    assert picture.any(axis=1).tolist() == [True] * 5 + [False] * 4


@pytest.mark.parametrize("value", [np.nan, 2])
def test_preview_of_empty_or_flat_depth(value):
    near_m, far_m = depth_range(np.full((4, 4), value, np.float32))
    assert 0 < near_m < far_m


def test_files_are_what_other_programs_read_and_write(tmp_path):
    color, depth = tmp_path / "färg.PNG", tmp_path / "深度.png"
    write_color(color, RGB)
    write_depth(depth, DEPTH_M)
    assert_array_equal(Image.open(color), RGB)
    assert_array_equal(Image.open(depth), DEPTH_MM)
    assert_array_equal(read_color(color), RGB)
    assert_allclose(read_depth(depth, 0.0002), DEPTH_M / 5, rtol=1e-6)


def test_a_phones_rotation_tag_does_not_turn_colour_away_from_depth(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(RGB).save(tmp_path / "photo.jpg", exif=exif)
    assert read_color(tmp_path / "photo.jpg").shape == RGB.shape


def test_bad_files_are_named(tmp_path):
    write_color(tmp_path / "rgb.png", RGB)
    with pytest.raises(InputError, match=r"rgb\.png: depth needs one channel"):
        read_depth(tmp_path / "rgb.png")
    with pytest.raises(InputError, match=r"none\.png: No such file"):
        read_color(tmp_path / "none.png")
    with pytest.raises(InputError, match=r"only as \.png"):
        write_depth(tmp_path / "depth.jpg", DEPTH_M)
