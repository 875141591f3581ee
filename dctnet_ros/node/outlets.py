"""The node's output topics."""

import time

from rclpy.node import Node
from rclpy.qos import QoSProfile

from dctnet_ros.node.messages import build_message, message_type
from dctnet_ros.node.subscription import PublisherEventCallbacks
from dctnet_ros.stream.outputs import COLOR_OUTPUT, OUTPUTS
from dctnet_ros.stream.rig import MessagePair
from dctnet_ros.upsampler import Result

# Reliable, which serves every subscriber. Short, so that a slow one gets new frames, not a backlog.
_QOS = QoSProfile(depth=2)
_MATCHING_TAKES_S = 1.5


class Outlets:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._unmatched_since_s: dict[str, float] = {}
        # `problems` does their job, and each event handler slows every turn of the executor.
        no_events = PublisherEventCallbacks(use_default_callbacks=False)
        self._publishers = {
            topic: node.create_publisher(
                message_type(output.type_name), topic, _QOS, event_callbacks=no_events
            )
            for topic, output in OUTPUTS.items()
        }

    def wanted(self) -> bool:
        return any(publisher.get_subscription_count() for publisher in self._publishers.values())

    def publish(self, pair: MessagePair, result: Result) -> bool:
        """Compute and send the outputs that have a subscriber. Returns whether any had."""
        sent = False
        for topic, publisher in self._publishers.items():
            output = OUTPUTS[topic]
            is_due = publisher.get_subscription_count() and (
                pair.has_color or topic != COLOR_OUTPUT
            )
            if is_due and (fields := output.fields(result, pair.settings)):
                publisher.publish(build_message(output.type_name, pair.header, fields))
                sent = True
        return sent

    def problems(self) -> list[str]:
        now_s = time.monotonic()
        self._unmatched_since_s = {
            each.topic_name: self._unmatched_since_s.get(each.topic_name, now_s)
            for each in self._publishers.values()
            if self._node.count_subscribers(each.topic_name) > each.get_subscription_count()
        }
        return [
            f"incompatible QoS or type: a subscriber of {topic} gets nothing. "
            "Make it volatile, with no deadline"
            for topic, since_s in self._unmatched_since_s.items()
            if now_s - since_s > _MATCHING_TAKES_S
        ]
