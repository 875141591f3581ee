"""The output never reports free space where the sensor saw something, and invents nothing."""

import cv2
import numpy as np
import pytest
from guard.scenes import BAD_NETWORKS, enlarged, erased, guarded, noisy, painted
from scipy.ndimage import gaussian_filter, gaussian_filter1d, uniform_filter1d

from dctnet_ros import Calibration, Label
from dctnet_ros.camera.files import read_color, read_depth
from dctnet_ros.guard import strips


def random_scene(seed):
    """Boxes, bars and dots at many depths before a slanted wall, with mixed pixels and holes."""
    rng = np.random.default_rng(seed)
    magnification = [0.5, 1, 1.2, 2, 3.3, 4, 7.5][seed % 7]
    truth_m = np.tile(1 / np.linspace(0.25, rng.uniform(0.25, 0.4), 80)[:, None], 80)
    rgb = np.full((80, 80, 3), 140.0)
    for _ in range(rng.integers(3, 10)):
        (top, left), (tall, wide) = rng.integers(0, 70, 2), rng.choice([2, 3, 5, 12, 40], 2)
        box = np.s_[top : top + tall, left : left + wide]
        truth_m[box], rgb[box] = rng.uniform(0.5, 3), rng.integers(0, 256, 3)
    sampling = rng.choice([cv2.INTER_AREA, cv2.INTER_NEAREST])
    depth_m = noisy(cv2.resize(truth_m, (40, 40), interpolation=sampling), seed)
    depth_m[rng.random(depth_m.shape) < rng.choice([0, 0.05, 0.3])] = 0
    return enlarged(rgb, magnification / 2).astype(np.uint8), depth_m


@pytest.mark.parametrize("network", BAD_NETWORKS)
def test_no_network_can_erase_or_invent(network):
    for seed in range(28):
        rng = np.random.default_rng(seed)
        rgb, depth_m = random_scene(seed)
        limits = [{}, {"fill_reach": 8}, {"min_range_m": 1.5}, {"min_confidence": 0.7}][seed % 4]
        confidence = rng.random(rgb.shape[:2]) ** rng.choice([0, 1])
        output, pair = guarded(rgb, depth_m, BAD_NETWORKS[network], confidence, **limits)
        assert erased(output.depth_m, pair) == 0, seed
        known = np.isin(output.labels, [Label.MEASURED, Label.FILLED])
        assert (np.isnan(output.depth_m) == ~known).all()
        assert ((output.confidence > 0) == known).all()
        measured_m = np.sort(depth_m[depth_m > 0])
        nearest = np.searchsorted(measured_m, output.depth_m[known] / 1.05).clip(
            max=-1 % len(measured_m)
        )
        assert (np.abs(measured_m[nearest] / output.depth_m[known] - 1) < 0.06).all(), seed


@pytest.mark.parametrize("network", ["erodes", "shifts", "babbles"])
def test_strips_keep_the_rule_and_give_one_result_on_any_number_of_cores(network, monkeypatch):
    monkeypatch.setattr(strips, "_STRIP_PX", 300)
    for seed in range(7):
        outputs = []
        for cores in (1, 3):
            monkeypatch.setattr(strips, "thread_count", lambda cores=cores: cores)
            output, pair = guarded(*random_scene(seed), BAD_NETWORKS[network])
            outputs.append(output)
        np.testing.assert_equal(*outputs)
        assert erased(output.depth_m, pair) == 0, seed


@pytest.mark.parametrize("gain", [0, 1, 4])
def test_the_shipped_model_erases_nothing(upsample, gain):
    for seed in range(14):
        prepared = upsample.prepare(*random_scene(seed))
        assert erased(upsample.refine(prepared, gain).depth_m, prepared.pair) == 0, seed


@pytest.mark.parametrize("camera", ["azure_kinect", "espros_x16", "iphone_lidar", "realsense_d435"])
def test_nothing_is_erased_from_a_real_pair(upsample, data, camera):
    folder = data / "cameras" / camera
    calibration = next((Calibration.load(path) for path in folder.glob("calibration.json")), None)
    rgb = read_color(next(folder.glob("color.*")))
    prepared = upsample.prepare(rgb, read_depth(folder / "depth.png"), calibration)
    pair = prepared.pair
    behind = np.fmax(0.03, 2.01 * pair.noise.fine * pair.noise.at(pair.depth_m))
    assert erased(upsample.refine(prepared).depth_m, pair, behind) == 0


@pytest.mark.parametrize("network", BAD_NETWORKS)
@pytest.mark.parametrize("box_m", [1, 2.8])
def test_a_clear_object_is_kept_and_not_merely_blanked(network, box_m):
    truth_m = np.full((32, 32), 3.0)
    truth_m[12:20, 11:19] = box_m
    found_m = guarded(painted(truth_m, 4), noisy(truth_m), BAD_NETWORKS[network])[0].depth_m
    assert (np.abs(found_m[60:68, 56:64] / box_m - 1) < 0.03).all()


