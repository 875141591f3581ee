"""Bags of a box before a wall, whose depth from any camera is known exactly."""

import numpy as np

from dctnet_ros.camera.lens import Camera
from dctnet_ros.cli.main import app
from dctnet_ros.recordings.bags import Bag, BagWriter
from dctnet_ros.recordings.camera_bag import write_image, write_static_transform

START_NS = 1_700_000_000 * 10**9
MS = 1_000_000
PERIOD_NS = 33 * MS
POSITIONS_M = {"color": 0.0, "tof": -0.05, "lidar": 0.1}
"""Along the colour camera's x axis."""


def camera(width):
    height, focal = width * 3 // 4, width * 0.8
    return Camera(width, height, [focal, 0, (width - 1) / 2, 0, focal, (height - 1) / 2, 0, 0, 1])


def view(width, frame="color", index=0):
    """Metres. The box moves sideways from frame to frame."""
    x, y = np.moveaxis(camera(width).rays(), -1, 0)
    box = (np.abs(x + POSITIONS_M[frame] - index % 8 * 0.05 + 0.2) < 0.25) & (np.abs(y) < 0.25)
    return np.where(box, 1, 2).astype(np.float32)


def color(width, index=0):
    return np.where(view(width, index=index)[..., None] < 2, (220, 90, 40), 60).astype(np.uint8)


def write_color(writer, stamp_ns, index=0, width=128):
    write_image(writer, "/rgb/image_raw", stamp_ns, "color", color(width, index), camera(width))


def write_depth(writer, stamp_ns, index=0, width=32, frame="tof", name="depth", info=True):
    depth_mm = (1000 * view(width, frame, index)).astype(np.uint16)
    lens = camera(width) if info else None
    write_image(writer, f"/{name}/image_raw", stamp_ns, frame, depth_mm, lens)


def write_tf(writer, stamp_ns=START_NS, topic="/tf_static"):
    """Through a base frame, as a robot's description has it."""
    for frame, x_m in POSITIONS_M.items():
        position_m = np.array([x_m + 0.3, 0, 0.5])
        write_static_transform(writer, stamp_ns, "base", frame, np.eye(3), position_m, topic)


def record(path, frames=6, truth=None, offset_ns=MS, tf=write_tf, **depth):
    """`truth` and `depth` are arguments of `write_depth`."""
    with BagWriter(path) as writer:
        if tf:
            tf(writer)
        for index in range(frames):
            stamp_ns = START_NS + index * PERIOD_NS
            write_color(writer, stamp_ns, index)
            write_depth(writer, stamp_ns + offset_ns, index, **depth)
            if truth is not None:
                same_view = {"width": 128, "frame": "color", "info": False, "name": "depth_truth"}
                write_depth(writer, stamp_ns, index, **same_view | truth)
    return path


def rewrite(source, path, change):
    """Copy a bag through `change(records) -> records`."""
    with Bag(source) as bag, BagWriter(path) as writer:
        for topic in bag.topics.values():
            writer.add_topic(topic)
        for each in change(list(bag.records())):
            writer.copy(each)
    return path


def dctnet(*arguments):
    """Run a command in this process, so that its errors are raised."""
    app([str(argument) for argument in arguments], standalone_mode=False)


def cut_images(topic, indices):
    """A `change` that truncates the topic's messages with these indices."""

    def change(records):
        positions = [at for at, each in enumerate(records) if each.topic == topic]
        for at in (positions[index] for index in indices):
            records[at] = records[at]._replace(payload=records[at].payload[:100])
        return records

    return change
