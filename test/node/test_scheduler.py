"""The scheduler's policy, on a fake clock."""

import heapq
import itertools
from collections import Counter

import numpy as np
import pytest

from dctnet_ros.node.scheduler import Scheduler, Stage

PERIOD_S = 1 / 30


class Simulation:
    """Submits frames at 30 Hz. `cost_s(stage, frame)` says how long work takes; None fails it."""

    def __init__(self, cost_s, overlaps, frames=300):
        self.now_s, self.drops, self.latency_s, self.overlapped = 0.0, Counter(), {}, False
        self.scheduler = Scheduler(lambda: overlaps, lambda c: self.drops.update([c]), self.clock)
        order, busy = itertools.count(), set()
        events = [(frame * PERIOD_S, next(order), None, frame, 0) for frame in range(frames)]
        while events:
            self.now_s, _, stage, frame, job = heapq.heappop(events)
            if stage is None:
                self.scheduler.submit(frame)
            else:
                busy.remove(stage)
                self.scheduler.finish(stage, job, None if cost_s(stage, frame) is None else frame)
                if stage is Stage.PUBLISH:
                    self.latency_s[frame] = self.now_s - frame * PERIOD_S
            for stage in reversed(Stage):
                if stage not in busy and (job := self.scheduler.start(stage)):
                    busy.add(stage)
                    done_s = self.now_s + (cost_s(stage, job.value) or 0)
                    heapq.heappush(events, (done_s, next(order), stage, job.value, job))
            self.overlapped |= {Stage.PREPARE, Stage.REFINE} <= busy

    def clock(self):
        return self.now_s


def steady(*costs_ms):
    return lambda stage, _: costs_ms[stage] / 1000


@pytest.mark.parametrize("overlaps", [False, True])
def test_work_that_fits_the_period_never_waits(overlaps):
    run = Simulation(steady(8, 24, 5), overlaps)
    assert list(run.latency_s.values()) == pytest.approx([0.037] * 300)


def test_registration_overlaps_the_network_only_where_it_can():
    on_gpu, on_two_cores = (Simulation(steady(25, 30, 5), overlaps) for overlaps in (True, False))
    assert list(on_gpu.latency_s.values()) == pytest.approx([0.06] * 300)
    assert not on_two_cores.overlapped
    assert len(on_two_cores.latency_s) == pytest.approx(300 * PERIOD_S / 0.055, abs=2)


def test_a_hiccup_costs_no_frame_and_is_soon_forgotten():
    run = Simulation(
        lambda stage, frame: (0.006, 0.05 if frame == 9 else 0.018, 0.002)[stage], False
    )
    assert not run.drops
    assert [frame for frame, late_s in run.latency_s.items() if late_s > 0.027] == [9, 10, 11, 12]


@pytest.mark.parametrize("overlaps", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_overload_and_failures_build_no_backlog_and_lose_no_frame_uncounted(overlaps, seed):
    rng = np.random.default_rng(seed)
    costs_s, fails = rng.uniform(0, 0.12, (3, 300)), rng.random((2, 300)) < 0.1
    failed = set()

    def cost_s(stage, frame):
        if stage is not Stage.PUBLISH and fails[stage, frame]:
            return failed.add(frame)
        return costs_s[stage, frame]

    run = Simulation(cost_s, overlaps)
    assert list(run.latency_s) == sorted(run.latency_s)
    assert len(run.latency_s) + len(failed) + run.drops["busy"] == 300
    assert max(run.latency_s.values()) < PERIOD_S + 5 * 0.12


@pytest.mark.parametrize("overlaps", [False, True])
@pytest.mark.parametrize("stalled", [(Stage.PREPARE, 30), (Stage.REFINE, 30), (Stage.REFINE, 0)])
def test_nothing_that_a_stall_has_aged_goes_out(overlaps, stalled):
    run = Simulation(lambda *work: 5 if work == stalled else 0.01, overlaps)
    assert max(run.latency_s.values()) < 0.1
    assert run.drops["stale"] >= 1 and 299 in run.latency_s


def test_a_model_that_is_always_slow_is_not_taken_for_a_stall():
    run = Simulation(steady(10, 4000, 5), False, frames=900)
    assert run.drops["stale"] <= 1 and len(run.latency_s) >= 7
