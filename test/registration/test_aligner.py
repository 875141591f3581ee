"""Alignment on a running stream."""

import cv2
import numpy as np
import pytest
from camera import raycast
from motion.films import PERSON, RIG, film, play, real_frames, room, still, turned, wrong_share

from dctnet_ros import Upsampler
from dctnet_ros.motion import fusion, hindsight, history, matching, probes, pyramid
from dctnet_ros.registration import color_edges, edge_fit, footprints, outlines
from dctnet_ros.registration.alignment import measure_alignment
from dctnet_ros.registration.follower import rehearse
from dctnet_ros.simulation.moving_scene import Solid, Sway

QUARTER_SAMPLE_DEG = np.degrees(0.25 / RIG.depth.focal_px)
EVERY_THIRD = range(0, 60, 3)


@pytest.fixture(scope="module")
def shots():
    return film(room(), Sway(), EVERY_THIRD)


def rotation_deg(prepared):
    return [float(prepared.stream.figures[f"rotation_{axis}_deg"]) for axis in "xyz"]


@pytest.mark.parametrize(
    "error_deg", [(0, 0.75, 0), (0, 0, 0.75), (0.45, -0.45, 0.4), (-2, 1.5, 0)]
)
def test_a_rotation_is_corrected(shots, error_deg):
    frames = play(shots, calibration=turned(RIG, error_deg))
    assert rotation_deg(frames[-1]) == pytest.approx(error_deg, abs=QUARTER_SAMPLE_DEG)
    assert frames[-1].stream.figures["alignment_confirmed"] == "1"
    right = play(shots[-2:], auto_align=False)[-1]
    assert wrong_share(frames[-1], shots[-1][1]) < 1.15 * wrong_share(right, shots[-1][1])


def test_it_is_repeatable_and_outlasts_a_jump_in_time_but_not_a_reset(shots):
    upsample, wrong = Upsampler(), turned(RIG, (0, 0.75, 0))
    first = play(shots[:10], calibration=wrong, upsample=upsample)[-1]
    assert rotation_deg(play(shots[:1], calibration=wrong, upsample=upsample)[0])[1] > 0.6
    upsample.reset()
    again = play(shots[:10], calibration=wrong, upsample=upsample)
    assert rotation_deg(again[0]) == [0, 0, 0]
    np.testing.assert_array_equal(again[-1].pair.depth_m, first.pair.depth_m)
    upsample.auto_align = False
    assert rotation_deg(play(shots[10:11], calibration=wrong, upsample=upsample)[0]) == [0, 0, 0]


@pytest.mark.parametrize("late_s", [0.02, 0.1, -0.06])
def test_a_clock_offset_is_found(shots, late_s):
    last = play(shots, gap_s=-late_s)[-1]
    assert last.stream.clock_offset_s == pytest.approx(late_s, abs=0.004)
    assert rotation_deg(last) == pytest.approx([0, 0, 0], abs=0.1)


@pytest.mark.parametrize("error_deg", [(6, 0, 0), (0, -6, 0), (0, 0, 6)])
def test_an_error_too_large_to_correct_is_named(shots, error_deg):
    last = play(shots[:14], calibration=turned(RIG, error_deg))[-1]
    assert rotation_deg(last) == [0, 0, 0]
    (problem,) = last.stream.problems
    assert float(problem.split("about ")[1].split()[0]) == pytest.approx(6, abs=0.4)


def recoloured(shots, paint):
    return [(time_s, shot._replace(rgb=paint(shot.rgb))) for time_s, shot in shots]


def stripes(period_px):
    line = np.where((np.arange(256) + 3) % period_px < period_px / 2, 50, 200).astype(np.uint8)
    return lambda rgb: np.broadcast_to(line[:, None], rgb.shape)


def test_a_right_calibration_is_left_alone(shots):
    rng = np.random.default_rng(0)
    at_rest = [(time_s, shots[0][1]) for time_s, _ in shots]
    cases = {
        "moving": shots,
        "still": at_rest,
        "dark": recoloured(shots, lambda rgb: rng.integers(0, 6, rgb.shape, np.uint8)),
        "another scene's colour": recoloured(at_rest, lambda rgb: rgb[::-1, ::-1]),
        "a person crosses": film([*room(5), PERSON], still, range(0, 24, 2)),
        "bare": film(room(texture=0, things=0), Sway(), range(0, 36, 3)),
        **{f"stripes of {px}": recoloured(at_rest, stripes(px)) for px in (8, 20, 50)},
    }
    for name, case in cases.items():
        for frame in play(case):
            assert rotation_deg(frame) == [0, 0, 0], name
            assert (frame.stream.clock_offset_s, frame.stream.problems) == (0, []), name


def test_people_who_mislead_the_tracker_bring_no_correction():
    color = raycast.lens(640, 480, 525)
    vga = raycast.rig(color.scaled(160, 120), color, t=(-0.032, 0, 0))
    slow = Solid((-0.3, 0.2, 1.3), (0.15, 0.9, 0.1), (120, 120, 120), 0.3, (0.15, 0, 0))
    shots = film([*room(2), PERSON, slow], Sway(), 16, sensor=None, calibration=vga)
    for frame in play(shots, calibration=vga):
        assert (rotation_deg(frame), frame.stream.clock_offset_s) == ([0, 0, 0], 0)


def test_nothing_is_compiled_once_a_stream_has_begun(shots):
    modules = fusion, hindsight, history, matching, probes, pyramid
    modules += color_edges, edge_fit, footprints, outlines
    members = (each for module in modules for each in vars(module).values())
    loops, upsample = (
        [each.dispatcher for each in members if hasattr(each, "dispatcher")],
        Upsampler(),
    )
    rehearse()
    before = [len(loop.signatures) for loop in loops]
    for frame in play(shots[:10], 0.01, turned(RIG, (2, 0, 0)))[-2:]:
        upsample.refine(frame)
    assert any(before)
    assert [len(loop.signatures) for loop in loops] == before


@pytest.mark.parametrize(
    ("folder", "unit_m"),
    [("sequences/d435_tabletop", 0.001), ("sequences/kinect_fast", 0.001), ("video", 0.0002)],
)
def test_shifts_put_into_real_recordings_are_recovered(data, folder, unit_m):
    frames = real_frames(data / folder, unit_m)
    own_px = measure_alignment(frames).offset_px
    move = np.float32([[1, 0, 3], [0, 1, 2]])
    shifted = [
        (rgb, cv2.warpAffine(z, move, z.shape[::-1], None, cv2.INTER_NEAREST), *rest)
        for rgb, z, *rest in frames
    ]
    assert measure_alignment(shifted).offset_px == pytest.approx(own_px - move[:, 2], abs=1)


def test_a_shift_put_into_a_real_stream_is_recovered_within_its_first_second(data):
    frames, ends_px = real_frames(data / "sequences/d435_tabletop"), []
    for right, down in (0, 0), (-2, 3):
        upsample = Upsampler(temporal=False)
        for rgb, depth_m, rig, stamps_s in frames:
            last = upsample.prepare(rgb, np.roll(depth_m, (down, right), (0, 1)), rig, stamps_s)
        tilt, pan, _ = rig.color.focal_px * np.radians(rotation_deg(last))
        ends_px.append((pan + right, down - tilt))
    assert ends_px[1] == pytest.approx(ends_px[0], abs=1)
