"""Fusion takes noise away, and adds no lag."""

import cv2
import numpy as np
import pytest
from camera.raycast import lens, rig
from guard.scenes import erased
from motion.films import RIG, film, play, real_frames, room, still
from numpy.testing import assert_array_equal

from dctnet_ros import Calibration, Upsampler
from dctnet_ros.errors import InputError
from dctnet_ros.simulation.moving_scene import Solid, Sway

SAME_VIEW = Calibration.registered(lens(128, 96, 100))
GREY = np.full((96, 128, 3), 128, np.uint8)
WALL_M, OBJECT_M = 2.0, 1.92


def sensed(truths_m, noise, seed=0):
    rng = np.random.default_rng(seed)
    return [(z * rng.normal(1, noise, z.shape)).astype(np.float32) for z in truths_m]


def fused(depths_m):
    upsample = Upsampler()
    return [
        upsample.prepare(GREY, z, SAME_VIEW, (i / 30, i / 30)).pair for i, z in enumerate(depths_m)
    ]


def wall(where=np.s_[:0], depth_m=OBJECT_M):
    truth_m = np.full((96, 128), WALL_M)
    truth_m[where] = depth_m
    return truth_m


def test_noise_falls_while_the_camera_moves():
    shots = film(room(), Sway(), 10)
    last, truth_m = play(shots)[-1], shots[-1][1].truth_m
    after, before = (np.nanmedian(abs(p.depth_m - truth_m)) for p in (last.pair, last.unfused()))
    assert after < 0.5 * before
    assert last.pair.noise_left == pytest.approx(after / before, abs=0.15)


def test_fusion_moves_no_outline_so_every_measurement_is_still_shown():
    upsample = Upsampler()
    for frame in play(film(room(), Sway(), 10))[1:]:
        measured = frame.unfused()
        assert_array_equal(np.isnan(frame.pair.depth_m), np.isnan(measured.depth_m))
        assert np.nanmax(abs(frame.pair.depth_m / measured.depth_m - 1)) < 0.015
        assert erased(upsample.refine(frame).depth_m, measured) == 0


@pytest.mark.parametrize("output_scale", [0.15, 0.22, 0.3])
def test_fusion_loses_no_sample_that_falls_between_the_outputs_pixels(output_scale):
    upsample = Upsampler()
    for frame in play(film(room(), Sway(), 12), output_scale=output_scale)[1:]:
        measured = frame.unfused()
        assert np.nanmax(frame.pair.depth_m / measured.depth_m) < 1.008
        assert erased(upsample.refine(frame).depth_m, measured) == 0


def test_a_precise_sensors_samples_stay_within_the_guards_margin():
    depths_m = sensed([wall()] * 8, 0.005)
    assert np.abs(fused(depths_m)[-1].depth_m / depths_m[-1] - 1).max() < 0.00701


def test_flicker_is_less_than_half_the_sensors():
    frames = play(film(room(), still, 8))[-2:]
    flicker = np.nanmean(abs(frames[0].pair.depth_m - frames[1].pair.depth_m))
    assert flicker < 0.5 * np.nanmean(
        abs(frames[0].unfused().depth_m - frames[1].unfused().depth_m)
    )


@pytest.mark.parametrize("noise", [0.0, 0.003, 0.005])
@pytest.mark.parametrize(
    "where", [np.s_[30:60, 40:70], np.s_[:, 50], np.s_[40, 40], np.s_[:, :45]], ids=str
)
@pytest.mark.parametrize("settled", [1, 8])
def test_an_object_just_before_its_wall_comes_and_goes_at_once(where, noise, settled):
    depths_m = sensed([wall()] * settled + [wall(where)] * 3 + [wall()], noise)
    pairs = fused(depths_m)
    for index, old_m, new_m in (settled, WALL_M, OBJECT_M), (-1, OBJECT_M, WALL_M):
        after, before = (
            (z[where] - new_m) / (old_m - new_m) for z in (pairs[index].depth_m, depths_m[index])
        )
        assert after.max() <= before.max() + 0.01 and after.mean() <= before.mean() + 0.01, index


def test_a_change_within_the_noise_of_one_sample_is_seen_in_its_patch():
    where = np.s_[30:60, 40:70]
    last = fused(sensed([wall()] * 8 + [wall(where)], 0.015))[-1]
    assert last.depth_m[where].mean() == pytest.approx(OBJECT_M, abs=0.1 * (WALL_M - OBJECT_M))


def test_a_moving_object_leaves_no_trail():
    board = Solid((-0.4, 0, 3.85), (0.4, 0.5, 0.01), velocity_m_s=(1.5, 0, 0))
    for frame in play(film([*room(things=0), board], Sway(), 10))[1:]:
        moved = cv2.blur(np.nan_to_num(frame.pair.depth_m / frame.unfused().depth_m - 1), (9, 9))
        assert np.abs(moved).max() < 0.008


