"""Receives the node's depth and diagnostics."""

import time
from collections.abc import Callable
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from sensor_msgs.msg import Image

from dctnet_ros.camera.pairing import stamp_ns
from dctnet_ros.recordings.bags import deserialize
from dctnet_ros.stream.health import IMAGE
from dctnet_ros.tools.replay.timing import Event
from dctnet_ros.tools.ros_graph.status import NodeStatus

OUTPUT_TOPIC = "depth_hr/image"
DIAGNOSTICS_TOPIC = "diagnostics"
_QUEUE = 10


class Listener:
    """Its callbacks only append and assign, so another thread may read it."""

    def __init__(self, node: Node) -> None:
        self.outputs: list[Event] = []
        self.status = NodeStatus()
        self.on_output: Callable[[int, bytes], None] = lambda stamp_ns, payload: None
        node.create_subscription(Image, OUTPUT_TOPIC, self._take_depth, _QUEUE, raw=True)
        node.create_subscription(DiagnosticArray, DIAGNOSTICS_TOPIC, self._take_status, _QUEUE)

    def has_heard(self, stamp: int, times: int = 1) -> bool:
        """Whether the latest outputs, this many of them, have this stamp."""
        return [event.stamp_ns for event in self.outputs[-times:]] == [stamp] * times

    def _take_depth(self, payload: bytes) -> None:
        at_s = time.monotonic()
        stamp = stamp_ns(deserialize(payload, IMAGE))
        self.on_output(stamp, payload)
        self.outputs.append(Event(stamp, at_s))

    def _take_status(self, diagnostics: Any) -> None:
        self.status = NodeStatus.of(diagnostics.status[0]) or self.status
