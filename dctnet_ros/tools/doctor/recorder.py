"""Listens to topics of a live graph and keeps their messages. It publishes nothing."""

import time
from collections.abc import Iterable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from dctnet_ros.recordings.bags import BagWriter, Record, Topic, deserialize
from dctnet_ros.stream.health import TRANSPORT_TYPES

_MOST_BYTES = 512 << 20
_QUEUE = 10
_TF_QUEUE = 100


class Recorder:
    """`types` maps the topics that it may be asked for to their types."""

    def __init__(self, node: Node, types: dict[str, str]) -> None:
        self.firsts: dict[str, bytes] = {}
        self._node, self._types = node, types
        self._subscriptions: dict[str, list[Any]] = {}
        self._records: list[Record] = []
        self._keeps_images = False
        self._bytes = 0

    def listen(self, topics: Iterable[str]) -> None:
        """Listen to these topics, and to no others."""
        wanted = set(topics)
        for topic in self._subscriptions.keys() - wanted:
            for subscription in self._subscriptions.pop(topic):
                self._node.destroy_subscription(subscription)
        for topic in wanted - self._subscriptions.keys():
            package, _, name = self._types[topic].split("/")
            message_type = getattr(import_module(f"{package}.msg"), name)
            take = partial(self._take, topic)
            self._subscriptions[topic] = [
                self._node.create_subscription(message_type, topic, take, qos, raw=True)
                for qos in self._profiles(topic)
            ]

    def keep_images(self) -> None:
        """Until now, only the first image of each topic was kept."""
        self._keeps_images = True

    def is_full(self) -> bool:
        return self._bytes > _MOST_BYTES

    def first(self, topic: str) -> Any:
        return deserialize(self.firsts[topic], self._types[topic])

    def is_best_effort(self, topic: str) -> bool:
        return any(qos.reliability == ReliabilityPolicy.BEST_EFFORT for qos in self._offers(topic))

    def save(self, path: Path) -> set[str]:
        """Write what was kept as a bag. Returns the topics in it."""
        records = self._records[:]
        topics = {record.topic for record in records}
        with BagWriter(path) as bag:
            for topic in topics:
                bag.add_topic(Topic(topic, self._types[topic]))
            for record in records:
                bag.copy(record)
        return topics

    def _take(self, topic: str, payload: bytes) -> None:
        self.firsts.setdefault(topic, payload)
        if (self._keeps_images or not self._is_image(topic)) and not self.is_full():
            self._bytes += len(payload)
            self._records.append(Record(topic, time.monotonic_ns(), payload))

    def _is_image(self, topic: str) -> bool:
        return self._types[topic] in TRANSPORT_TYPES.values()

    def _offers(self, topic: str) -> list[QoSProfile]:
        return [each.qos_profile for each in self._node.get_publishers_info_by_topic(topic)]

    def _profiles(self, topic: str) -> list[QoSProfile]:
        """One that every publisher serves, and one for whatever calibration is latched."""
        lossy = self.is_best_effort(topic)
        reliability = ReliabilityPolicy.BEST_EFFORT if lossy else ReliabilityPolicy.RELIABLE
        profiles = [QoSProfile(depth=_QUEUE, reliability=reliability)]
        latched = DurabilityPolicy.TRANSIENT_LOCAL
        if not self._is_image(topic) and any(q.durability == latched for q in self._offers(topic)):
            profiles.append(QoSProfile(depth=_TF_QUEUE, durability=latched))
        return profiles
