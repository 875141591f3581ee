"""Frames of colour and depth, with truth where there is any, from a folder or a bag."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dctnet_ros.recordings.bag_source import BagSource
from dctnet_ros.recordings.bags import Bag, is_bag
from dctnet_ros.recordings.folder_source import FolderSource
from dctnet_ros.recordings.frame import Frame, Source
from dctnet_ros.settings import Settings

__all__ = ["BagSource", "FolderSource", "Frame", "Source", "open_source"]


@contextmanager
def open_source(path: Path, settings: Settings, truth_topic: str | None = None) -> Iterator[Source]:
    """Whichever `path` is. Use the source's own `settings` from then on."""
    if path.is_dir() and not is_bag(path):
        yield FolderSource(path, settings)
    else:
        with Bag(path) as bag:
            yield BagSource(bag, settings, truth_topic)
