import pytest

from dctnet_ros.camera.pairing import EMPTY_DEPTH_STAMP
from dctnet_ros.stream import counters
from dctnet_ros.stream.health import (
    COMPRESSED_IMAGE,
    IMAGE,
    explain_silence,
    explain_unpaired,
)


@pytest.mark.parametrize(
    ("published", "advice"),
    [
        ({}, "Start the driver"),
        ({"/color": [IMAGE]}, "published now: /color"),
        ({"/rgb/compressed": [COMPRESSED_IMAGE]}, "rgb_transport:=compressed"),
        ({"/rgb": [COMPRESSED_IMAGE]}, f"carries {COMPRESSED_IMAGE}"),
        ({"/rgb": [IMAGE]}, "no message arrives"),
    ],
)
def test_silence_is_explained(published, advice):
    assert advice in explain_silence("rgb", "/rgb", IMAGE, published)


def test_stamps_are_blamed_only_when_at_fault():
    assert explain_unpaired({}, 0.01, 0.02) is None
    assert "250 ms (0.250 s) before" in explain_unpaired({}, -0.25, 0.02)
    assert "the depth stamps are empty" in explain_unpaired({EMPTY_DEPTH_STAMP: 3}, None, 0.02)


def test_snapshots_give_the_means_and_losses_between_them():
    totals = counters.Counters()
    totals.count_published({"infer": 900.0})
    totals.count(counters.DROPPED + "stale")
    before = totals.snapshot()
    for ms in (10.0, 20.0):
        totals.count_published({"infer": ms})
    totals.count(counters.DROPPED + "busy", 3)
    assert counters.stage_ms_between(before, totals.snapshot()) == {"infer": 15.0}
    assert counters.drops_between(before, totals.snapshot()) == {"busy": 3}
