"""A hole is filled only where colour agrees that a surface goes on."""

import cv2
import numpy as np
import pytest
from guard.scenes import BAD_NETWORKS, copies, enlarged, guarded, near, noisy, painted
from scipy.ndimage import binary_erosion, distance_transform_edt, label

from dctnet_ros import Calibration, Label, Upsampler
from dctnet_ros.camera.files import read_color, read_depth


@pytest.mark.parametrize("reach", [1, 16])
@pytest.mark.parametrize("magnification", [1, 2, 4])
@pytest.mark.parametrize("spill_px", [0, 1])
def test_a_black_pole_that_returns_nothing_stays_unknown(magnification, reach, spill_px):
    for x in range(14, 18):
        truth_m = np.full((32, 32), 3.0)
        truth_m[4:, x : x + 2] = 0
        rgb = painted(truth_m, magnification, {0: 15})
        rgb[:, x * magnification - spill_px] = rgb[:, x * magnification]
        output, pair = guarded(rgb, noisy(truth_m), fill_reach=reach)
        assert np.isnan(output.depth_m[np.isnan(pair.depth_m)]).all()


@pytest.mark.parametrize("reach", [1, 16])
@pytest.mark.parametrize("network", [copies, BAD_NETWORKS["dilates"]])
@pytest.mark.parametrize("magnification", [1, 1.25, 4])
@pytest.mark.parametrize(("side", "margin"), [(1, 0), (1, 1), (1, 4), (2, 0), (2, 2)])
def test_a_speck_does_not_grow(side, margin, magnification, network, reach):
    truth_m = np.full((32, 32), 3.0)
    truth_m[15 - margin : 15 + side + margin, 14 - margin : 14 + side + margin] = 0
    truth_m[15 : 15 + side, 14 : 14 + side] = 1
    output, pair = guarded(
        painted(truth_m, magnification), noisy(truth_m), network, fill_reach=reach
    )
    assert ((output.depth_m < 2.9) == near(pair.depth_m, 1)).all()


@pytest.mark.parametrize("reach", [0, 0.5, 1, 3, 6])
def test_a_plain_wall_goes_on_as_far_as_asked(reach):
    truth_m = np.full((48, 48), 2.0)
    truth_m[16:32, 16:32] = 0
    output, pair = guarded(painted(truth_m, 4), noisy(truth_m, share=0.001), fill_reach=reach)
    into_hole = distance_transform_edt(np.isnan(pair.depth_m)) / 4
    expected = np.select([into_hole == 0, into_hole <= reach], [Label.MEASURED, Label.FILLED])
    assert (output.labels == expected).all()
    assert near(output.depth_m[expected > 0], 2).all()


def test_nothing_is_filled_when_colour_is_ignored(upsample):
    depth_m = np.full((16, 16), 2.0, np.float32)
    depth_m[:, 8] = 0
    assert np.isnan(upsample(painted(depth_m, 2), depth_m, lambda_gain=0).depth_m[:, 16:18]).all()


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("box_colour", [30, 140])
@pytest.mark.parametrize("answer_m", [1, 2, 3])
def test_a_shadow_takes_the_background(answer_m, box_colour, turns):
    truth_m = np.full((64, 64), 3.0)
    truth_m[12:52, 30:50] = 1
    depth_m = noisy(truth_m)
    depth_m[12:52, 24:30] = 0
    truth_m, depth_m = np.rot90(truth_m, turns), np.rot90(depth_m, turns)
    rgb, answer_m = (
        painted(truth_m, 2, {1: box_colour}),
        enlarged(np.where(depth_m, truth_m, answer_m), 2),
    )
    output, pair = guarded(rgb, depth_m, lambda *_: answer_m, fill_reach=16)
    shadow_m = output.depth_m[np.isnan(pair.depth_m)]
    assert near(shadow_m, 3).mean() > 0.9
    assert (shadow_m < 2.9).mean() < 0.02


def test_a_lidar_scan_is_filled_between_its_rows():
    depth_m = np.zeros((64, 64), np.float32)
    depth_m[::8, ::2] = noisy(np.full((8, 32), 5.0))
    assert near(guarded(painted(depth_m, 1), depth_m, fill_reach=4)[0].depth_m, 5).mean() > 0.6


@pytest.fixture(scope="module")
def far_reaching():
    return Upsampler(backend="onnxruntime", fill_reach=16)


def test_discs_cut_from_real_scenes_are_mended(far_reaching, data):
    filled, right, rng = [], [], np.random.default_rng(0)
    for scene in sorted((data / "tof_x4").iterdir()):
        depth, truth_mm = (cv2.imread(str(scene / name), -1) for name in ("depth.png", "truth.png"))
        discs = np.zeros(depth.shape, np.uint8)
        for _ in range(16):
            centre = rng.integers(8, np.array(depth.shape[::-1]) - 8).tolist()
            cv2.circle(discs, centre, int(rng.integers(2, 9)), 1, cv2.FILLED)
        found_m = far_reaching(read_color(scene / "rgb.png"), depth * (discs == 0)).depth_m
        cut = (enlarged(discs, 4) > 0) & (truth_mm > 0)
        filled.append(np.isfinite(found_m[cut]).mean())
        right.append(near(1000 * found_m[cut], truth_mm[cut]).mean() / filled[-1])
    assert np.mean(filled) >= 0.6
    assert np.mean(right) >= 0.95


def test_a_real_handle_stays_open_and_a_real_speck_stays_small(far_reaching, upsample, data):
    folder = data / "cameras" / "azure_kinect"
    images = read_color(folder / "color.jpg"), read_depth(folder / "depth.png")
    prepared = upsample.prepare(*images, Calibration.load(folder / "calibration.json"))
    placed_m, around_speck = prepared.pair.depth_m, np.s_[615:645, 840:870]
    holes = label(np.isnan(placed_m))[0]
    loop = binary_erosion(holes == holes[480, 540], iterations=4)
    for found_m in (each.refine(prepared).depth_m for each in (upsample, far_reaching)):
        assert (found_m[loop] < 0.5).mean() < 0.1
        assert 0 < (found_m[around_speck] > 2).sum() <= (placed_m[around_speck] > 2).sum()
