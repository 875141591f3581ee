"""Any recording as one stream of ROS 2 messages."""

import errno
import heapq
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Any

from dctnet_ros.errors import DctnetError, InputError, one_line
from dctnet_ros.recordings.bags.messages import Record, Topic, deserialize
from dctnet_ros.recordings.bags.ros1 import Ros1File
from dctnet_ros.recordings.bags.ros2 import STORAGE_SUFFIXES, Ros2File, storage_files

REPAIRS = {".bag": "rosbag reindex", ".mcap": "mcap recover", ".db3": "sqlite3 FILE .recover"}


def is_bag(path: Path) -> bool:
    """Whether `path` is named or laid out as a recording."""
    return bool(_files_of(path))


def _files_of(path: Path) -> list[Path]:
    if path.is_dir():
        return storage_files(path) or sorted(path.glob("[!.]*.bag"))
    if path.name == "metadata.yaml":
        return storage_files(path.parent)
    return [path] if path.name.endswith((".bag", *STORAGE_SUFFIXES)) else []


class Bag:
    """A rosbag2 folder or bare file (mcap or sqlite3; split; zstd), or ROS 1 files.

    Use it in a `with` block. Messages are streamed, never held; read one stream at a time.
    """

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        if not self.path.exists():
            raise InputError(f"{self.path} does not exist")
        paths = _files_of(self.path)
        if not paths:
            raise InputError(f"{self.path} is not a bag: expected .mcap, .db3 or .bag files")
        with ExitStack() as resources:
            files = [(path, _open(path, resources)) for path in paths]
            self._resources = resources.pop_all()
        self._files = sorted(files, key=lambda entry: entry[1].start_ns)
        self.start_ns = self._files[0][1].start_ns
        self.duration_ns = max(0, max(file.end_ns for _, file in files) - self.start_ns)
        self._firsts: dict[str, Any] = {}
        self.topics: dict[str, Topic] = {}
        for _, file in self._files:
            for topic in file.topics:
                self._count(topic)

    def __enter__(self) -> "Bag":
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def records(self, names: Collection[str] | None = None) -> Iterator[Record]:
        """The messages of the named topics, or of all, in the order of their recording."""
        names = self.topics if names is None else names
        streams = [_records(path, file, names) for path, file in self._files]
        return (record for _, record in heapq.merge(*streams, key=itemgetter(0)) if record)

    def decode(self, record: Record) -> Any:
        """The message object of a record of a standard type."""
        return deserialize(record.payload, self.topics[record.topic].type)

    def first(self, name: str) -> Any:
        """A topic's first message that is not damaged, decoded."""
        if name not in self._firsts:
            for record in self.records([name]):
                with suppress(InputError):
                    return self._firsts.setdefault(name, self.decode(record))
            raise InputError(f"no message on {name} can be decoded")
        return self._firsts[name]

    def _count(self, topic: Topic) -> None:
        known = self.topics.get(topic.name)
        if known is None or not known.count:
            self.topics[topic.name] = topic
        elif known.type == topic.type:
            self.topics[topic.name] = replace(known, count=known.count + topic.count)
        elif topic.count:
            self._resources.close()
            raise InputError(f"{topic.name} has two types: {known.type} and {topic.type}")


def _open(path: Path, resources: ExitStack) -> Ros1File | Ros2File:
    with _blaming(path):
        return Ros1File(path, resources) if path.suffix == ".bag" else Ros2File(path, resources)


def _records(
    path: Path, file: Ros1File | Ros2File, names: Collection[str]
) -> Iterator[tuple[int, Record | None]]:
    yield file.start_ns, None  # So that a merge reads no file before its turn.
    unread = sum(topic.count for topic in file.topics if topic.name in names)
    with _blaming(path):
        for record in file.records(names):
            unread -= 1
            yield record.time_ns, record
        if unread > 0:
            raise ValueError(f"{unread} of its messages can't be found")


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """On damaged files the parsers and decompressors raise errors of any type."""
    try:
        yield
    except DctnetError:
        raise
    except Exception as error:
        if getattr(error, "errno", None) in (errno.EACCES, errno.ENOSPC, errno.EMFILE):
            raise
        cause = one_line(error).rstrip(".") or type(error).__name__
        repair = f"; `{REPAIRS[path.suffix]}` may save part" if path.suffix in REPAIRS else ""
        raise InputError(f"{path} is cut short or damaged ({cause}){repair}") from error
