"""The storage files of a rosbag2 recording.

They are read one by one, and `metadata.yaml` only names them: rosbags' folder reader silently
skips a topic whose QoS is written differently in the two places.
"""

import shutil
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags.rosbag2 import Reader

from dctnet_ros.bounded_yaml import load_yaml
from dctnet_ros.errors import InputError
from dctnet_ros.recordings.bags.messages import Record, Topic

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

STORAGE_SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # CDR starts with a zero, so the two can't be confused.


def storage_files(folder: Path) -> list[Path]:
    """The files that the metadata lists or, when a killed recorder left none, all that exist."""
    metadata = folder / "metadata.yaml"
    present = sorted(path for path in folder.glob("[!.]*") if path.name.endswith(STORAGE_SUFFIXES))
    if not (present and metadata.exists()):
        return present
    try:
        listed = load_yaml(metadata.read_bytes())["rosbag2_bagfile_information"]
        paths = [folder / Path(name).name for name in listed["relative_file_paths"]]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{metadata} is damaged: remove it to read the files beside it") from error
    if missing := [path.name for path in paths if not path.exists()]:
        raise InputError(f"{folder} is incomplete: its metadata lists {', '.join(missing)}")
    return paths


class Ros2File:
    """One mcap or sqlite3 file, open until `resources` closes."""

    def __init__(self, path: Path, resources: ExitStack) -> None:
        scratch = Path(resources.enter_context(TemporaryDirectory(prefix="dctnet-bag-")))
        try:
            self._reader = resources.enter_context(Reader(_readable_copy(path, scratch)))
        except KeyError as error:  # The recorder writes "unknown" when it finds no definition.
            raise InputError(
                f"{path} has a topic with a definition of kind {error}, which rosbags can't read: "
                "copy the camera's topics out with `ros2 bag convert`"
            ) from error
        self.start_ns: int = self._reader.start_time
        self.end_ns: int = self._reader.end_time
        self.topics = [_describe(connection) for connection in self._reader.connections]

    def records(self, names: Collection[str]) -> Iterator[Record]:
        connections = [each for each in self._reader.connections if each.topic in names]
        if not connections:  # To rosbags, none means all.
            return
        for connection, time_ns, payload in self._reader.messages(connections):
            compressed = payload.startswith(ZSTD_MAGIC)
            yield Record(
                connection.topic, time_ns, zstd.decompress(payload) if compressed else payload
            )


def _readable_copy(path: Path, scratch: Path) -> Path:
    """The file unpacked, or a link with a plain name: rosbags puts paths in a URI unquoted."""
    journal = path.with_name(path.name + "-wal")
    if journal.exists() and journal.stat().st_size:  # rosbags would not see what it holds.
        raise InputError(
            f"{path} is still being recorded, or was not closed: "
            "`sqlite3 FILE 'PRAGMA wal_checkpoint(TRUNCATE)'` completes it"
        )
    plain = scratch / f"storage{Path(path.name.removesuffix('.zstd')).suffix}"
    if path.suffix == ".zstd":
        with zstd.open(path) as packed, plain.open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
    else:
        plain.symlink_to(path.resolve())
    return plain


def _describe(connection: Any) -> Topic:
    return Topic(
        connection.topic,
        connection.msgtype,
        connection.msgcount,
        qos=tuple(connection.ext.offered_qos_profiles),
        definition=connection.msgdef.data,
        type_hash=connection.digest,
    )
