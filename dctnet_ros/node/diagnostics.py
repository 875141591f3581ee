"""Says how the node is doing, on /diagnostics and in the log."""

import logging
import re
import time
from collections import deque
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from dctnet_ros.stream.counters import (
    BACKEND,
    PUBLISHED,
    RECEIVED,
    STREAM,
    Counters,
    drops_between,
    stage_ms_between,
)

logger = logging.getLogger(__name__)

PERIOD_S = 0.5
IDLE = "ok, and idle until something subscribes to an output"
_REPEAT_AFTER_S = 10.0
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

    def _measure(self) -> Recent:
        then_s, before = self._history[0]
        now_s, after = time.monotonic(), self._counters.snapshot()
        self._history.append((now_s, after))
        rates = {"rgb": RECEIVED + "rgb", "depth": RECEIVED + "depth", "output": PUBLISHED}
        return Recent(
            {name: (after[key] - before[key]) / (now_s - then_s) for name, key in rates.items()},
            drops_between(before, after),
            stage_ms_between(before, after),
        )

    def report(self, state: str, problems: list[str], backend: str, stream: dict[str, str]) -> None:
        """`state` says what the node does while no frame comes out for no fault."""
        recent = self._measure()
        flowing = recent.rate_hz["output"] > 0
        if stale := recent.drops.get("stale"):
            problems = [*problems, f"{stale} frames grew stale in a stall, and were dropped"]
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
            **{STREAM + name: figure for name, figure in stream.items()},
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


class RosLogHandler(logging.Handler):
    """Records are repeats if they have the same `kind`, or differ only in their numbers."""

    def __init__(self, ros_logger: Any) -> None:
        super().__init__()
        self._ros_logger = ros_logger
        self._said_s: dict[str, float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        kind = getattr(record, "kind", None) or re.sub(r"\b\d[\d.]*", "", text)
        now_s = time.monotonic()
        self._said_s = {k: s for k, s in self._said_s.items() if now_s - s < _REPEAT_AFTER_S}
        if kind in self._said_s:
            return
        self._said_s[kind] = now_s
        # rclpy ties a severity to the line that logs, so each needs its own.
        if record.levelno >= logging.ERROR:
            self._ros_logger.error(text)
        elif record.levelno >= logging.WARNING:
            self._ros_logger.warning(text)
        else:
            self._ros_logger.info(text)


def forward_logs(ros_logger: Any) -> None:
    """Send all of this package's log records to ROS's logger, and so to /rosout."""
    package = logging.getLogger("dctnet_ros")
    package.handlers = [RosLogHandler(ros_logger)]
    package.setLevel(logging.INFO)
    package.propagate = False