def test_history_fills_no_hole_and_keeps_the_sensors_own_marks():
    depths_m = sensed([wall()] * 5, 0.005)
    depths_m[-1][10:30, 10:30], depths_m[-1][50, 50:52] = np.nan, (np.inf, -np.inf)
    last = fused(depths_m)[-1]
    assert last.noise_left < 0.6
    unknown = ~np.isfinite(depths_m[-1])
    assert_array_equal(last.depth_m[unknown], depths_m[-1][unknown])
    assert np.isfinite(last.depth_m[~unknown]).all()


@pytest.mark.parametrize("cause", ["later", "earlier", "calibration", "reset", "off", "no stamps"])
def test_history_ends(cause):
    *before, last = sensed([wall()] * 4, 0.005)
    upsample = Upsampler()
    for index, depth_m in enumerate(before):
        upsample.prepare(GREY, depth_m, SAME_VIEW, (index / 30, index / 30))
    time_s = {"later": 2.0, "earlier": 0.0}.get(cause, 0.1)
    other = Calibration.registered(lens(128, 96, 101))
    upsample.temporal = cause != "off"
    if cause == "reset":
        upsample.reset()
    stamps_s = None if cause == "no stamps" else (time_s, time_s)
    pair = upsample.prepare(
        GREY, last, other if cause == "calibration" else SAME_VIEW, stamps_s
    ).pair
    assert_array_equal(pair.depth_m, last)
    assert pair.noise_left == 1


def test_the_callers_arrays_may_be_reused():
    shots, upsample = film(room(), Sway(), 4, 0.01), Upsampler()
    rgb, depth_m = np.empty_like(shots[0][1].rgb), np.empty_like(shots[0][1].depth_m)
    for time_s, shot in shots:
        rgb[:], depth_m[:] = shot.rgb, shot.depth_m
        last = upsample.prepare(rgb, depth_m, RIG, (time_s, time_s - 0.01))
    assert_array_equal(last.pair.depth_m, play(shots, 0.01)[-1].pair.depth_m)


@pytest.mark.parametrize("stamps_s", [(1.0,), 1.0, (np.nan, 1.0), ("a", "b")])
def test_bad_stamps_are_named(stamps_s):
    with pytest.raises(InputError, match="stamps_s"):
        Upsampler().prepare(GREY, wall(), SAME_VIEW, stamps_s)


def roughness(depth_m):
    """The RMS distance from the best plane."""
    rows, columns = np.nonzero(np.isfinite(depth_m))
    terms, values_m = np.column_stack([rows, columns, np.ones_like(rows)]), depth_m[rows, columns]
    return np.std(values_m - terms @ np.linalg.lstsq(terms, values_m, rcond=None)[0])


def test_a_real_stereo_cameras_swells_are_averaged_and_nothing_is_erased(data):
    upsample, far_wall = Upsampler(), np.s_[10:130, 470:630]
    last = [upsample.prepare(*f) for f in real_frames(data / "sequences/d435_tabletop")[:9]][-1]
    measured = last.unfused()
    assert roughness(last.pair.depth_m[far_wall]) < 0.7 * roughness(measured.depth_m[far_wall])
    assert erased(upsample.refine(last).depth_m, measured) == 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(30))
def test_any_stream_keeps_its_holes_and_moves_no_sample_far(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 2, 8, 33, 70], (2, 2), p=[0.05, 0.05, 0.2, 0.2, 0.5])
    depth, color = (
        lens(*size, 10 ** rng.uniform(0.5, 2.5), rng.normal(size=5) * (seed % 3) / 4)
        for size in sizes
    )
    calibration = rig(depth, color, rng.uniform(-0.5, 0.5, 3) ** 3, rng.normal(size=3) ** 3 / 20)
    shape, upsample = (depth.height, depth.width), Upsampler()
    scale = rng.choice([1, 1, 1, 1e-9, 1e9])
    scene_m = scale * cv2.resize(
        rng.uniform(1, 3, (4, 4)), shape[::-1], None, 0, 0, cv2.INTER_NEAREST
    )
    rgb = cv2.resize(
        rng.integers(0, 255, (4, 4, 3), np.uint8), sizes[1], None, 0, 0, cv2.INTER_NEAREST
    )
    for time_s in np.cumsum(rng.choice([0.2, 0.2, 0.2, 0.03, 0.0, -1.0], 14)):
        specials = rng.choice(np.float32([np.inf, -np.inf, 0, 1e-44, 1e18]), shape)
        is_special = rng.random(shape) < rng.choice([0, 0, 0.02, 0.3, 1])
        depth_m = np.where(is_special, specials, scene_m * rng.normal(1, 0.003, shape))
        frame = upsample.prepare(
            rgb, depth_m, calibration, (time_s, time_s + rng.normal() ** 3 / 50)
        )
        after, before = frame.pair.depth_m, frame.unfused().depth_m
        assert np.isnan(after).mean() == pytest.approx(np.isnan(before).mean(), abs=0.02)
        assert np.mean(np.isclose(after, before, rtol=0.03, equal_nan=True)) > 0.95
        assert all(np.isfinite(float(value)) for value in frame.stream.figures.values())
