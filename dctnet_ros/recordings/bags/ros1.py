"""A ROS 1 bag, presented as ROS 2 topics and messages."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rosbags.convert.converter import LATCH
from rosbags.rosbag1 import Reader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from dctnet_ros.recordings.bags.messages import (
    TRANSFORMS,
    Record,
    Topic,
    standard_types,
)
from dctnet_ros.stream.health import CAMERA_INFO

RENAMED_TYPES = {"tf/msg/tfMessage": TRANSFORMS}
# The first lost a field in ROS 2, which the conversion drops; the others only changed spelling.
RESPELT_TYPES = ("std_msgs/msg/Header", CAMERA_INFO, TRANSFORMS)


class Ros1File:
    """One `.bag` file, open until `resources` closes."""

    def __init__(self, path: Path, resources: ExitStack) -> None:
        self._reader = resources.enter_context(Reader(path))
        self._types = self._ros2_types()
        self.start_ns: int = self._reader.start_time
        self.end_ns: int = self._reader.end_time
        self.topics = [self._describe(connection) for connection in self._reader.connections]

    def records(self, names: Collection[str]) -> Iterator[Record]:
        connections = [each for each in self._reader.connections if each.topic in names]
        if not connections:  # To rosbags, none means all.
            return
        for connection, time_ns, payload in self._reader.messages(connections):
            converted = self._types.ros1_to_cdr(payload, _type_of(connection))
            yield Record(connection.topic, time_ns, converted)

    def _ros2_types(self) -> Typestore:
        definitions = {}
        for name, text in {(each.msgtype, each.msgdef.data) for each in self._reader.connections}:
            definitions.update(get_types_from_msg(text, name))
        definitions.update({name: standard_types().fielddefs[name] for name in RESPELT_TYPES})
        types = get_typestore(Stores.EMPTY)
        types.register(definitions)
        return types

    def _describe(self, connection: Any) -> Topic:
        type_name = _type_of(connection)
        return Topic(
            connection.topic,
            type_name,
            connection.msgcount,
            qos=tuple(LATCH) if connection.ext.latching else (),
            definition=self._types.generate_msgdef(type_name, ros_version=2)[0],
            type_hash=self._types.hash_rihs01(type_name),
        )


def _type_of(connection: Any) -> str:
    return RENAMED_TYPES.get(connection.msgtype, str(connection.msgtype))
