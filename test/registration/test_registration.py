"""The Registrar's inputs, and depth that shows the colour's own view."""

import numpy as np
import pytest
from camera.raycast import lens, opencv_pixels, opencv_rays, rig
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.errors import InputError
from dctnet_ros.registration.registrar import Registrar

RGB = np.zeros((48, 64, 3), np.uint8)
DEPTH_MM = np.random.default_rng(0).integers(500, 4000, (12, 16), np.uint16)
DEPTH_M = DEPTH_MM / np.float32(1000)
WHOLE = DEPTH_M.repeat(4, 0).repeat(4, 1)


@pytest.mark.parametrize("size", [(16, 12), (64, 48), (43, 31), (131, 97)])
def test_each_pixel_takes_the_sample_under_its_centre(size):
    pair = Registrar()(np.zeros((*size[::-1], 3), np.uint8), DEPTH_MM)
    expected = np.array(Image.fromarray(DEPTH_M).resize(size, Image.NEAREST))
    assert np.mean(pair.depth_m != expected) < 0.06 * (size[0] % 2) + 1e-9  # Ties at odd sizes.
    assert pair.magnification == pytest.approx(size[0] / 16, rel=0.03)
    assert pair.in_view is pair.camera is None


@pytest.mark.parametrize(
    "depth",
    [
        DEPTH_MM.astype(">u2"),
        DEPTH_MM[..., None],
        DEPTH_M.astype(float),
        np.asfortranarray(DEPTH_M),
        DEPTH_M.repeat(2, 1)[:, ::2],
        np.frombuffer(WHOLE.tobytes(), np.float32).reshape(48, 64),
    ],
)
def test_any_layout_gives_the_same_fresh_array(depth):
    pair = Registrar()(RGB[..., ::-1], depth)
    assert_array_equal(pair.depth_m, WHOLE)
    assert pair.rgb.flags.c_contiguous
    assert not np.shares_memory(pair.depth_m, depth)


@pytest.mark.parametrize("color_shape", [(1, 1), (7, 5), (2, 301)])
@pytest.mark.parametrize("output_scale", [1, 0.05])
def test_a_single_sample_covers_any_image(color_shape, output_scale):
    pair = Registrar(output_scale)(np.zeros((*color_shape, 3), np.uint8), np.float32([[2]]))
    assert pair.depth_m.shape == pair.rgb.shape[:2]
    assert (pair.depth_m == 2).all()


