"""The rows of `dctnet bench` that need a bag: the live node, and the offline commands."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

from dctnet_ros.errors import DctnetError
from dctnet_ros.recordings import open_source
from dctnet_ros.settings import Settings
from dctnet_ros.simulation.demo_scene import demo_rig
from dctnet_ros.tools.bench.pipeline import AZURE_KINECT_SIZES, HD, VGA
from dctnet_ros.tools.bench.timing import durations_ms
from dctnet_ros.tools.replay.demo_bag import RATE_HZ, write_demo_bag
from dctnet_ros.tools.replay.run import replay
from dctnet_ros.upsampler import Upsampler

_SMALL_RIG = VGA, (160, 120)
_UNHURRIED_HZ = 4
_SHORT_BAG_FRAMES = 10


def time_node(settings: Settings, upsample: Upsampler, seconds: float) -> dict[str, Any]:
    """The real node over DDS, on unregistered depth."""
    import rclpy  # noqa: F401  Without ROS, these rows are skipped.

    with TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        write_demo_bag(small, demo_rig(*_SMALL_RIG), _frames(seconds, RATE_HZ), with_truth=False)
        write_demo_bag(
            large,
            demo_rig(*AZURE_KINECT_SIZES),
            _frames(4 * seconds, _UNHURRIED_HZ),
            with_truth=False,
        )
        replay(small, settings, scored=False)  # Warms the caches of compiled code.
        with _one_core():
            slow = replay(large, settings, rate=_UNHURRIED_HZ / RATE_HZ, scored=False)
        fast = replay(small, settings, loops=5, scored=False)
    unhurried = slow.measurement.figures()
    # On one core and with no frame waiting, the network's time is its CPU time.
    network_ms = 0 if upsample.backend.on_gpu else unhurried["stage_ms"].get("infer", 0)
    cpu_ms = unhurried["cpu_ms_per_frame"]
    unhurried["overhead_ms"] = cpu_ms and _if_positive(cpu_ms - network_ms)
    return {str(VGA): fast.measurement.figures(), str(HD): unhurried}


def time_offline(settings: Settings, upsample: Upsampler, seconds: float) -> dict[str, Any]:
    """Each command runs on a short bag and a long one. The difference leaves start-up out."""
    more = _frames(2 * seconds, RATE_HZ)
    figures = {}
    with TemporaryDirectory() as scratch:
        short, long, params = (Path(scratch, name) for name in ("short", "long", "params.yaml"))
        write_demo_bag(short, demo_rig(*_SMALL_RIG), _SHORT_BAG_FRAMES)
        write_demo_bag(long, demo_rig(*_SMALL_RIG), _SHORT_BAG_FRAMES + more)
        settings.save(params)
        with open_source(short, settings) as source:
            frames = cycle([frame.load() for frame in islice(source.frames(), _SHORT_BAG_FRAMES)])
        for command, option in (("upsample", "--out"), ("evaluate", "--report")):
            _, short_s, long_s = (
                _command_s(
                    command, bag, "--params", params, option, Path(scratch, f"{command}{run}")
                )
                for run, bag in enumerate((short, short, long))
            )
            frame_ms = _if_positive(1e3 * (long_s - short_s) / more)
            pipeline_ms = fmean(durations_ms(lambda: upsample(*next(frames)), seconds))
            figures[command] = {
                "frame_ms": frame_ms,
                "pipeline_ms": pipeline_ms,
                "ratio": frame_ms and frame_ms / pipeline_ms,
            }
    return figures


def _frames(seconds: float, rate_hz: float) -> int:
    return max(round(seconds * rate_hz), 2)


def _if_positive(difference: float) -> float | None:
    """On a busy machine, noise can swamp a difference between two times."""
    return difference if difference > 0 else None


def _command_s(*arguments: str | Path) -> float:
    started = time.perf_counter()
    command = [sys.executable, "-m", "dctnet_ros.cli", *map(str, arguments)]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode:
        raise DctnetError(f"dctnet {arguments[0]} failed: {''.join(run.stderr.splitlines()[-1:])}")
    return time.perf_counter() - started


@contextmanager
def _one_core() -> Iterator[None]:
    """For this thread, and the threads and processes that it starts."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
