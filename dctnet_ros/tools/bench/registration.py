"""The speed of registration, beside OpenCV's. Both run on one thread."""

from pathlib import Path

import cv2
import numpy as np

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.codecs import encode_millimetres
from dctnet_ros.camera.files import read_color, read_depth
from dctnet_ros.errors import InputError
from dctnet_ros.registration.registrar import Registrar
from dctnet_ros.simulation.demo_scene import MotorcycleScene, demo_rig
from dctnet_ros.tools.bench.pipeline import AZURE_KINECT_SIZES
from dctnet_ros.tools.bench.timing import median_ms


def time_registration(pair: Path | None, seconds: float) -> dict[str, float | str]:
    """On a folder's color.*, depth.png and calibration.json, or else on the demo's scene."""
    peer = getattr(getattr(cv2, "rgbd", None), "registerDepth", getattr(cv2, "registerDepth", None))
    if peer is None:
        raise ModuleNotFoundError("this OpenCV has no registerDepth")
    if pair:
        rig = Calibration.load(pair / "calibration.json")
        color = next(pair.glob("color.*"), None)
        if color is None:
            raise InputError(f"{pair} has no color.jpg or color.png")
        rgb, depth_m = read_color(color), read_depth(pair / "depth.png")
    else:
        rig = demo_rig(*AZURE_KINECT_SIZES)
        rgb, depth_m, _ = MotorcycleScene(rig).shot(0, np.random.default_rng(0))
    register, depth_mm = Registrar(), encode_millimetres(depth_m)
    motion = np.vstack([np.column_stack([rig.R, rig.t]), [0, 0, 0, 1]])
    arguments = rig.depth.K, rig.color.K, rig.color.D, motion, depth_mm, rgb.shape[1::-1]
    return {
        "pair": pair.name if pair else "simulated",
        "ms": median_ms(lambda: register(rgb, depth_mm, rig), seconds),
        "opencv_ms": median_ms(lambda: peer(*arguments, depthDilation=True), seconds),
    }
