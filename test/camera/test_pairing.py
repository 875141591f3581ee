from types import SimpleNamespace

import numpy as np
import pytest

from dctnet_ros.camera.pairing import EMPTY_COLOR_STAMP, EMPTY_DEPTH_STAMP, NO_PARTNER, Pairer

MS = 1_000_000
START = 10**12


def stream(kind, hz, seconds=2, offset_ms=0, latency_ms=0, lap=0):
    """(arrival, kind, stamp, lap), with laps 3 s apart."""
    taken = [round(frame * 1e9 / hz) for frame in range(int(hz * seconds))]
    return [
        (t + (latency_ms + 3000 * lap) * MS, kind, START + t + offset_ms * MS, lap) for t in taken
    ]


def play(pairer, *streams):
    pairs = []
    for arrival, kind, stamp, lap in sorted(event for events in streams for event in events):
        pairs += pairer.poll(arrival)
        add = pairer.add_color if kind == "color" else pairer.add_depth
        pairs += add(stamp, (stamp, lap), arrival)
    return pairs + pairer.flush()


@pytest.mark.parametrize("depth_hz", [5, 15, 30])
@pytest.mark.parametrize("offset_ms", [0, 1, -1, 12])
@pytest.mark.parametrize(
    ("color_late_ms", "depth_late_ms"), [(0, 0), (150, 0), (0, 250), (700, 0), (0, 1500)]
)
def test_each_depth_pairs_with_the_nearest_colour(
    depth_hz, offset_ms, color_late_ms, depth_late_ms
):
    colors = stream("color", 30, 3.2, latency_ms=color_late_ms)
    depths = stream("depth", depth_hz, 3, offset_ms, depth_late_ms)
    pairer = Pairer(0.02)
    pairs = play(pairer, colors, depths)
    assert [depth for _, (depth, _) in pairs] == [event[2] for event in depths]
    for (color, _), (depth, _) in pairs:
        assert abs(color - depth) == min(abs(event[2] - depth) for event in colors)
    assert pairer.lag_s == pytest.approx((depth_late_ms - color_late_ms - offset_ms) / 1000)


@pytest.mark.parametrize(("color_hz", "depth_hz"), [(5, 30), (30, 45), (15, 90)])
@pytest.mark.parametrize("offset_ms", [0, 7, -3])
@pytest.mark.parametrize(("color_late_ms", "depth_late_ms"), [(0, 0), (60, 0), (0, 60)])
def test_slower_colour_takes_its_nearest_depth_once(
    color_hz, depth_hz, offset_ms, color_late_ms, depth_late_ms
):
    colors = stream("color", color_hz, latency_ms=color_late_ms)
    depths = stream("depth", depth_hz, 2.2, offset_ms, depth_late_ms)
    pairs = play(Pairer(0.04), colors, depths)
    assert [color for (color, _), _ in pairs] == [event[2] for event in colors]
    for (color, _), (depth, _) in pairs:
        assert abs(color - depth) == min(abs(event[2] - color) for event in depths)


@pytest.mark.parametrize("seed", range(20))
def test_with_jitter_and_loss_stamps_rise_and_every_depth_is_paired_or_counted(seed):
    rng = np.random.default_rng(seed)
    colors, depths = (
        [
            (arrival + int(rng.integers(10 * MS)), kind, stamp + int(rng.integers(MS)), lap)
            for arrival, kind, stamp, lap in stream(kind, hz, latency_ms=int(rng.integers(80)))
            if rng.random() > 0.3
        ]
        for kind, hz in (("color", 30), ("depth", 25))
    )
    pairer = Pairer(0.02)
    pairs = np.array(play(pairer, colors, depths))[..., 0]
    gaps = np.abs(np.subtract.outer([c[2] for c in colors], [d[2] for d in depths]))
    is_mutual = (gaps == gaps.min(0)) & (gaps == gaps.min(1)[:, None]) & (gaps <= 20 * MS)
    mutual = {(colors[c][2], depths[d][2]) for c, d in np.argwhere(is_mutual)}
    assert mutual <= set(map(tuple, pairs))
    assert (np.diff(pairs, axis=0) > 0).all() and np.abs(np.diff(pairs)).max() <= 20 * MS
    assert pairer.drops[NO_PARTNER] == len(depths) - len(pairs)


def test_a_known_clock_offset_chooses_the_colour_of_the_same_instant():
    pairer = Pairer(0.02)
    pairer.clock_offset_s = 0.1
    pairs = play(pairer, stream("color", 30), stream("depth", 30, offset_ms=100))
    assert [depth - color for (color, _), (depth, _) in pairs] == [100 * MS] * 60


