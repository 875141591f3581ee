"""The live node's rows of `dctnet bench`."""

import math
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dctnet_ros.live import require_ros
from dctnet_ros.live.demo_bag import RATE_HZ, write_demo_bag
from dctnet_ros.live.replay import replay
from dctnet_ros.settings import Settings
from dctnet_ros.simulation.demo_scene import demo_rig

_BAG_S = 3


def bench_node(
    settings: Settings,
    color_size: tuple[int, int],
    depth_size: tuple[int, int],
    registered: bool,
    seconds: float = 30.0,
) -> dict[str, Any]:
    """The speed figures of `dctnet replay`, on the demo's scene at 30 Hz. Sizes are (w, h)."""
    require_ros()
    rig = demo_rig(color_size, depth_size, registered)
    with TemporaryDirectory(prefix="dctnet-bench-") as folder:
        bag = Path(folder) / "bag"
        write_demo_bag(bag, rig, math.ceil(min(seconds, _BAG_S) * RATE_HZ), with_truth=False)
        outcome = replay(bag, settings, loops=math.ceil(seconds / _BAG_S), scored=False)
    return outcome.measurement.figures()
