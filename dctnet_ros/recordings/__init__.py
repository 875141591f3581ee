"""Frames of colour and depth, with truth where there is any, from a folder or a bag."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from dctnet_ros.errors import InputError
from dctnet_ros.recordings.bag_source import BagSource
from dctnet_ros.recordings.bags import Bag, is_bag
from dctnet_ros.recordings.camera_bag import READING_SETTINGS, write_recording
from dctnet_ros.recordings.folder_source import FolderSource
from dctnet_ros.recordings.source import Frame, LoadedFrame, Source
from dctnet_ros.settings import Settings

__all__ = ["BagSource", "FolderSource", "Frame", "LoadedFrame", "Source", "as_bag", "open_source"]


@contextmanager
def open_source(
    path: Path, settings: Settings, truth_topic: str | None = None, calibration: Path | None = None
) -> Iterator[Source]:
    """Whichever `path` is. Use the source's own `settings` from then on."""
    if path.is_dir() and not is_bag(path):
        yield FolderSource(path, settings, calibration)
    else:
        with Bag(path) as bag:
            if calibration:
                raise InputError("--calibration is for images: a bag has camera_info and TF")
            yield BagSource(bag, settings, truth_topic)


@contextmanager
def as_bag(source: Source) -> Iterator[BagSource]:
    """The source itself if it is a bag, or else a temporary bag of its frames."""
    if isinstance(source, BagSource):
        yield source
        return
    with TemporaryDirectory(prefix="dctnet-folder-") as scratch:
        write_recording(source, Path(scratch, "bag"))
        with Bag(Path(scratch, "bag")) as bag:
            bag.path = source.path  # For messages and reports.
            yield BagSource(bag, replace(source.settings, **READING_SETTINGS))
