"""The figures that need no truth, against their definitions and against the truth."""

import cv2
import numpy as np
import pytest
from recordings.examples import camera

from dctnet_ros import Calibration
from dctnet_ros.camera.noise import Noise
from dctnet_ros.registration.registrar import Registrar
from dctnet_ros.tools.evaluate.baselines import driver_filtered
from dctnet_ros.tools.evaluate.fidelity import SensorFrame
from dctnet_ros.tools.evaluate.flatness import find_patches, flatness
from dctnet_ros.tools.evaluate.flicker import flicker

LENS = camera(160)
RAYS = np.dstack([LENS.rays(), np.ones((120, 160))])
GREY = np.full((120, 160, 3), 99, np.uint8)
EXACT = Noise(1e-4)


def register(depth_m, rgb=GREY):
    return Registrar()(rgb, depth_m.astype(np.float32), Calibration.registered(LENS))


def test_flatness_is_the_noise_across_a_slanted_wall_and_objects_are_left_out():
    normal, rng = np.array([0.6, 0, 0.8]), np.random.default_rng(0)
    exact_m = 2 / (RAYS @ normal)
    depth_m = (2 + rng.normal(0, 0.004, exact_m.shape)) / (RAYS @ normal)
    depth_m[40:70, 60:90] *= 0.97
    patches = find_patches(register(depth_m))
    assert len(patches) >= 3
    for patch in patches:
        assert np.ptp(depth_m[patch.box.window] / exact_m[patch.box.window]) < 0.02
    scores = flatness(patches, {"noisy": depth_m, "exact": exact_m})
    assert scores["noisy"]["plane_rms_mm"] == pytest.approx(4, rel=0.06)
    assert 5 < scores["noisy"]["normal_error_deg"] < 20
    assert scores["exact"] == pytest.approx({"plane_rms_mm": 0, "normal_error_deg": 0}, abs=1e-3)


def test_real_relief_is_not_taken_for_a_flat_surface():
    rows, columns = np.indices((120, 160))
    bumps_m = 0.1 * np.sin(rows / 6) * np.sin(columns / 6) * (columns < 60)
    patches = find_patches(register(np.random.default_rng(0).normal(2 + bumps_m, 0.004)))
    assert min(patch.box.left for patch in patches) >= 58


@pytest.mark.parametrize("magnification", [0.6, 1, 2.5])
def test_erased_equals_its_definition(magnification):
    rng, reach = np.random.default_rng(0), int(np.ceil(2 * magnification))
    measured = rng.choice([1, 1.5, 2, np.nan], (20, 24)).astype(np.float32)
    shares = [0.01, 0.01, 0.02, 0.3, 0.56, 0.1]
    output = rng.choice([1.01, 1.02, 1.5, 2.05, 2.07, np.nan], (20, 24), p=shares).astype("f4")
    expected = np.zeros((20, 24), bool)
    for (y, x), value in np.ndenumerate(measured):
        near = output[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1]
        expected[y, x] = output[y, x] > 1.03 * value and not (abs(near / value - 1) <= 0.015).any()
    measurements = SensorFrame(measured, magnification, EXACT)
    np.testing.assert_array_equal(measurements.erased(output), expected)
    share_pct = 100 * expected.sum() / np.isfinite(measured).sum()
    assert measurements.score(output)["erased_pct"] == pytest.approx(share_pct)


def test_smoothing_a_noisy_wall_erases_nothing_beyond_noise_but_losing_a_pole_does():
    waves = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 1, (120, 160)), (0, 0), 3)
    wall_m = np.float32(4 + 0.1 * waves / waves.std())
    smooth_m = np.full_like(wall_m, 4)
    scores = SensorFrame(wall_m, 1, Noise(0.025)).score(smooth_m)
    assert (
        scores["erased_pct"] > 1 and scores["erased_beyond_noise_pct"] < 0.1 > scores["flying_pct"]
    )
    wall_m[:, :2] = 3
    scores = SensorFrame(wall_m, 1, Noise(0.025)).score(smooth_m)
    assert scores["erased_beyond_noise_pct"] == pytest.approx(100 * 2 / 160, abs=0.1)


def test_mixed_pixels_and_blends_fly_but_a_moved_edge_and_a_grazing_floor_do_not():
    def image(*row):
        return np.tile(np.repeat(np.float32(row), 4), (16, 1))

    mixed = image(1, 1, 1, 1, 2, 3, 3, 3, 3, 3)
    measurements = SensorFrame(mixed, 4, EXACT)
    np.testing.assert_array_equal(measurements.flying(mixed), mixed == 2)
    assert not measurements.flying(image(1, 1, 1, 3, 3, 3, 3, 3, 3, 3)).any()
    blend = cv2.blur(mixed, (9, 1))
    np.testing.assert_array_equal(measurements.flying(blend), (blend > 1.02) & (blend < 2.94))
    floor = image(*(40 / np.arange(6, 16)))
    assert not SensorFrame(floor, 4, EXACT).flying(cv2.blur(floor, (5, 1))).any()


@pytest.mark.parametrize("turn_deg", [0, 2])
def test_flicker_is_the_noise_and_not_the_cameras_motion(turn_deg):
    rng = np.random.default_rng(0)
    paint = cv2.GaussianBlur(rng.normal(128, 200, (400, 400)), (0, 0), 2).astype(np.float32)

    def shot(turn, forward_m):
        rays = RAYS @ cv2.Rodrigues(np.array([0, np.radians(turn), 0]))[0].T
        depth_m = (2 - forward_m) / (rays @ [0.3, 0, 1])
        places = (200 + 80 * rays[..., :2] * depth_m[..., None]).astype(np.float32)
        grey = cv2.remap(paint, places, None, cv2.INTER_LINEAR).clip(0, 255).astype(np.uint8)
        noisy_m = depth_m + cv2.GaussianBlur(rng.normal(0, 0.05, depth_m.shape), (0, 0), 2)
        return register(noisy_m, np.dstack([grey] * 3)), {"exact": depth_m, "noisy": noisy_m}

    (before, before_m), (now, now_m) = shot(0, 0), shot(turn_deg, turn_deg / 100)
    scores = flicker(before, now, before_m, now_m)
    deviation_mm = 1e3 * np.std(now_m["noisy"] - now_m["exact"])
    assert scores["noisy"]["flicker_mm"] == pytest.approx(2 / np.pi**0.5 * deviation_mm, rel=0.1)
    assert scores["exact"]["flicker_mm"] < 1


def test_the_drivers_filters_cut_noise_and_keep_edges_holes_and_new_objects():
    rng, truth_m = np.random.default_rng(0), np.full((40, 40), 2, np.float32)
    earlier_m = [truth_m * rng.normal(1, 0.003, (40, 40)).astype(np.float32) for _ in range(3)]
    truth_m[:, :20], truth_m[5, 5] = 1, np.nan
    filtered_m = driver_filtered([*earlier_m, truth_m * np.float32(rng.normal(1, 0.003, (40, 40)))])
    np.testing.assert_allclose(filtered_m, truth_m, rtol=0.006)
    assert filtered_m[:, 20:].std() < 0.002
