"""The camera's motion, against the simulator's own path and a motion-capture system."""

import numpy as np
import pytest
from motion.films import PERSON, RIG, film, play, real_frames, room, still, wrong_share
from scipy.spatial.transform import Rotation, Slerp

from dctnet_ros import Upsampler
from dctnet_ros.camera.noise import estimate_noise
from dctnet_ros.motion.pyramid import thumbnail
from dctnet_ros.motion.tracking import Tracker
from dctnet_ros.motion.trajectory import Trajectory
from dctnet_ros.simulation.moving_scene import Sway

GAP_S = 0.014
CASES = {
    "ordinary": (room(), Sway(), 5, 1),
    "fast": (room(1), Sway(90, 20), 5, 1),
    "driving": (room(5), lambda time_s: time_s * np.array([0, 0.2, 0, 0.6, 0, 1]), 5, 1),
    "blank": (room(3, texture=0), Sway(), 5, 1),
    "dark": (room(), Sway(), 5, 0),
    "a person crosses": ([*room(), PERSON], Sway(), 5, 1),
    "a person crosses a still view": ([*room(3), PERSON], still, 5, 1),
    "dropped frames": (room(), Sway(60, 20), [0, 1, 5, 6, 12], 1),
}


def track(tracker, rgb, depth_m, stamps_s):
    return tracker(thumbnail(rgb), depth_m, estimate_noise(depth_m), stamps_s)


def moved(points, pose):
    return Rotation.from_rotvec(pose[:3]).apply(points) + pose[3:]


@pytest.mark.parametrize("case", CASES)
def test_the_motion_between_the_stamps_is_found(case):
    solids, path, frames, light = CASES[case]
    tracker, points = Tracker(RIG), np.array([[-1, 0.5, 2.5], [0, 0, 3], [1.5, -1, 4]])
    for index, (time_s, shot) in enumerate(film(solids, path, frames, GAP_S, light)):
        motion = track(tracker, shot.rgb, shot.depth_m, (time_s, time_s - GAP_S))
        assert (motion is None) == (index == 0)
        if motion:
            world, later = moved(points + RIG.t, path(time_s - GAP_S)), path(time_s)
            true = Rotation.from_rotvec(later[:3]).inv().apply(world - later[3:])
            found = moved(points, motion.gap(0.0)) + RIG.t
            off_px = RIG.color.project(found) - RIG.color.project(true)
            assert np.abs(off_px).max() < 0.6, index


@pytest.mark.parametrize(("deg_s", "gap_s"), [(25, GAP_S), (90, GAP_S), (90, -GAP_S)])
@pytest.mark.parametrize("temporal", [True, False])
def test_depth_is_registered_at_the_colours_instant(deg_s, gap_s, temporal):
    together, apart = (film(room(), Sway(deg_s, 20), 3, age_s) for age_s in (0, gap_s))
    shot = apart[-1][1]
    best = wrong_share(play(together, temporal=temporal)[-1], shot)
    assert wrong_share(play(apart, gap_s, temporal=temporal)[-1], shot) < 1.1 * best
    assert wrong_share(Upsampler().prepare(shot.rgb, shot.depth_m, RIG), shot) > 1.25 * best


def test_a_frame_that_cannot_be_followed_is_taken_as_it_is():
    shots = film(room(), Sway(), 3, GAP_S)
    upside_down = shots[2][1]._replace(rgb=shots[2][1].rgb[::-1], depth_m=shots[2][1].depth_m[::-1])
    last = play([*shots[:2], (shots[2][0], upside_down)], GAP_S)[-1]
    alone = Upsampler().prepare(upside_down.rgb, upside_down.depth_m, RIG)
    np.testing.assert_array_equal(last.pair.depth_m, alone.pair.depth_m)
    assert last.stream.figures["motion_followed_pct"] == "50"


def test_depth_carries_on_when_the_light_goes_out():
    shots = film(room(), Sway(), 5)
    shots[2:4] = [(t, shot._replace(rgb=np.full_like(shot.rgb, 128))) for t, shot in shots[2:4]]
    assert play(shots)[-1].stream.figures["motion_followed_pct"] == "100"


def test_a_steady_acceleration_is_followed_past_the_last_frame():
    path, push = Trajectory(), np.arange(6.0)
    for start_s in (0.0, 0.1, 0.2):
        path.add(start_s, start_s + 0.1, push * ((start_s + 0.1) ** 2 - start_s**2))
    assert path.between(0.3, 0.12) == pytest.approx(push * (0.12**2 - 0.3**2))


def test_a_quickly_turning_kinect_is_followed(data):
    folder = data / "sequences/kinect_fast"
    frames, poses = real_frames(folder), np.loadtxt(folder / "groundtruth.txt")
    tracker, turn = Tracker(frames[0][2]), Rotation.identity()
    for motion in [track(tracker, rgb, z, stamps_s) for rgb, z, _, stamps_s in frames][3:-2]:
        turn *= Rotation.from_rotvec(motion.step[:3])
    captured = Slerp(poses[:, 0], Rotation.from_quat(poses[:, 4:]))
    true = captured(frames[2][3][1]).inv() * captured(frames[-3][3][1])
    assert (turn.inv() * true).magnitude() < 0.2 * true.magnitude()
