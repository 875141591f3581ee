"""Writes arrays into a bag as a camera driver would publish them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from rosbags.convert.converter import LATCH

from dctnet_ros.camera.camera_info import info_fields
from dctnet_ros.camera.lens import Camera
from dctnet_ros.camera.transforms import to_pose
from dctnet_ros.recordings.bags import BagWriter, Topic
from dctnet_ros.recordings.bags.messages import TRANSFORMS
from dctnet_ros.stream.health import CAMERA_INFO, IMAGE
from dctnet_ros.stream.outputs import image_fields

ENCODINGS = {"uint8": "rgb8", "uint16": "16UC1", "float32": "32FC1"}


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
