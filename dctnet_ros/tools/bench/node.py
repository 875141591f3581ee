"""The speed and memory of the real node, on unregistered depth played over DDS."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.settings import Settings
from dctnet_ros.simulation.demo_scene import demo_rig
from dctnet_ros.stream.rig import Inputs
from dctnet_ros.tools.bench.pipeline import HD, VGA, panning
from dctnet_ros.tools.replay.demo_bag import RATE_HZ, write_demo_bag, write_stream
from dctnet_ros.tools.replay.run import replay

_SMALL_RIG = VGA, (160, 120)
_UNHURRIED_HZ = 4


def time_node(
    settings: Settings, on_gpu: bool, seconds: float, frame: Inputs, rig: Calibration
) -> dict[str, Any]:
    """By size. The large one is `frame` as it pans, played slowly and to one core."""
    if not find_spec("rclpy"):
        raise ModuleNotFoundError("there is no ROS 2")
    with TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        write_demo_bag(small, demo_rig(*_SMALL_RIG), _frames(seconds, RATE_HZ), with_truth=False)
        views = panning(frame)
        write_stream(large, rig, _frames(4 * seconds, _UNHURRIED_HZ), lambda _: next(views)[:2])
        replay(small, settings, scored=False)  # Warms the caches of compiled code.
        with _one_core():
            slow = replay(large, settings, rate=_UNHURRIED_HZ / RATE_HZ, scored=False)
        fast = replay(small, settings, loops=5, scored=False)
    unhurried = slow.measurement.figures()
    # On one core and with no frame waiting, the network's time is its CPU time.
    network_ms = 0 if on_gpu else unhurried["stage_ms"].get("infer", 0)
    own_ms = (unhurried["cpu_ms_per_frame"] or 0) - network_ms
    unhurried["own_cpu_ms"] = own_ms if own_ms > 0 else None  # On a busy machine it may not be.
    return {str(VGA): fast.measurement.figures(), str(HD): unhurried}


def _frames(seconds: float, rate_hz: float) -> int:
    return max(round(seconds * rate_hz), 2)


@contextmanager
def _one_core() -> Iterator[None]:
    """For this thread, and the threads and processes that it starts."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
