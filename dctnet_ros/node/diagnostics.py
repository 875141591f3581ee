"""Says how the node is doing, on /diagnostics and in the log."""

import logging
import time
from collections import deque
from typing import NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from dctnet_ros.stream.counters import (
    BACKEND,
    PUBLISHED,
    RECEIVED,
    Counters,
    drops_between,
    stage_ms_between,
)

logger = logging.getLogger(__name__)

PERIOD_S = 0.5
IDLE = "ok, and idle until something subscribes to an output"
_WINDOW = 6  # Reports over which rates and times are averaged.


class Recent(NamedTuple):
    """The last few seconds."""

    rate_hz: dict[str, float]
    drops: dict[str, int]
    stage_ms: dict[str, float]

    def __str__(self) -> str:
        rates = ", ".join(f"{name} {hz:.1f} Hz" for name, hz in self.rate_hz.items())
        stages = ", ".join(f"{stage} {ms:.1f}" for stage, ms in self.stage_ms.items())
        drops = ", ".join(f"{count} {cause}" for cause, count in self.drops.items())
        return f"{rates}; ms by stage: {stages or 'none'}; dropped: {drops or 'none'}"


class Diagnostics:
    def __init__(self, node: Node, counters: Counters) -> None:
        self._node = node
        self._counters = counters
        self._history = deque([(time.monotonic(), counters.snapshot())], maxlen=_WINDOW)
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)

    def measure(self) -> Recent:
        """Call once for each report."""
        then_s, before = self._history[0]
        now_s, after = time.monotonic(), self._counters.snapshot()
        self._history.append((now_s, after))
        rates = {"rgb": RECEIVED + "rgb", "depth": RECEIVED + "depth", "output": PUBLISHED}
        return Recent(
            {name: (after[key] - before[key]) / (now_s - then_s) for name, key in rates.items()},
            drops_between(before, after),
            stage_ms_between(before, after),
        )

    def report(self, recent: Recent, state: str, problems: list[str], backend: str) -> None:
        """`state` says what the node does while no frame comes out for no fault."""
        flowing = recent.rate_hz["output"] > 0
        if problems:
            level = DiagnosticStatus.WARN if flowing or state else DiagnosticStatus.ERROR
        else:
            level = DiagnosticStatus.OK if flowing or state == IDLE else DiagnosticStatus.WARN
        for problem in problems:
            logger.warning("%s", problem)
        if flowing:
            logger.info("%s: %s", backend, recent, extra={"kind": "summary"})
        elif state:
            logger.info("%s", state)

        values = {
            BACKEND: backend,
            **{f"rate_hz/{name}": f"{hz:.1f}" for name, hz in recent.rate_hz.items()},
            **{f"latency_ms/{stage}": f"{ms:.2f}" for stage, ms in recent.stage_ms.items()},
            **{key: str(round(total, 3)) for key, total in self._history[-1][1].items()},
        }
        name = self._node.get_fully_qualified_name()
        status = DiagnosticStatus(
            level=level,
            name=f"{name[1:]}: depth",
            hardware_id=name,
            message=" | ".join(problems) or state or ("ok" if flowing else "waiting for images"),
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)
