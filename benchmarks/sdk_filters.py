"""librealsense's spatial and temporal filters at their defaults, which are the peer to beat."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyrealsense2 as rs

from dctnet_ros.camera.codecs import encode_millimetres
from dctnet_ros.camera.lens import Camera

D435_BASELINE_MM = 50


class Depth(NamedTuple):
    stamp_s: float
    """The instant that it shows."""
    metres: np.ndarray


def through_librealsense(
    depths: list[Depth], camera: Camera, in_disparity: bool = False
) -> Iterator[Depth]:
    """A software device feeds the SDK's own filters, so no camera is needed.

    They smooth far surfaces better `in_disparity`, where their thresholds grow with distance.
    """
    device, lens, stream = rs.software_device(), rs.intrinsics(), rs.video_stream()
    (lens.fx, _, lens.ppx), (_, lens.fy, lens.ppy), _ = camera.K
    lens.width, lens.height = stream.width, stream.height = camera.width, camera.height
    stream.type, stream.fmt, stream.intrinsics = rs.stream.depth, rs.format.z16, lens
    stream.fps, stream.bpp = 30, 2
    sensor, queue = device.add_sensor("depth"), rs.frame_queue(1, keep_frames=True)
    profile = sensor.add_video_stream(stream)
    sensor.add_read_only_option(rs.option.depth_units, 0.001)
    filters = [rs.spatial_filter(), rs.temporal_filter()]
    if in_disparity:
        sensor.add_read_only_option(rs.option.stereo_baseline, D435_BASELINE_MM)
        filters = [rs.disparity_transform(True), *filters, rs.disparity_transform(False)]
    sensor.open(profile)
    sensor.start(queue)
    for number, (stamp_s, metres) in enumerate(depths):
        frame = rs.software_video_frame()
        frame.pixels, frame.bpp, frame.stride = encode_millimetres(metres), 2, 2 * camera.width
        frame.timestamp, frame.frame_number, frame.depth_units = 1e3 * stamp_s, number, 0.001
        frame.profile = profile.as_video_stream_profile()
        sensor.on_video_frame(frame)
        filtered = queue.wait_for_frame()
        for each in filters:
            filtered = each.process(filtered)
        yield Depth(stamp_s, np.asarray(filtered.get_data()) / np.float32(1000))
    sensor.stop()
    sensor.close()
