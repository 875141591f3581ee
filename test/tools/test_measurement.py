import pytest

from dctnet_ros.stream.counters import Counters
from dctnet_ros.tools.replay.measurement import Measurement, Usage


@pytest.mark.parametrize(
    ("sent", "counted", "lost"),
    [
        ({}, {}, {}),
        ({"frames_out": 7}, {"published": 7, "dropped/busy": 3}, {"busy": 3}),
        ({"frames_out": 8}, {}, {"not_delivered": 2}),
        ({"frames_out": 9}, {"published": 9}, {"unfinished": 1}),
        (
            {"frames_out": 6},
            {"received/depth": 9, "received/rgb": 7, "pairs": 6, "published": 6},
            {"not_received": 4},
        ),
        (
            {"frames_out": 4, "colors_in": 5, "pairs_in": 5},
            {"received/rgb": 4, "pairs": 4, "published": 4, "dropped/unpaired": 2},
            {"unpaired": 5, "not_received": 1},
        ),
        pytest.param(
            {"frames_out": 5},
            {"pairs": 7, "depth_only": 2, "published": 7, "dropped/unpaired": 3},
            {"not_received": 5},
            id="all colour came, but some too late",
        ),
        pytest.param(
            {"frames_out": 7, "colors_in": 7, "pairs_in": 7},
            {"received/rgb": 7, "pairs": 9, "depth_only": 2, "published": 9},
            {"unpaired": 3},
            id="the bag has a gap in its colour",
        ),
    ],
)
def test_each_lost_frame_gets_its_cause(sent, counted, lost):
    """Ten frames go in, after a warm-up that raised every counter."""
    before = dict.fromkeys(Counters().snapshot(), 3)
    growth = dict.fromkeys(("received/rgb", "received/depth", "pairs", "published"), 10) | counted
    counts = dict.fromkeys(("frames_in", "frames_out", "colors_in", "pairs_in"), 10) | sent
    measurement = Measurement(**counts)
    measurement.account_for_losses(before, {key: 3 + growth.get(key, 0) for key in before})
    assert measurement.lost == lost


def test_load_leaves_out_the_start_and_memory_is_the_peak():
    usage = [Usage(100, 5, 200), Usage(101, 6, 300), Usage(102, 8, 250)]
    figures = Measurement(frames_in=60, frames_out=60, usage=usage).figures()
    assert (figures["cpu_pct"], figures["cpu_ms_per_frame"], figures["memory_mb"]) == (150, 50, 300)
