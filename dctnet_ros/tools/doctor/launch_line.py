"""The launch line that suits a camera."""

import json
import posixpath
import shlex
from pathlib import Path
from typing import Any

from dctnet_ros.recordings import BagSource
from dctnet_ros.recordings.discovery import CameraTopics
from dctnet_ros.recordings.feed import RigReader
from dctnet_ros.settings import PRESETS, Settings
from dctnet_ros.settings.files import COLOR_FRAMES
from dctnet_ros.stream.rig import Rig


def with_preset(source: BagSource, settings: Settings, params: Path | None) -> Settings:
    """`settings`, over the preset of the driver whose topics `source` has, if there is one."""
    rgb, depth = source.topics.rgb, source.topics.depth
    frame_id = source.bag.first(rgb.name).header.frame_id
    for name in () if settings.camera else PRESETS:
        preset = Settings.load(camera=name)
        # Any camera may use the node's default names, so then its frame must tell.
        is_distinct = preset.topics() != Settings().topics() or frame_id.endswith(
            COLOR_FRAMES[name]
        )
        if is_distinct and _namespace(source.topics, preset) is not None:
            found = {"camera": name, "rgb_topic": rgb.base, "depth_topic": depth.base}
            return Settings.load(params, **_changes(Settings.load(params), settings) | found)
    return settings


def launch_line(source: BagSource, params: Path | None) -> str:
    """For a shell. It names only what the preset and the parameter file don't already say."""
    settings = source.settings
    unaided = Settings.load(params, camera=settings.camera or None)
    namespace = _namespace(source.topics, unaided) or ""
    sources = {"camera": settings.camera, "params_file": params, "namespace": namespace}
    arguments: dict[str, Any] = {name: str(value) for name, value in sources.items() if value}
    arguments |= _changes(unaided, settings, namespace)
    if not settings.extrinsics and _has_unread_transforms(source) and source.extrinsics():
        arguments["extrinsics"] = [round(value, 9) for value in source.extrinsics()]
    words = [
        f"{name}:={value if isinstance(value, str) else json.dumps(value)}"
        for name, value in arguments.items()
    ]
    return shlex.join(["ros2", "launch", "dctnet_ros", "dctnet.launch.py", *words])


def _namespace(topics: CameraTopics, settings: Settings) -> str | None:
    """The namespace in which `settings` subscribes to both images, or None if there is none."""
    found = [_resolved(image.base) for image in (topics.rgb, topics.depth)]
    wanted = settings.rgb_topic, settings.depth_topic
    namespace = found[0].removesuffix(_resolved(wanted[0]))
    return namespace if [_resolved(topic, namespace) for topic in wanted] == found else None


def _has_unread_transforms(source: BagSource) -> bool:
    """Whether the extrinsics may come from a topic other than the two that the node reads."""
    rgb, depth = source.topics.rgb, source.topics.depth
    reader = RigReader(source.bag, Rig(source.settings), rgb, depth)
    return bool(reader.topics - {rgb.info, depth.info, "/tf_static", "/tf"})


def _changes(before: Settings, after: Settings, namespace: str = "") -> dict[str, Any]:
    def meaning(name: str, value: Any) -> Any:
        return _resolved(value, namespace) if name.endswith("_topic") else value

    old = before.parameters()
    return {
        name: new
        for name, new in after.parameters().items()
        if meaning(name, new) != meaning(name, old[name])
    }


def _resolved(topic: str, namespace: str = "") -> str:
    return posixpath.join("/", namespace, topic)