def test_a_wide_object_may_be_trimmed():
    truth_m = np.full((32, 32), 3.0)
    truth_m[:, :16] = 1
    trimmed_m = enlarged(np.roll(truth_m, -1, 1), 4)
    trimmed_m[:, -4:] = 3
    output, _ = guarded(painted(truth_m, 4), noisy(truth_m), lambda *_: trimmed_m)
    np.testing.assert_array_equal(output.depth_m, trimmed_m)


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize(
    ("trim_px", "colour_trim_px", "kept_px"), [(2, 2, 6), (3, 3, 5), (2, 0, 8), (6, 6, 8)]
)
def test_a_thin_object_loses_only_a_rim_that_colour_shows_to_be_outside(
    trim_px, colour_trim_px, kept_px, turns
):
    def pole_m(trimmed_px):
        depth_m = np.full((128, 128), 3.0)
        depth_m[:, 64 + trimmed_px : 72] = 1
        return np.rot90(depth_m, turns)

    rgb = painted(pole_m(colour_trim_px), 1, {1: 30})
    output, _ = guarded(rgb, noisy(pole_m(0)[::8, ::8]), lambda *_: pole_m(trim_px))
    assert (output.depth_m < 1.1).sum() == 128 * kept_px


@pytest.mark.parametrize("magnification", [1, 4, 8])
@pytest.mark.parametrize("far_m", [1.5, 3])
@pytest.mark.parametrize(
    "smear", [(uniform_filter1d, 4), (uniform_filter1d, 5), (gaussian_filter1d, 1)]
)
def test_a_smeared_step_leaves_nothing_in_mid_air(depth_from, smear, far_m, magnification):
    for x in (14, 15):
        truth_m = np.rot90(np.tile(np.where(np.arange(32) < x, 1.0, far_m), (24, 1)), x)
        depth_m = smear[0](truth_m, smear[1], axis=1 - x % 2)
        found_m = depth_from(painted(truth_m, magnification, {1: 30}), noisy(depth_m))
        before, after = (
            ((z > 1.05) & (z < 0.95 * far_m)).sum()
            for z in (enlarged(depth_m, magnification), found_m)
        )
        assert after < 0.1 * before


@pytest.mark.parametrize("seed", range(10))
def test_a_plane_is_kept_at_any_angle(seed):
    rng = np.random.default_rng(seed)
    nearness = np.tensordot(rng.uniform(-0.01, 0.01, 2), np.indices((96, 96)), 1)
    truth_m = np.float32(1 / (nearness - nearness.min() + 0.1))
    depth_m = noisy(cv2.resize(truth_m, (24, 24)), seed)
    output, _ = guarded(painted(truth_m, 1), depth_m, lambda *_: truth_m, confidence=0.2)
    assert (output.depth_m == truth_m)[8:-8, 8:-8].mean() > 0.99


@pytest.mark.parametrize("magnification", [2, 4, 8])
def test_a_floor_near_the_horizon_is_left_as_the_network_has_it(magnification):
    def floor_m(scale):
        below_horizon_px = ((np.arange(128 // scale) + 0.5) * scale - 32).clip(1e-3)
        return np.tile(np.minimum(104 / below_horizon_px, 10)[:, None], 64 // scale)

    truth_m = floor_m(1)
    output, pair = guarded(painted(truth_m, 1), noisy(floor_m(magnification)), lambda *_: truth_m)
    assert (np.abs(output.depth_m / truth_m - 1) < 0.05)[truth_m < 6].all()
    assert erased(output.depth_m, pair) == 0


def cliffs(depth_m):
    return sum((np.abs(np.diff(np.log(depth_m), axis=axis)) > 0.03).sum() for axis in (0, 1))


@pytest.mark.parametrize("frame", [0, 8, 20])
def test_a_noisy_far_wall_gets_no_holes_or_cliffs(upsample, data, frame):
    folder, wall = data / "sequences" / "d435_tabletop", np.s_[10:130, 470:630]
    rgb, depth = (sorted((folder / kind).iterdir())[frame] for kind in ("rgb", "depth"))
    rgb, depth = read_color(rgb), read_depth(depth)
    unsure, pair = guarded(rgb, depth, lambda z, _: gaussian_filter(z, 3), confidence=0.05)
    for found_m in (upsample(rgb, depth, lambda_gain=1.5).depth_m, unsure.depth_m):
        holes, own_cliffs = np.isnan(found_m) & (pair.depth_m > 0), cliffs(pair.depth_m[wall])
        assert holes[wall].sum() <= own_cliffs // 10
        assert cliffs(found_m[wall]) <= own_cliffs


@pytest.mark.parametrize("row", [9, 10, 11])
def test_a_step_cut_where_two_strips_meet_is_eased(row, monkeypatch):
    monkeypatch.setattr(strips, "_STRIP_PX", 200)
    wall_m = np.full((20, 20), 2.0, np.float32)
    stepped_m = wall_m * np.where(np.arange(20) < row, 0.982, 1.018)[:, None]
    assert cliffs(stepped_m) == 20
    assert cliffs(guarded(painted(wall_m, 1), wall_m, lambda *_: stepped_m)[0].depth_m) == 0
