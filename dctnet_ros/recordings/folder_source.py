"""Image files as a recording: a folder for each still scene, or `rgb/` and `depth/` by stamp."""

import logging
import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.files import COLOR_SUFFIXES, DEPTH_SUFFIXES, read_color, read_depth
from dctnet_ros.errors import InputError
from dctnet_ros.recordings.source import Frame, Source
from dctnet_ros.settings import Settings
from dctnet_ros.stream.rig import Inputs, checked_inputs

logger = logging.getLogger(__name__)

ROLES = {
    "rgb": (("rgb", "color", "colour"), COLOR_SUFFIXES),
    "depth": (("depth",), DEPTH_SUFFIXES),
    "truth": (("truth",), DEPTH_SUFFIXES),
}
"""What each image, or folder of images, may be called, and its files' suffixes."""
CALIBRATION_NAMES = ("calibration.json", "calibration.yaml", "calibration.yml", "*camchain*.yaml")
_NS_PER_COUNT = {13: 10**6, 16: 10**3, 19: 1}
"""Unix time in milliseconds, microseconds or nanoseconds, by its number of digits."""


class Files(NamedTuple):
    """Those of one frame."""

    name: str
    rgb: Path
    depth: Path
    truth: Path | None
    calibration: Path | None
    stamps_ns: tuple[int, int] | None = None


def load_files(rgb: Path, depth: Path, lenses: Calibration | None, settings: Settings) -> Inputs:
    depth_m = read_depth(depth, settings.depth_unit_m)
    return checked_inputs(read_color(rgb), depth_m, lenses, settings.depth_is_range)


class FolderSource(Source):
    """`calibration` is a file that takes the place of the folder's own."""

    def __init__(self, path: Path, settings: Settings, calibration: Path | None = None) -> None:
        super().__init__(path, settings)
        self._calibration = cache(Calibration.load)
        self._unpaired: Counter[str] = Counter()
        shared = calibration or _calibration_in(path)
        images = {role: _images_in(path, role) for role in ROLES}
        if images["rgb"] and images["depth"]:
            self.files = self._by_stamp(images, shared) or self._by_name(images, shared)
        else:
            folders = sorted(each for each in path.glob("[!.]*") if each.is_dir())
            scenes = (
                _scene(each, calibration or _calibration_in(each) or shared) for each in folders
            )
            self.files = list(filter(None, scenes)) or list(filter(None, [_scene(path, shared)]))
        if not self.files:
            raise InputError(
                f"{path} is neither a bag nor a folder of images: expected rgb/ and depth/ with"
                " files named by stamp, or <scene>/rgb.png and <scene>/depth.png"
            )
        self.is_sequence = self.files[0].stamps_ns is not None
        if shared:
            self._calibration(shared)  # A bad one is refused once, and not at every frame.

    def frames(self, with_truth: bool = False) -> Iterator[Frame]:
        self.skipped = self._unpaired.copy()
        return (self._frame(files, with_truth) for files in self.files)

    def expected_frames(self, with_truth: bool = False) -> int:
        return sum(bool(files.truth) or not with_truth for files in self.files)

    def _frame(self, files: Files, with_truth: bool) -> Frame:
        truth = files.truth if with_truth else None
        load_truth = (lambda _: (read_depth(truth), None)) if truth else None
        return Frame(files.name, partial(self._load, files), load_truth, files.stamps_ns)

    def _load(self, files: Files) -> Inputs:
        lenses = self._calibration(files.calibration) if files.calibration else None
        return load_files(files.rgb, files.depth, lenses, self.settings)

    def _by_stamp(self, images: dict[str, dict[str, Path]], lenses: Path | None) -> list[Files]:
        """Each colour image with the nearest of the depth images that have it as their nearest."""
        try:
            colors, depths, truths = (
                sorted((_stamp_ns(name), path) for name, path in images[role].items())
                for role in ROLES
            )
        except ValueError:
            return []
        tolerance_ns = round(self.settings.sync_tolerance_s * 1e9)
        offers = [(_nearest(colors, depth[0]), depth) for depth in depths]
        offers.sort(key=lambda offer: -abs(offer[0][0] - offer[1][0]))
        files = []
        for (color_ns, color), (depth_ns, depth) in sorted(dict(offers).items()):
            if abs(color_ns - depth_ns) <= tolerance_ns:
                near = [_nearest(truths, color_ns)] if truths else []
                truth = next(
                    (path for at, path in near if abs(at - color_ns) <= tolerance_ns / 2), None
                )
                files.append(Files(color.stem, color, depth, truth, lenses, (color_ns, depth_ns)))
        if not files:
            gap_s = min(abs(color[0] - depth[0]) for color, depth in offers) / 1e9
            raise InputError(
                f"no images of {self.path} pair: their stamps are {gap_s:g}"
                f" s apart at the least, and sync_tolerance_s is {tolerance_ns / 1e9:g}"
            )
        cause = "no colour image of its own was within sync_tolerance_s"
        self._unpaired += Counter({cause: len(depths) - len(files)})
        return files

    def _by_name(self, images: dict[str, dict[str, Path]], lenses: Path | None) -> list[Files]:
        colors, depths, truths = (images[role] for role in ROLES)
        names = sorted(colors.keys() & depths.keys())
        if not names:
            raise InputError(
                f"no images of {self.path} pair: name each by its stamp in seconds, such as"
                " 1305031232.861666.png, or give the two images of a pair the same name"
            )
        logger.warning("not every image is named by a stamp, so each pair is taken on its own")
        self._unpaired += Counter({"no colour image has its name": len(depths) - len(names)})
        return [Files(name, colors[name], depths[name], truths.get(name), lenses) for name in names]


def _stamp_ns(name: str) -> int:
    """Raises ValueError for any other name. A small whole number may be a frame's number."""
    match = re.fullmatch(r"(\d{1,19})(\.\d+)?", name)
    if not match or not (match[2] or len(match[1].lstrip("0")) in _NS_PER_COUNT):
        raise ValueError(name)
    return int(Decimal(name) * _NS_PER_COUNT.get(len(match[1].lstrip("0")), 10**9))


def _nearest(stamped: list[tuple[int, Path]], stamp_ns: int) -> tuple[int, Path]:
    after = bisect(stamped, stamp_ns, key=lambda each: each[0])
    return min(stamped[max(after - 1, 0) : after + 1], key=lambda each: abs(each[0] - stamp_ns))


def _images_in(recording: Path, role: str) -> dict[str, Path]:
    """The images in the role's folder, by name. Of two with one name, the first suffix wins."""
    names, suffixes = ROLES[role]
    folders = sorted(each for each in recording.iterdir() if each.name.lower() in names)
    return _by_stem(folders[0], suffixes) if folders else {}


def _by_stem(folder: Path, suffixes: tuple[str, ...]) -> dict[str, Path]:
    files = [each for each in folder.glob("[!.]*") if each.suffix.lower() in suffixes]
    files.sort(key=lambda each: -suffixes.index(each.suffix.lower()))
    return {each.stem.lower(): each for each in files}


def _scene(folder: Path, lenses: Path | None) -> Files | None:
    rgb, depth, truth = (
        next(filter(None, map(_by_stem(folder, suffixes).get, names)), None)
        for names, suffixes in ROLES.values()
    )
    if not (rgb or depth):
        return None
    if not (rgb and depth):
        raise InputError(f"{folder} has no {'depth' if rgb else 'rgb'}.png")
    return Files(folder.resolve().name, rgb, depth, truth, lenses)


def _calibration_in(folder: Path) -> Path | None:
    return next((path for name in CALIBRATION_NAMES for path in sorted(folder.glob(name))), None)
