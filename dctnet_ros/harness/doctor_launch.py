"""The launch line that suits a camera."""

import json
import shlex
from pathlib import Path
from typing import Any

from dctnet_ros.harness.sources import BagSource
from dctnet_ros.harness.sources.feed import RigReader
from dctnet_ros.settings import PRESETS, Settings
from dctnet_ros.stream.rig import Rig

# This driver's topics have the node's default names, so only its frame tells it from any other.
_COLOR_FRAMES = {"azure_kinect": "rgb_camera_link"}


def with_preset(source: BagSource, settings: Settings) -> Settings:
    """`settings`, over the preset of the driver whose topics `source` has, if there is one."""
    rgb, depth = source.topics.rgb, source.topics.depth
    frame_id = source.bag.first(rgb.name).header.frame_id
    for preset in (Settings.load(camera=name) for name in (() if settings.camera else PRESETS)):
        if (
            _rooted(rgb.base).endswith(_rooted(preset.rgb_topic))
            and _rooted(depth.base).endswith(_rooted(preset.depth_topic))
            and frame_id.endswith(_COLOR_FRAMES.get(preset.camera, ""))
        ):
            found = {"camera": preset.camera, "rgb_topic": rgb.base, "depth_topic": depth.base}
            return Settings.from_parameters(_changes(Settings(), settings) | found)
    return settings


def launch_line(source: BagSource, params: Path | None) -> str:
    """For a shell. It names only what the preset and the parameter file don't already say."""
    settings = source.settings
    arguments: dict[str, Any] = {"camera": settings.camera, "params_file": params}
    arguments = {name: str(value) for name, value in arguments.items() if value}
    arguments |= _changes(Settings.load(params, camera=settings.camera or None), settings)
    reader = RigReader(source.bag, Rig(settings), source.topics.rgb, source.topics.depth)
    transforms = reader.topics - {source.topics.rgb.info, source.topics.depth.info}
    if transforms - {"/tf_static"} and not settings.extrinsics and source.extrinsics():
        # The node reads only /tf_static.
        arguments["extrinsics"] = [round(value, 9) for value in source.extrinsics()]
    words = [
        f"{name}:={value if isinstance(value, str) else json.dumps(value)}"
        for name, value in arguments.items()
    ]
    return shlex.join(["ros2", "launch", "dctnet_ros", "dctnet.launch.py", *words])


def _changes(before: Settings, after: Settings) -> dict[str, Any]:
    def is_same(name: str, old: Any, new: Any) -> bool:
        return bool(_rooted(old) == _rooted(new) if name.endswith("_topic") else old == new)

    old = before.parameters()
    return {
        name: new for name, new in after.parameters().items() if not is_same(name, old[name], new)
    }


def _rooted(topic: str) -> str:
    return "/" + topic.lstrip("/")
