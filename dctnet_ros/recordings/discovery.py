"""Finds a camera's topics among those of a bag or a live graph."""

import logging
import posixpath
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from dctnet_ros.camera.codecs import encoding_of
from dctnet_ros.errors import InputError
from dctnet_ros.settings import PRESETS, Settings
from dctnet_ros.stream.health import CAMERA_INFO, POINT_CLOUD, TRANSPORT_TYPES

logger = logging.getLogger(__name__)
FirstMessage = Callable[[str], Any]

TRUTH_TOPIC = "depth_truth/image_raw"
DEPTH_FORMATS = re.compile(r"16UC1|32FC1|mono16|compressedDepth")
NEVER_INPUT = re.compile(r"(^|/)depth_(hr|truth)/")
NEVER_DEPTH = re.compile(r"\b(ir|infra\w*|amplitude|confidence|intensity|thermal|disparity)\b")
DERIVED = re.compile(r"\b(aligned|to|registered|colorized|debug|mask|segmentation)\b")
ROLE_NAMES = {"rgb": "colour", "depth": "depth", "truth": "truth"}


@dataclass(frozen=True)
class ImageTopic:
    """An image stream under its full name, and the camera_info that belongs to it, if any."""

    name: str
    info: str | None = None
    is_cloud: bool = False

    @property
    def transport(self) -> str:
        last = posixpath.basename(self.name)
        if self.is_cloud:
            return "points"
        return last if last in TRANSPORT_TYPES.keys() - {"points"} else "raw"

    @property
    def base(self) -> str:
        return self.name if self.is_cloud else self.name.removesuffix(f"/{self.transport}")

    @property
    def is_named_rectified(self) -> bool:
        return "rect" in posixpath.basename(self.base).split("_")


@dataclass(frozen=True)
class CameraTopics:
    rgb: ImageTopic
    depth: ImageTopic
    truth: ImageTopic | None

    def with_rectification(self, settings: Settings) -> Settings:
        """`settings`, with images that are named as rectified taken to be so."""
        return replace(
            settings,
            rgb_rectified=settings.rgb_rectified or self.rgb.is_named_rectified,
            depth_rectified=settings.depth_rectified or self.depth.is_named_rectified,
        )

    def configure(self, settings: Settings) -> Settings:
        """`settings`, made to subscribe to these topics."""
        settings = replace(
            self.with_rectification(settings),
            rgb_topic=self.rgb.base,
            rgb_transport=self.rgb.transport,
            depth_topic=self.depth.base,
            depth_transport=self.depth.transport,
        )
        beside = settings.topics()
        infos: dict[str, Any] = {
            f"{role}_topic": info
            for role, info in (("rgb_info", self.rgb.info), ("depth_info", self.depth.info))
            if info and info != beside[role]
        }
        return replace(settings, **infos)


def find_topics(
    types: Mapping[str, str],
    first_message: FirstMessage,
    settings: Settings,
    truth_topic: str | None = None,
) -> CameraTopics:
    """The topics that `settings` names, in any namespace, or else the only ones that fit.

    `types` maps the topics that have messages to their types. `first_message` may return None.
    Raises InputError, with the candidates, when there are none or several.
    """
    finder = _Finder(types, cache(first_message))
    rgb, depth = finder.input("rgb", settings), finder.input("depth", settings)
    truth = finder.named("truth", truth_topic or TRUTH_TOPIC, required=bool(truth_topic))
    logger.info("colour from %s, depth from %s", rgb.name, depth.name)
    return CameraTopics(
        finder.with_info(rgb, settings.rgb_info_topic),
        finder.with_info(depth, settings.depth_info_topic or _preset_depth_info(rgb, depth)),
        finder.with_info(truth) if truth else None,
    )


