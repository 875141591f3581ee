"""Writes a rosbag2 recording, whole or not at all."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags.rosbag2 import StoragePlugin, Writer

from dctnet_ros.errors import InputError
from dctnet_ros.recordings.bags.messages import Record, Topic, serialize, standard_types


class BagWriter:
    """A new bag at `path`, which appears only when the `with` block ends without an error."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self._connections: dict[str, Any] = {}

    def __enter__(self) -> "BagWriter":
        self._refuse_overwriting()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as resources:
            scratch = Path(
                resources.enter_context(
                    TemporaryDirectory(prefix=".dctnet-unfinished-", dir=self.path.parent)
                )
            )
            resources.push(self._publish)
            # Version 8 is the last that Humble reads.
            writer = Writer(scratch / self.path.name, version=8, storage_plugin=StoragePlugin.MCAP)
            self._writer = resources.enter_context(writer)
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._resources.__exit__(*failure)

    def add_topic(self, topic: Topic) -> None:
        """Declare a topic. A standard type needs no definition."""
        types = standard_types()
        definition, type_hash = topic.definition, topic.type_hash
        if not definition and topic.type in types.fielddefs:
            definition = types.generate_msgdef(topic.type, ros_version=2)[0]
            type_hash = types.hash_rihs01(topic.type)
        connection = self._writer.add_connection(
            topic.name, topic.type, msgdef=definition, rihs01="?", offered_qos_profiles=topic.qos
        )
        # rosbags insists on a hash. Readers accept an empty one, but not one that is made up.
        connection = self._writer.connections[-1] = connection._replace(digest=type_hash)
        self._connections[topic.name] = connection

    def copy(self, record: Record) -> None:
        """Add a serialized message to a declared topic."""
        self._writer.write(self._connections[record.topic], record.time_ns, record.payload)

    def write(self, topic: Topic, time_ns: int, fields: Mapping[str, Any]) -> None:
        """Add a message given as nested dictionaries, declaring its topic if it is new."""
        if topic.name not in self._connections:
            self.add_topic(topic)
        self.copy(Record(topic.name, time_ns, serialize(fields, topic.type)))

    def _refuse_overwriting(self) -> None:
        if self.path.exists() or self.path.is_symlink():
            raise InputError(f"{self.path} exists already, and is never overwritten")

    def _publish(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self._refuse_overwriting()
            self._writer.path.rename(self.path)
