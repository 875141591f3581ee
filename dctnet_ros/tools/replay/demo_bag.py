"""Records the demo's scene as a camera driver would publish it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.codecs import encode_millimetres
from dctnet_ros.recordings.bags import BagWriter
from dctnet_ros.recordings.camera_bag import write_image, write_static_transform
from dctnet_ros.recordings.discovery import TRUTH_TOPIC
from dctnet_ros.simulation.demo_scene import MotorcycleScene
from dctnet_ros.tools.progress import progress

RATE_HZ = 30
_START_NS = 1_700_000_000 * 10**9
_COLOR_FRAME = "rgb_optical_frame"
_DEPTH_AGE_NS = 12_000_000
"""The two cameras are not triggered together."""


def write_demo_bag(path: Path, rig: Calibration, frames: int, with_truth: bool = True) -> None:
    scene, rng = MotorcycleScene(rig), np.random.default_rng(0)

    def images(index: int) -> list[NDArray[Any]]:
        shot = scene.shot(index / RATE_HZ, rng, _DEPTH_AGE_NS / 1e9)
        return [shot.rgb, *map(encode_millimetres, [shot.depth_m] + [shot.truth_m] * with_truth)]

    write_stream(path, rig, frames, images)


def write_stream(
    path: Path, rig: Calibration, frames: int, images: Callable[[int], Sequence[NDArray[Any]]]
) -> None:
    """`images` gives a frame's colour, depth and any truth.

    Depth gets a frame of its own, and TF, when the rig has it beside the colour camera.
    """
    depth_frame = "depth_optical_frame" if rig.t.any() else _COLOR_FRAME
    with BagWriter(path) as bag, progress("recording", frames) as bar:
        if depth_frame != _COLOR_FRAME:
            write_static_transform(
                bag, _START_NS - _DEPTH_AGE_NS, _COLOR_FRAME, depth_frame, rig.R, rig.t
            )
        for index in range(frames):
            rgb, depth, *truth = images(index)
            stamp_ns = _START_NS + index * 10**9 // RATE_HZ
            depth_ns = stamp_ns - _DEPTH_AGE_NS
            write_image(bag, "/depth/image_raw", depth_ns, depth_frame, depth, rig.depth)
            write_image(bag, "/rgb/image_raw", stamp_ns, _COLOR_FRAME, rgb, rig.color)
            if truth:
                write_image(bag, f"/{TRUTH_TOPIC}", stamp_ns, _COLOR_FRAME, truth[0])
            bar.update()