@pytest.mark.parametrize(
    ("rgb", "depth", "calibration", "cause"),
    [
        (RGB[..., 0], DEPTH_MM, None, "HxWx3 uint8"),
        (RGB / 255, DEPTH_MM, None, "not float64"),
        (RGB, DEPTH_MM.astype(np.uint8), None, "not uint8"),
        (RGB, DEPTH_MM.astype(int), None, "not int64"),
        (RGB, DEPTH_MM[:0], None, "empty"),
        (np.broadcast_to(RGB[:1, :1], (10**5, 10**5, 3)), DEPTH_MM, None, "past the limit"),
        (RGB, np.broadcast_to(np.float32(1), (8000, 8000)), None, "past the limit"),
        (RGB, np.ones((100, 100)), None, "can't show the same view"),
        (RGB, DEPTH_MM, "calibration.json", r"Calibration\.load"),
        (RGB, DEPTH_MM, rig(lens(20, 20, 9), lens(64, 48, 50)), "depth: the image is 16x12"),
    ],
)
def test_bad_input_is_refused_with_its_cause(rgb, depth, calibration, cause):
    with pytest.raises(InputError, match=cause):
        Registrar()(rgb, depth, calibration)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"output_scale": np.nan}, "output_scale"),
        ({"output_scale": 1000}, "the output is 64000x48000"),
        ({"depth_offset_px": (1,)}, "depth_offset_px"),
        ({"rectify_output": True}, "needs a calibration"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        Registrar(**options)(RGB, DEPTH_MM)


def test_changes_of_size_and_calibration_are_followed():
    register, color = Registrar(), lens(64, 48, 50)
    for rgb, depth, calibration in [
        (RGB, DEPTH_MM, rig(lens(16, 12, 12), color)),
        (RGB, DEPTH_MM, rig(lens(16, 12, 12), color, t=(0.1, 0, 0))),
        (RGB[::2, ::2], DEPTH_MM, rig(lens(16, 12, 12), color)),
        (RGB, DEPTH_MM[::2, ::2], rig(lens(16, 12, 12), color)),
        (RGB, DEPTH_MM, None),
    ]:
        expected = Registrar()(rgb, depth, calibration)
        assert_array_equal(register(rgb, depth, calibration).depth_m, expected.depth_m)


def test_registered_depth_keeps_its_values_and_gains_a_camera():
    color = lens(64, 48, 50, [0.1])
    pair = Registrar()(RGB, DEPTH_MM, Calibration.registered(color))
    assert_array_equal(pair.depth_m, WHOLE)
    assert (pair.camera, pair.magnification) == (color, 4)


def test_an_offset_leaves_unknown_what_it_uncovers():
    pair = Registrar(depth_offset_px=(3, -2))(RGB, DEPTH_MM)
    assert_array_equal(pair.depth_m[:-2, 3:], WHOLE[2:, :-3])
    assert_array_equal(pair.in_view, np.isfinite(pair.depth_m))
    assert pair.in_view.sum() == 46 * 61


@pytest.mark.parametrize("output_scale", [0.9, 0.5, 0.21])
@pytest.mark.parametrize("wire_m", [1, -np.inf])
def test_shrinking_keeps_a_wire_and_does_not_grow_a_box(output_scale, wire_m):
    rgb, depth_m = np.zeros((120, 160, 3), np.uint8), np.full((120, 160), 3, np.float32)
    depth_m[:, 101:] = 2
    plain_m = Registrar(output_scale)(rgb, depth_m).depth_m
    assert abs((plain_m[0] == 2).sum() - 59 * plain_m.shape[1] / 160) <= 0.5
    for start in range(10, 15):
        wired_m = depth_m.copy()
        wired_m[np.arange(120), start + np.arange(120) // 3] = wire_m
        kept = (Registrar(output_scale)(rgb, wired_m).depth_m == wire_m).sum(axis=1)
        assert kept.max() <= 2
        assert kept.min() >= 1


@pytest.mark.parametrize("output_scale", [1, 0.5, 0.3])
def test_rectified_colour_matches_the_pinhole_camera(output_scale):
    color = lens(200, 150, 150, (-0.25, 0.05, 0, 0, 0))
    columns, rows = np.meshgrid(range(200), range(150))
    coordinates = np.dstack([columns, rows, rows]).astype(np.uint8)
    register = Registrar(output_scale, rectify_output=True)
    pair = register(coordinates, DEPTH_MM, Calibration.registered(color))
    assert not pair.camera.D.any()
    expected = opencv_pixels(color, opencv_rays(pair.camera))
    assert_allclose(pair.rgb[..., :2].reshape(-1, 2), expected, atol=1.3)


@pytest.mark.parametrize("seed", range(20))
def test_shrinking_erases_no_measurement(seed):
    rng = np.random.default_rng(seed)
    columns_m = rng.choice([1, 2, 3], 40).repeat(rng.choice([1, 1, 2, 9], 40))[:96]
    depth_m = np.tile(np.resize(columns_m, 96).astype(np.float32), (24, 1))
    scale = rng.choice([0.25, 0.5, 0.75])
    placed_m = Registrar(scale)(np.zeros((24, 96, 3), np.uint8), depth_m).depth_m[3]
    for column, z in enumerate(depth_m[0]):
        at = int((column + 0.5) * scale)
        assert placed_m[at] <= z or z in placed_m[max(at - 1, 0) : at + 2], column
