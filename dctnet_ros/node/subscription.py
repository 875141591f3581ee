"""A subscription that takes the best delivery its publishers offer."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

try:
    from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import PublisherEventCallbacks, SubscriptionEventCallbacks

__all__ = ["AdaptiveSubscription", "PublisherEventCallbacks", "SubscriptionEventCallbacks"]


class AdaptiveSubscription:
    """Reliable, because best effort loses most large images, unless a publisher is best effort.

    With `latched`, it also asks for what was sent before it started, where that is on offer.
    Call `adapt` often, from the thread that spins the node.
    """

    def __init__(
        self,
        node: Node,
        message_type: Any,
        topic: str,
        callback: Callable[[Any], None],
        latched: bool = False,
        depth: int = 5,
    ) -> None:
        self._node = node
        self.topic = topic
        self._arguments = (message_type, topic, callback)
        self._latched = latched
        self._depth = depth
        self._outlook = (0, 0)
        self._policies = (ReliabilityPolicy.RELIABLE, DurabilityPolicy.VOLATILE)
        self._subscription = self._subscribe()

    @property
    def best_effort(self) -> bool:
        return bool(self._policies[0] == ReliabilityPolicy.BEST_EFFORT)

    def adapt(self) -> None:
        # Counting publishers is far cheaper than describing them, but misses a quick swap.
        topic = self._subscription.topic_name
        outlook = (self._node.count_publishers(topic), int(time.monotonic()))
        if outlook == self._outlook:
            return
        self._outlook = outlook
        offers = [info.qos_profile for info in self._node.get_publishers_info_by_topic(topic)]
        lossy = any(offer.reliability == ReliabilityPolicy.BEST_EFFORT for offer in offers)
        kept = self._latched and all(
            offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers
        )
        policies = (
            ReliabilityPolicy.BEST_EFFORT if lossy else ReliabilityPolicy.RELIABLE,
            DurabilityPolicy.TRANSIENT_LOCAL if kept else DurabilityPolicy.VOLATILE,
        )
        if offers and policies != self._policies:
            self._policies = policies
            self._node.destroy_subscription(self._subscription)
            self._subscription = self._subscribe()

    def _subscribe(self) -> Any:
        reliability, durability = self._policies
        return self._node.create_subscription(
            *self._arguments,
            QoSProfile(depth=self._depth, reliability=reliability, durability=durability),
            # rclpy would warn of each mismatch that `adapt` is about to mend.
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
        )
