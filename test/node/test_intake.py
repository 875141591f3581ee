"""What the node makes of each timing of its two streams, on a fake clock."""

from copy import copy

import numpy as np
import pytest
from node.scene import COLOR, REGISTERED
from std_msgs.msg import Header

from dctnet_ros.node.intake import Intake
from dctnet_ros.settings import Settings
from dctnet_ros.stream.counters import Counters

IMAGES = {"rgb": COLOR.color(), "depth": REGISTERED.depth()}
EPOCH_S = 1000


def stream(role, hz, until_s, start_s=0.0, late_s=0.0, offset_s=0.0):
    """(arrival, role, stamp)"""
    return [(s + late_s, role, s + offset_s) for s in np.arange(start_s, until_s - 1e-6, 1 / hz)]


class Run:
    def __init__(self, *streams, paused_s=(0, 0)):
        self.now_s, self.outputs, self.problems, self.counters = 0.0, [], {}, Counters()
        intake = Intake(Settings(), self.counters, self.note, lambda: self.now_s)
        intake.add_info("rgb", COLOR.info())
        intake.add_info("depth", REGISTERED.info())
        events = [event for each in streams for event in each]
        ticks = [(tick / 100, "", tick) for tick in range(round(100 * max(events)[0]) + 30)]
        awake = [tick for tick in ticks if not paused_s[0] < tick[0] < paused_s[1]]
        for self.now_s, role, value in sorted(events + awake):
            if role:
                image = copy(IMAGES[role])
                image.header = Header(frame_id=COLOR.frame)
                stamp = image.header.stamp
                stamp.sec, stamp.nanosec = divmod(round((EPOCH_S + value) * 1e9), 10**9)
                intake.add_image(role, image)
            else:
                intake.poll()
                if value % 50 == 0:
                    self.problems[self.now_s] = " | ".join(intake.problems())
        self.at_s, self.stamps_s, self.has_color = np.array(self.outputs).T
        assert (np.diff(self.stamps_s) > 0).all()

    def note(self, pair):
        self.outputs.append((self.now_s, pair.stamps_s[0] - EPOCH_S, pair.has_color))


@pytest.mark.parametrize("color_hz", [5, 15, 30])
@pytest.mark.parametrize("late_s", [0.0, 0.06])
def test_depth_goes_on_alone_while_colour_stops_and_pairs_again_when_it_returns(color_hz, late_s):
    colors = stream("rgb", color_hz, 2, late_s=late_s) + stream("rgb", color_hz, 8, 4, late_s)
    run = Run(colors, stream("depth", 30, 7.8, offset_s=0.002))
    assert np.diff(run.at_s).max() < 0.3
    alone_s = run.stamps_s[run.has_color == 0]
    assert 1.9 < alone_s.min() < 2.3 and 3.9 < alone_s.max() < 4.05 + 1 / color_hz
    assert np.median(np.diff(alone_s)) < 0.034
    np.testing.assert_allclose((alone_s - 0.002 + 1e-4) % (1 / 30), 1e-4, atol=1e-6)
    assert [run.problems[at_s] for at_s in (1.5, 7.0)] == ["", ""]
    assert run.problems[2.5] == run.problems[3.5] and "colour is missing" in run.problems[2.5]


def test_colour_that_never_came_is_waited_for_only_at_the_start():
    run = Run(stream("depth", 30, 4))
    assert 2 < run.at_s[0] < 2.3 and not run.has_color.any()


@pytest.mark.parametrize("late", ["rgb", "depth"])
@pytest.mark.parametrize("late_s", [0.5, 0.7, 1.5])
def test_a_stream_that_arrives_late_is_paired_and_the_clocks_are_not_blamed(late, late_s):
    run = Run(*(stream(role, 30, 6, late_s=late_s * (role == late)) for role in IMAGES))
    assert run.has_color.all() and len(run.outputs) == 180
    assert f"arrives late: {late_s * 1000:.0f} ms" in run.problems[5.0]
    assert not any("clock" in text for text in run.problems.values())


def test_colour_that_is_late_in_a_bag_played_slowly_comes_to_be_paired():
    streams = stream("rgb", 30, 2, late_s=0.1), stream("depth", 30, 2)
    run = Run(*([(5 * at_s, *rest) for at_s, *rest in each] for each in streams))
    assert run.has_color[6:].all()


@pytest.mark.parametrize(("hz", "least_paired"), [(30, 1), (15, 1), (6, 0.4)])
def test_free_running_cameras_leave_no_gap(hz, least_paired):
    run = Run(stream("rgb", hz, 20), stream("depth", hz + 0.1, 19.9))
    assert np.diff(run.stamps_s).max() < 2.1 / hz
    assert run.has_color.mean() >= least_paired


def test_fast_depth_with_slow_colour_gives_each_colour_stamp_once():
    run = Run(stream("rgb", 5, 4), stream("depth", 30, 3.82, offset_s=0.016))
    np.testing.assert_allclose(run.stamps_s, np.arange(20) / 5, atol=1e-6)
    assert not any(run.problems.values())


def test_a_clock_offset_is_measured_while_depth_goes_on():
    run = Run(stream("rgb", 30, 3), stream("depth", 30, 3, offset_s=-40))
    assert "(40.000 s) before colour" in run.problems[2.0]
    assert len(run.outputs) > 80 and not run.has_color.any()


@pytest.mark.parametrize("queued_from_s", [2.0, 6.8])
def test_frames_that_queued_up_in_a_pause_are_dropped(queued_from_s):
    streams = [stream(role, 30, 2) + stream(role, 30, 9, 8.03) for role in IMAGES]
    queued = [(8.0, role, queued_from_s + frame / 30) for role in IMAGES for frame in range(5)]
    run = Run(*streams, queued, paused_s=(2, 8))
    assert (run.at_s - run.stamps_s).max() < 0.1
    assert len(run.outputs) == 60 + 30
    assert run.counters.snapshot()["dropped/stale"] == 5


def test_a_clock_that_goes_back_after_a_pause_does_not_make_frames_stale():
    before = [(1.0, "rgb", 3601.0), (1.0, "depth", 3700.0)]  # These are not published.
    after = [stream(role, 30, 10.5, 10) for role in IMAGES]
    run = Run(before, *after, paused_s=(1, 8))
    assert len(run.outputs) == 15


def test_queued_frames_are_dropped_too_if_dds_sends_them_again_late():
    streams = [stream(role, 30, 2) + stream(role, 30, 12, 11.03) for role in IMAGES]
    queued = [(11.0, role, 2 + frame / 30) for role in IMAGES for frame in range(5)]
    run = Run(*streams, queued, paused_s=(2, 8))
    assert (run.at_s - run.stamps_s).max() < 0.1
    assert run.counters.snapshot()["dropped/stale"] == 5