def paced():
    pairer = Pairer(0.02, max_wait_s=0.05)
    for frame in range(3):
        pairer.add_color(START + frame * 33 * MS, frame, frame * 33 * MS)
    return pairer


def test_a_pair_goes_out_at_once_when_no_closer_colour_can_come():
    assert paced().add_depth(START + 76 * MS, "depth", 80 * MS) == [(2, "depth")]
    first = Pairer(0.02)
    first.add_color(START, "color", 0)
    assert first.add_depth(START + MS, "depth", 0) == [("color", "depth")]


def test_the_wait_for_closer_colour_is_bounded():
    pairer = paced()
    assert pairer.add_depth(START + 85 * MS, "depth", 90 * MS) == []
    assert pairer.deadline_ns == 140 * MS
    assert pairer.poll(139 * MS) == []
    assert pairer.poll(140 * MS) == [(2, "depth")]
    assert pairer.deadline_ns is None


@pytest.mark.parametrize(("color_s", "depth_s"), [(0.2, 0.2), (2, 1), (1, 2)])
@pytest.mark.parametrize(("color_late_ms", "depth_late_ms"), [(1, 0), (0, 1), (80, 0), (0, 80)])
def test_a_loop_resumes_with_its_first_pair(color_s, depth_s, color_late_ms, depth_late_ms):
    pairer = Pairer(0.02)
    pairs = play(
        pairer,
        *(stream("color", 30, color_s, 0, color_late_ms, lap) for lap in range(3)),
        *(stream("depth", 30, depth_s, 1, depth_late_ms, lap) for lap in range(3)),
    )
    assert len(pairs) == 3 * int(30 * min(color_s, depth_s))
    assert all(color[1] == depth[1] for color, depth in pairs)
    assert pairer.restarts == 2


@pytest.mark.parametrize("jump_ms", [-100_000, -200, 100_000])
@pytest.mark.parametrize(("color_late_ms", "depth_late_ms"), [(0, 0), (80, 0), (0, 80)])
def test_frames_never_pair_across_a_clock_jump(jump_ms, color_late_ms, depth_late_ms):
    streams = [
        stream(kind, 30, 3, lap * (3000 + jump_ms), late_ms, lap)
        for kind, late_ms in (("color", color_late_ms), ("depth", depth_late_ms))
        for lap in range(2)
    ]
    pairs = play(Pairer(0.02), *streams)
    assert all(color == depth for color, depth in pairs)
    assert sum(depth[1] for _, depth in pairs) == 90


@pytest.mark.parametrize(("hz", "offset_ms"), [(30, 2500), (30, -7000), (5, 60)])
def test_a_constant_offset_is_measured(hz, offset_ms):
    pairer = Pairer(0.02)
    assert play(pairer, stream("color", hz), stream("depth", hz, 2, offset_ms, 3)) == []
    assert pairer.offset_s == pytest.approx(offset_ms / 1000)
    assert pairer.drops[NO_PARTNER] == 2 * hz


def test_a_stream_that_stopped_is_not_taken_for_an_offset():
    pairer = Pairer(0.02)
    play(pairer, stream("color", 30, 1), stream("depth", 30, 10))
    assert pairer.offset_s is None


def test_empty_stamps_are_named():
    pairer = Pairer(0.02)
    assert pairer.add_color(0, "color", 0) == pairer.add_depth(0, "depth", 0) == []
    assert pairer.drops == {EMPTY_COLOR_STAMP: 1, EMPTY_DEPTH_STAMP: 1}


@pytest.mark.parametrize(("megabytes", "held"), [(1, 61), (32, 12)])
def test_a_lone_stream_is_held_for_two_seconds_unless_it_is_too_large(megabytes, held):
    pairer, image = Pairer(0.02), SimpleNamespace(data=bytes(megabytes << 20))
    for frame in range(100):
        pairer.add_depth(START + frame * 33 * MS, image, 0)
    assert pairer.drops[NO_PARTNER] == 100 - held


@pytest.mark.parametrize("seed", range(30))
def test_a_looping_bag_loses_nothing_at_any_speed_and_in_any_order_of_arrival(seed):
    rng, pairer = np.random.default_rng(seed), Pairer(0.04)
    pairer.lets_depth_go_alone = True
    slowness, offset_ms = rng.choice([1, 4]), rng.choice([-12, 0, 1, 12])
    streams = [
        [
            (slowness * (arrival + int(rng.integers(25 * MS))), *rest)
            for arrival, *rest in stream(kind, 30, 0.3, offset_ms * (kind == "depth"), 0, lap)
        ]
        for kind in ("color", "depth")
        for lap in range(3)
    ]
    pairs = play(pairer, *streams)
    assert [color and depth[0] - color[0] for color, depth in pairs] == [offset_ms * MS] * 27
