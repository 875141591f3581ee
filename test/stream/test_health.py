import numpy as np
import pytest

from dctnet_ros.camera.pairing import EMPTY_DEPTH_STAMP
from dctnet_ros.errors import InputError
from dctnet_ros.stream import counters
from dctnet_ros.stream.health import (
    COMPRESSED_IMAGE,
    IMAGE,
    check_units,
    explain_silence,
    explain_unpaired,
)


@pytest.mark.parametrize(("near_m", "far_m"), [(0.05, 0.1), (0.3, 8), (60, 100), (2, 5000)])
def test_real_scenes_have_plausible_units_and_a_thousandfold_has_not(near_m, far_m):
    depth_m = np.geomspace(near_m, far_m, 64 * 48, dtype=np.float32).reshape(48, 64)
    depth_m[::2], depth_m[1] = np.nan, np.inf
    check_units(depth_m)
    with pytest.raises(InputError, match="implausible"):
        check_units(depth_m * (1000 if near_m > 0.15 else 0.001))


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
