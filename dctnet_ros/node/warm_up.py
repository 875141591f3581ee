"""Loads the compiled loops before the first real frame has to wait for them."""

import numpy as np

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.lens import Camera
from dctnet_ros.upsampler import Upsampler


def warm_up(upsample: Upsampler) -> None:
    color = Camera(128, 96, (100.0, 0.0, 63.5, 0.0, 100.0, 47.5, 0.0, 0.0, 1.0))
    calibration = Calibration(color.scaled(64, 48), color, np.eye(3), np.array([0.03, 0.0, 0.0]))
    depth_m = np.ones((48, 64), np.float32)
    prepared = upsample.prepare(np.zeros((96, 128, 3), np.uint8), depth_m, calibration)
    if upsample.backend.name != "tensorrt":  # It would build an engine for this size.
        upsample.refine(prepared)
