"""What a planner relies on, checked on the shipped default model."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

from dctnet_ros import Label, Upsampler
from dctnet_ros.errors import InputError
from dctnet_ros.simulation.scenes import draw_scene
from dctnet_ros.simulation.sensor import Sensor


@pytest.fixture(scope="module")
def upsample():
    return Upsampler(backend="onnxruntime")


def plain(depth_m, magnification=4):
    return np.full((*(magnification * np.array(depth_m.shape)), 3), 120, np.uint8)


def noisy(depth_m, seed=0):
    return (depth_m * np.random.default_rng(seed).normal(1, 0.004, depth_m.shape)).astype(
        np.float32
    )


def measured_scene(seed):
    rng = np.random.default_rng([4, seed])
    rgb, truth_m = draw_scene(rng, 192)
    return rgb, Sensor().measure(truth_m, rng), truth_m


@pytest.mark.parametrize("gain", [0, 1, 2, 4])
@pytest.mark.parametrize("magnification", [1, 2, 4, 8])
@pytest.mark.parametrize("mixed_pixels", [False, True])
def test_nothing_floats_between_a_box_and_a_wall(upsample, mixed_pixels, magnification, gain):
    depth_m = np.full((48, 48), 3.0)
    if mixed_pixels:
        depth_m[14:34, 14:34] = np.random.default_rng(1).uniform(1, 3, (20, 20))
    depth_m[15:33, 15:33] = 1
    rgb = plain(depth_m, magnification)
    rgb[15 * magnification : 33 * magnification, 15 * magnification : 33 * magnification] = 200
    found_m = upsample(rgb, noisy(depth_m), lambda_gain=gain).depth_m
    assert not ((found_m > 1.1) & (found_m < 2.7)).any()
    assert np.isfinite(found_m).mean() > 0.93


@pytest.mark.parametrize("gain", [0, 1, 2, 4])
@pytest.mark.parametrize("magnification", [1, 2, 4, 8])
@pytest.mark.parametrize("pole_m", [0.5, 2.7])
def test_a_pole_that_colour_does_not_show_is_kept(upsample, pole_m, magnification, gain):
    depth_m = np.full((40, 40), 3.0)
    depth_m[:, 17] = pole_m
    found_m = upsample(plain(depth_m, magnification), noisy(depth_m), lambda_gain=gain).depth_m
    assert (np.abs(found_m / pole_m - 1) < 0.03).any(1).mean() >= 0.9


@pytest.mark.parametrize("magnification", [1, 2, 4, 8])
def test_a_floor_at_a_grazing_angle_is_kept(upsample, magnification):
    def floor_m(scale):
        below_horizon_px = ((np.arange(128 // scale) + 0.5) * scale - 32).clip(1e-3)
        return np.tile(np.minimum(520 * 0.2 / below_horizon_px, 10)[:, None], (1, 128 // scale))

    truth_m = floor_m(1)
    found_m = upsample(plain(truth_m, 1), noisy(floor_m(magnification))).depth_m
    assert (np.abs(found_m / truth_m - 1) < 0.05)[(truth_m >= 2) & (truth_m <= 6)].mean() >= 0.95


def test_an_opening_shrinks_by_one_sensor_pixel_at_most(upsample):
    depth_m = np.ones((32, 32), np.float32)
    depth_m[10:20, 8:13] = 0
    result = upsample(plain(depth_m), depth_m)
    sensor_px = distance_transform_edt(depth_m.repeat(4, 0).repeat(4, 1) == 0) / 4
    expected = np.select([sensor_px == 0, sensor_px <= 1], [Label.MEASURED, Label.FILLED])
    assert (result.labels == expected).all()
    assert (np.isnan(result.depth_m) == (sensor_px > 1)).all()


@pytest.mark.parametrize("dense", [False, True])
def test_too_close_and_no_return_are_never_filled_over(dense):
    depth_m = np.ones((8, 8), np.float32)
    depth_m[2, 2], depth_m[5, 5] = -np.inf, np.inf
    result = Upsampler(dense=dense)(plain(depth_m), depth_m)
    assert (result.labels[8:12, 8:12] == Label.TOO_CLOSE).all()
    assert (result.labels[20:24, 20:24] == Label.NO_RETURN).all()
    assert np.isnan(result.depth_m).sum() == 32


def test_a_patterned_wall_stays_flat(upsample):
    rows, columns = np.indices((128, 128, 3))[:2]
    chequers = ((rows // 11 + columns // 7) % 2 * 255).astype(np.uint8)
    assert upsample(chequers, noisy(np.ones((32, 32)))).depth_m.std() < 0.6 * 0.004


def test_gain_zero_ignores_colour_and_gain_one_uses_it(upsample):
    rgb, depth_m, truth_m = measured_scene(0)
    blind_m, swapped_m = (upsample(c, depth_m, lambda_gain=0).depth_m for c in (rgb, ~rgb[::-1]))
    np.testing.assert_array_equal(blind_m, swapped_m)
    guided_m = upsample(rgb, depth_m).depth_m
    assert np.nanmean(np.abs(guided_m - truth_m) - np.abs(blind_m - truth_m)) < 0


@pytest.mark.parametrize("scale", [0.03, 20])
def test_the_answer_scales_with_distance(upsample, scale):
    """Exactly in fp32. In 8 bits, the rounding falls differently, which must cost little."""
    exact, errors_m = Upsampler(backend="onnxruntime"), np.zeros(2)
    exact.backend.precision = "fp32"
    rgb, depth_m, _ = measured_scene(1)
    near_m, far_m = (exact(rgb, depth_m * np.float32(s)).depth_m / s for s in (1, scale))
    assert np.isclose(near_m, far_m, rtol=1e-4, equal_nan=True).mean() > 0.999
    for rgb, depth_m, truth_m in map(measured_scene, range(8)):
        rounded_m = upsample(rgb, depth_m * np.float32(scale)).depth_m / scale
        errors_m += [np.nanmean(abs(z - truth_m)) for z in (rounded_m, exact(rgb, depth_m).depth_m)]
    assert errors_m[0] < 1.03 * errors_m[1]


def test_a_later_call_leaves_a_result_alone(upsample):
    first_m = upsample(*measured_scene(0)[:2]).depth_m
    kept_m = first_m.copy()
    upsample(*measured_scene(1)[:2])
    np.testing.assert_array_equal(first_m, kept_m)


@pytest.mark.parametrize("dense", [False, True])
def test_empty_depth_stays_empty(dense):
    result = Upsampler(dense=dense)(plain(np.ones((6, 8))), np.zeros((6, 8), np.uint16))
    assert np.isnan(result.depth_m).all()
    assert (result.labels == Label.NO_DATA).all()


def test_a_single_sample_stays_where_it_is(upsample):
    depth_mm = np.zeros((9, 9), np.uint16)
    depth_mm[4, 4] = 1500
    found_m = upsample(plain(depth_mm), depth_mm).depth_m
    np.testing.assert_allclose(found_m[16:20, 16:20], 1.5, rtol=0.003)
    assert np.isfinite(found_m).sum() == np.isfinite(found_m[12:24, 12:24]).sum()


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (5, 1), (17, 33)])
@pytest.mark.parametrize("magnification", [1, 3])
def test_constant_depth_of_any_size_is_kept(upsample, shape, magnification):
    depth_mm = np.full(shape, 2000, np.uint16)
    np.testing.assert_allclose(upsample(plain(depth_mm, magnification), depth_mm).depth_m, 2, 0.003)


@pytest.mark.parametrize("gain", [-0.1, 4.1, np.nan])
def test_a_gain_out_of_range_is_refused(upsample, gain):
    with pytest.raises(InputError, match="from 0 to 4"):
        upsample(*measured_scene(0)[:2], lambda_gain=gain)


def test_the_default_model_loads_no_pytorch():
    program = (
        "import sys, numpy, dctnet_ros;"
        "upsample = dctnet_ros.Upsampler(backend='onnxruntime');"
        "upsample(numpy.zeros((8, 8, 3), 'uint8'), numpy.ones((2, 2), 'float32'));"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
