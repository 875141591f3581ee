"""Loops a bag to the real node for a long time, and checks that memory and p99 stay flat.

python benchmarks/soak.py [--bag BAG] [--minutes 30] [--json out/soak.json]
"""

import math
import sys
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import numpy as np
import typer

from dctnet_ros.recordings.bags import Bag
from dctnet_ros.settings import Settings
from dctnet_ros.simulation.demo_scene import demo_rig
from dctnet_ros.tools.bench.timing import describe_machine
from dctnet_ros.tools.replay.demo import COLOR_SIZE, DEPTH_SIZE
from dctnet_ros.tools.replay.demo_bag import RATE_HZ, write_demo_bag
from dctnet_ros.tools.replay.measurement import Measurement, percentiles
from dctnet_ros.tools.replay.run import replay
from dctnet_ros.tools.report import Table, write_json

WINDOWS = 10
DEMO_BAG_S = 6
MOST_MEMORY_GROWTH = 1.02
MOST_P99_GROWTH = 1.2


def soak(
    bag: Annotated[Path | None, typer.Option(help="By default, the demo's scene.")] = None,
    params: Annotated[Path | None, typer.Option(help="A ROS parameter file.")] = None,
    minutes: Annotated[float, typer.Option(min=0.1)] = 30.0,
    json: Path = Path("out/soak.json"),
) -> None:
    with TemporaryDirectory() as scratch:
        played = bag or Path(scratch, "bag")
        if not bag:
            write_demo_bag(played, demo_rig(COLOR_SIZE, DEPTH_SIZE), DEMO_BAG_S * RATE_HZ, False)
        with Bag(played) as opened:
            loops = math.ceil(60e9 * minutes / opened.duration_ns)
        measurement = replay(played, Settings.load(params), loops=loops, scored=False).measurement
    windows = by_window(measurement)
    memory, p99 = (growth([each[key] for each in windows]) for key in ("memory_mb", "p99"))
    is_flat = bool(memory and p99 and memory <= MOST_MEMORY_GROWTH and p99 <= MOST_P99_GROWTH)
    trend = {"flat": is_flat, "memory_growth": memory, "p99_growth": p99, "loops": loops}
    details = {"windows": windows, "machine": describe_machine()}
    write_json(json, trend | measurement.figures() | details)
    print(Table(list(windows[0]), [list(each.values()) for each in windows]))
    print(trend)
    sys.exit(not is_flat)


def by_window(measurement: Measurement) -> list[dict[str, Any]]:
    """Latencies are in milliseconds, and memory is each window's peak."""
    start_s, end_s = measurement.usage[0].at_s, measurement.usage[-1].at_s
    windows = []
    for low_s, high_s in pairwise(np.linspace(start_s, end_s, WINDOWS + 1).tolist()):
        latencies_ms = [ms for at_s, ms in measurement.latencies if low_s <= at_s < high_s]
        memory_mb = max(
            each.memory_mb for each in measurement.usage if low_s <= each.at_s <= high_s
        )
        counts = {"from_s": low_s - start_s, "frames": len(latencies_ms)}
        windows.append({**counts, **percentiles(latencies_ms), "memory_mb": memory_mb})
    return windows


def growth(values: list[Any]) -> float | None:
    """The median of the last third over that of the first. None if a window had no output."""
    third = len(values) // 3
    return None if None in values else median(values[-third:]) / median(values[:third])


if __name__ == "__main__":
    typer.run(soak)
