"""Sends this package's log records to ROS's logger, without flooding it."""

import logging
import re
import time
from typing import Any

_REPEAT_AFTER_S = 10.0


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
    logger = logging.getLogger("dctnet_ros")
    logger.handlers = [RosLogHandler(ros_logger)]
    logger.setLevel(logging.INFO)
    logger.propagate = False
