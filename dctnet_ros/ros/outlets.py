"""The node's output topics."""

import time
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile

from dctnet_ros.ros.messages import build_message, message_type
from dctnet_ros.ros.subscription import PublisherEventCallbacks
from dctnet_ros.stream.outputs import OUTPUTS
from dctnet_ros.upsampler import Result

# Reliable, which serves every subscriber. Short, so that a slow one gets new frames, not a backlog.
_QOS = QoSProfile(depth=2)
_REMEMBER_MISMATCH_S = 30.0


class Outlets:
    def __init__(self, node: Node) -> None:
        self._mismatched_s: dict[str, float] = {}
        self._publishers = {topic: self._advertise(node, topic) for topic in OUTPUTS}

    def wanted(self) -> bool:
        return any(publisher.get_subscription_count() for publisher in self._publishers.values())

    def publish(self, header: Any, result: Result) -> bool:
        """Compute and send the outputs that have a subscriber. Returns whether any had."""
        sent = False
        for topic, publisher in self._publishers.items():
            output = OUTPUTS[topic]
            if publisher.get_subscription_count() and (fields := output.fields(result)):
                publisher.publish(build_message(output.type_name, header, fields))
                sent = True
        return sent

    def problems(self) -> list[str]:
        return [
            f"incompatible QoS: a subscriber of {topic} asks for more than reliable, volatile "
            "delivery, and gets nothing. Make it volatile, with no deadline"
            for topic, at_s in self._mismatched_s.items()
            if time.monotonic() - at_s < _REMEMBER_MISMATCH_S
        ]

    def _advertise(self, node: Node, topic: str) -> Any:
        def note_mismatch(_event: object) -> None:
            self._mismatched_s[node.resolve_topic_name(topic)] = time.monotonic()

        events = PublisherEventCallbacks(use_default_callbacks=False)
        events.incompatible_qos = note_mismatch
        type_name = OUTPUTS[topic].type_name
        return node.create_publisher(message_type(type_name), topic, _QOS, event_callbacks=events)
