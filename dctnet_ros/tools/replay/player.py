"""Our end of a replay. Images stay serialized both ways, which leaves the CPU to the node."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from sensor_msgs.msg import Image

from dctnet_ros.camera.pairing import stamp_ns
from dctnet_ros.errors import InputError
from dctnet_ros.node.messages import message_type
from dctnet_ros.recordings import BagSource
from dctnet_ros.recordings.bags import Record, deserialize
from dctnet_ros.recordings.bags.messages import standard_types
from dctnet_ros.stream.health import IMAGE
from dctnet_ros.stream.rig import MessagePair
from dctnet_ros.tools.replay.measurement import Event, Pass
from dctnet_ros.tools.ros_graph.status import NodeStatus

OUTPUT_TOPIC = "depth_hr/image"
DIAGNOSTICS_TOPIC = "diagnostics"
_QUEUE, _OUTPUT_QUEUE = 5, 10
_LONGEST_SLEEP_S = 0.25


class Player:
    """`topics` says where each role goes, as `Settings.topics` does."""

    def __init__(self, node: Node, source: BagSource, topics: dict[str, str]) -> None:
        self._bag = source.bag
        rgb, depth = source.topics.rgb, source.topics.depth
        named = {
            "rgb_info": rgb.info,
            "depth_info": depth.info,
            "rgb": rgb.name,
            "depth": depth.name,
        }
        self._recorded = {role: name for role, name in named.items() if name}
        self._publishers = {
            role: node.create_publisher(
                message_type(self._bag.topics[name].type), topics[role], _QUEUE
            )
            for role, name in self._recorded.items()
        }

    def is_heard(self) -> bool:
        return all(publisher.get_subscription_count() for publisher in self._publishers.values())

    def send_pair(self, pair: MessagePair, later_by_s: int) -> int:
        """Publish one pair and its camera_info under later stamps. Returns colour's stamp."""
        infos = {f"{role}_info": info for role, info in pair.infos.items()}
        for role, message in (infos | pair.images).items():
            self._publishers[role].publish(_restamped(message, later_by_s))
        return stamp_ns(pair) + later_by_s * 10**9

    def play(
        self, rate: float, on_frame: Callable[[], object], on_idle: Callable[[], object]
    ) -> Pass:
        """Play the bag once, at `rate` times the speed of its recording."""
        sent = Pass()
        origin: Event | None = None
        for record in self._bag.records(self._recorded.values()):
            roles = [role for role, name in self._recorded.items() if name == record.topic]
            try:
                stamp, payload = stamp_ns(self._bag.decode(record)), bytes(record.payload)
            except InputError:
                sent.damaged += "depth" in roles
                continue
            is_image = roles[0] in ("rgb", "depth")
            if is_image and not origin:  # A latched camera_info may be far older than any image.
                origin = Event(record.time_ns, time.monotonic())
            if origin:
                late_s = _sleep_until(_due_s(record, origin, rate), on_idle)
                sent.most_late_s = max(sent.most_late_s, late_s)
            if is_image:
                sent.images.append((roles[0], Event(stamp, time.monotonic())))
            for role in roles:
                self._publishers[role].publish(payload)
            if "depth" in roles:
                on_frame()
        return sent


class Listener:
    """Its callbacks only append and assign, so another thread may read it."""

    def __init__(self, node: Node) -> None:
        self.outputs: list[Event] = []
        self.status = NodeStatus()
        self.on_output: Callable[[int, bytes], None] = lambda stamp_ns, payload: None
        node.create_subscription(Image, OUTPUT_TOPIC, self._take_depth, _OUTPUT_QUEUE, raw=True)
        node.create_subscription(
            DiagnosticArray, DIAGNOSTICS_TOPIC, self._take_status, _OUTPUT_QUEUE
        )

    def has_heard(self, stamp: int) -> bool:
        """Whether a recent output has this stamp. Depth without colour may have followed it."""
        return any(event.stamp_ns == stamp for event in self.outputs[-_OUTPUT_QUEUE:])

    def _take_depth(self, payload: bytes) -> None:
        at_s = time.monotonic()
        stamp = stamp_ns(deserialize(payload, IMAGE))
        self.on_output(stamp, payload)
        self.outputs.append(Event(stamp, at_s))

    def _take_status(self, diagnostics: Any) -> None:
        self.status = NodeStatus.of(diagnostics.status[0]) or self.status


def _due_s(record: Record, origin: Event, rate: float) -> float:
    return origin.at_s + (record.time_ns - origin.stamp_ns) / 1e9 / rate


def _sleep_until(due_s: float, on_idle: Callable[[], object]) -> float:
    """Returns by how much it is late."""
    on_idle()
    while (left_s := due_s - time.monotonic()) > 0:
        time.sleep(min(left_s, _LONGEST_SLEEP_S))
        if left_s > _LONGEST_SLEEP_S:
            on_idle()
    return -left_s


def _restamped(message: Any, later_by_s: int) -> bytes:
    stamp = replace(message.header.stamp, sec=message.header.stamp.sec + later_by_s)
    moved = replace(message, header=replace(message.header, stamp=stamp))
    return bytes(standard_types().serialize_cdr(moved, message.__msgtype__))
