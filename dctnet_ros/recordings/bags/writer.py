"""Writes a rosbag2 recording, whole or not at all."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags.rosbag2 import StoragePlugin, Writer

from dctnet_ros.errors import InputError
from dctnet_ros.recordings.bags.messages import Record, Topic, serialize, standard_types


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Where to make a folder that moves to `path` if the `with` block ends without an error."""

    def refuse_overwriting() -> None:
        if path.exists() or path.is_symlink():
            raise InputError(f"{path} exists already, and is never overwritten")

    refuse_overwriting()
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".dctnet-unfinished-", dir=path.parent) as scratch:
        yield Path(scratch, path.name)
        refuse_overwriting()
        Path(scratch, path.name).rename(path)


class BagWriter:
    """A new bag at `path`, which appears only when the `with` block ends without an error."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.topics: dict[str, Any] = {}
        """The connection of each topic that is declared."""

    def __enter__(self) -> "BagWriter":
        with ExitStack() as resources:
            folder = resources.enter_context(new_folder(self.path))
            # Version 8 is the last that Humble reads.
            writer = Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP)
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
        self.topics[topic.name] = connection

    def copy(self, record: Record) -> None:
        """Add a serialized message to a declared topic."""
        self._writer.write(self.topics[record.topic], record.time_ns, record.payload)

    def write(self, topic: Topic, time_ns: int, fields: Mapping[str, Any]) -> None:
        """Add a message given as nested dictionaries, declaring its topic if it is new."""
        if topic.name not in self.topics:
            self.add_topic(topic)
        self.copy(Record(topic.name, time_ns, serialize(fields, topic.type)))