class _Finder:
    def __init__(self, types: Mapping[str, str], first_message: FirstMessage) -> None:
        self._types, self._first_message = types, first_message
        names = sorted(name for name, kind in types.items() if kind in TRANSPORT_TYPES.values())
        self._images = [ImageTopic(name, is_cloud=types[name] == POINT_CLOUD) for name in names]
        if all(image.is_cloud for image in self._images):
            others = ", ".join(sorted(types)[:12]) or "none"
            raise InputError(f"there are no image topics (topics with messages: {others})")

    def input(self, role: str, settings: Settings) -> ImageTopic:
        wanted, transport = (getattr(settings, f"{role}_{key}") for key in ("topic", "transport"))
        is_given = bool(settings.camera) or wanted != getattr(Settings(), f"{role}_topic")
        if is_given:
            wanted = settings.topics()[role] if transport == "points" else wanted
            if named := self.named(role, wanted, True, transport):
                return named
        ranks = {
            image: self._rank(role, image)
            for image in self._images
            if image.is_cloud or transport != "points"
        }
        best = min(filter(None, ranks.values()), default=0)
        if not best:
            raise InputError(f"there is no {ROLE_NAMES[role]} image topic ({self._listing()})")
        return _only(role, [image for image, rank in ranks.items() if rank == best], transport)

    def named(
        self, role: str, wanted: str, required: bool, transport: str = "raw"
    ) -> ImageTopic | None:
        exact = [each for each in self._images if _is_same(wanted, each.name, each.base)]
        matches = exact or [each for each in self._images if _ends_with(each.base, wanted)]
        if required and not matches:
            raise InputError(f"there is no image on {wanted} ({self._listing()})")
        return _only(role, matches, transport) if matches else None

    def with_info(self, image: ImageTopic, wanted: str = "") -> ImageTopic:
        """The camera_info that is wanted, or beside the image, or alone in the image's frame."""
        infos = [name for name, kind in self._types.items() if kind == CAMERA_INFO]
        if wanted:
            matches = [name for name in infos if _ends_with(name, wanted)]
            matches.sort(key=lambda name: len(posixpath.commonprefix([name, image.name])))
            return replace(image, info=matches[-1] if matches else None)
        if (beside := posixpath.join(posixpath.dirname(image.base), "camera_info")) in infos:
            return replace(image, info=beside)
        frame = self._frame(image.name)
        taken = {posixpath.dirname(each.base) + "/camera_info" for each in self._images}
        matches = [name for name in infos if name not in taken and self._frame(name) == frame]
        return replace(image, info=matches[0] if frame and len(matches) == 1 else None)

    def _rank(self, role: str, image: ImageTopic) -> int:
        """1 for the likeliest topics, more for the others, and 0 for those that can't serve."""
        words = re.sub(r"[_/]", " ", image.base.lower())
        message = self._first_message(image.name)
        if image.is_cloud:  # Only where there is no depth image, and only an organised one.
            is_usable = role == "depth" and message and not NEVER_INPUT.search(image.name)
            return 4 + bool(DERIVED.search(words)) if is_usable and message.height > 1 else 0
        encoding = ""
        with suppress(InputError):
            encoding = encoding_of(message)
        # A bare format such as "png" says nothing of the pixels, so the name decides.
        is_bare = encoding == getattr(message, "format", "") and ";" not in encoding
        is_depth = bool(DEPTH_FORMATS.search(encoding)) or (is_bare and _is_named_depth(image))
        is_infrared = bool(NEVER_DEPTH.search(words))
        if NEVER_INPUT.search(image.name) or (is_depth if role == "rgb" else is_infrared):
            return 0
        if role == "depth":  # At last one that is only named so: decoding will say what is wrong.
            return 1 + bool(DERIVED.search(words)) if is_depth else 3 * _is_named_depth(image)
        return 1 + bool(DERIVED.search(words) or _is_named_depth(image)) + 2 * is_infrared

    def _frame(self, name: str) -> str:
        message = self._first_message(name)
        return "" if message is None else str(message.header.frame_id)

    def _listing(self) -> str:
        return "image topics: " + ", ".join(image.name for image in self._images)


def _only(role: str, candidates: list[ImageTopic], transport: str) -> ImageTopic:
    bases = sorted({image.base for image in candidates})
    if len(bases) > 1:
        raise InputError(
            f"several topics could be the {ROLE_NAMES[role]}: {', '.join(bases)}. "
            f"Choose with --{role}-topic" + (" or --camera" if role != "truth" else "")
        )
    return min(candidates, key=lambda image: (transport, *TRANSPORT_TYPES).index(image.transport))


def _preset_depth_info(rgb: ImageTopic, depth: ImageTopic) -> str:
    """Where the driver with these topics keeps the camera_info that is true for its depth."""
    for preset in (Settings.load(camera=name) for name in PRESETS):
        if _ends_with(rgb.base, preset.rgb_topic) and _ends_with(depth.base, preset.depth_topic):
            return preset.depth_info_topic
    return ""


def _is_named_depth(image: ImageTopic) -> bool:
    return any("depth" in re.split(r"_(?!camera)", part) for part in image.base.split("/")[-2:])


def _is_same(wanted: str, *names: str) -> bool:
    return wanted.strip("/") in (name.strip("/") for name in names)


def _ends_with(name: str, wanted: str) -> bool:
    return f"/{name}".endswith("/" + wanted.strip("/"))
