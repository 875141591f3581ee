"""Writes arrays into a bag as a camera driver would publish them."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rosbags.convert.converter import LATCH

from dctnet_ros.camera.camera_info import info_fields
from dctnet_ros.camera.lens import Camera
from dctnet_ros.camera.transforms import to_pose
from dctnet_ros.recordings.bags import BagWriter, Topic
from dctnet_ros.recordings.bags.messages import TRANSFORMS
from dctnet_ros.recordings.discovery import TRUTH_TOPIC
from dctnet_ros.recordings.source import Source
from dctnet_ros.settings import Settings
from dctnet_ros.stream.health import CAMERA_INFO, IMAGE
from dctnet_ros.stream.outputs import image_fields

ENCODINGS = {"uint8": "rgb8", "uint16": "16UC1", "float32": "32FC1"}
_READING = (
    *("camera", "extrinsics", "depth_unit_m", "depth_is_range"),
    *(f"{role}_{key}" for role in ("rgb", "depth") for key in ("topic", "info_topic", "rectified")),
)
READING_SETTINGS = {name: getattr(Settings(), name) for name in _READING}
"""Those that read the bag of `write_recording`, whichever camera its frames came from."""


def write_recording(source: Source, path: Path) -> None:
    """The frames of a folder, as float metres. Still scenes come a second apart."""
    with BagWriter(path) as bag:
        for index, frame in enumerate(source.frames(with_truth=True), 1):
            # To ROS, a stamp of zero is no stamp.
            color_ns, depth_ns = (max(each, 1) for each in frame.stamps_ns or (index * 10**9,) * 2)
            with source.skipping(frame):
                rgb, depth_m, rig = inputs = frame.load()
                truth = frame.load_truth and frame.load_truth(inputs)
                if rig and "/tf_static" not in bag.topics:
                    write_static_transform(bag, color_ns, "color", "depth", rig.R, rig.t)
                lens = rig.color if rig else None
                write_image(bag, "/rgb/image_raw", color_ns, "color", rgb, lens)
                view = ("depth", depth_m, rig.depth) if rig else ("color", depth_m, None)
                write_image(bag, "/depth/image_raw", depth_ns, *view)
                if truth:
                    write_image(bag, f"/{TRUTH_TOPIC}", color_ns, "color", truth[0])
        if not bag.topics:
            raise source.no_frames_error()


def write_image(
    writer: BagWriter,
    topic: str,
    stamp_ns: int,
    frame_id: str,
    pixels: NDArray[Any],
    camera: Camera | None = None,
) -> None:
    """RGB, millimetres or metres, by the array's type; and a camera_info beside it, if given."""
    header = {"header": header_fields(stamp_ns, frame_id)}
    if camera:
        info = Topic(f"{topic.rpartition('/')[0]}/camera_info", CAMERA_INFO)
        writer.write(info, stamp_ns, header | info_fields(camera))
    fields = image_fields(pixels, ENCODINGS[pixels.dtype.name])
    writer.write(Topic(topic, IMAGE), stamp_ns, header | fields)


def write_static_transform(
    writer: BagWriter,
    stamp_ns: int,
    parent: str,
    child: str,
    rotation: NDArray[np.float64],
    translation_m: NDArray[np.float64],
    topic: str = "/tf_static",
) -> None:
    """X_parent = rotation · X_child + translation_m."""
    pose = to_pose(rotation, translation_m)
    transform = {
        "header": header_fields(stamp_ns, parent),
        "child_frame_id": child,
        "transform": {
            "translation": dict(zip("xyz", pose[:3], strict=True)),
            "rotation": dict(zip("xyzw", pose[3:], strict=True)),
        },
    }
    writer.write(Topic(topic, TRANSFORMS, qos=tuple(LATCH)), stamp_ns, {"transforms": [transform]})


def header_fields(stamp_ns: int, frame_id: str) -> dict[str, Any]:
    sec, nanosec = divmod(stamp_ns, 1_000_000_000)
    return {"stamp": {"sec": sec, "nanosec": nanosec}, "frame_id": frame_id}
