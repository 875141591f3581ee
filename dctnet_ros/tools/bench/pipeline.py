"""The speed of the whole `Upsampler` call, and of its peers on the same frames."""

from functools import cache
from statistics import median
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.codecs import encode_millimetres
from dctnet_ros.runtime.backend import Size
from dctnet_ros.simulation.demo_scene import MotorcycleScene, Shot, demo_rig
from dctnet_ros.simulation.sensor import Sensor
from dctnet_ros.tools.bench.timing import durations_ms, median_ms
from dctnet_ros.tools.evaluate import baselines
from dctnet_ros.upsampler import Upsampler

VGA, HD = Size(640, 480), Size(1280, 720)
AZURE_KINECT_SIZES = HD, Size(640, 576)
SIZES = (VGA, HD, Size(1920, 1080), Size(3840, 2160))


def frame_at(size: Size) -> tuple[NDArray[np.uint8], NDArray[np.uint16]]:
    """The demo's scene, with depth from a simulated sensor a quarter as wide."""
    shot = _shot()
    truth_m = np.asarray(cv2.resize(shot.truth_m, size, interpolation=cv2.INTER_NEAREST))
    depth_m = Sensor(magnification=4).measure(truth_m, np.random.default_rng(0))
    return np.asarray(cv2.resize(shot.rgb, size)), encode_millimetres(depth_m)


def time_pipeline(upsample: Upsampler, size: Size, seconds: float) -> dict[str, Any]:
    """The stage `infer` is the back end's call, with its copies to and from a GPU."""
    frame, stages = frame_at(size), []
    durations = durations_ms(lambda: stages.append(upsample(*frame).stage_ms), seconds)
    return {
        "runs": len(durations),
        "ms": median(durations),
        "p99_ms": float(np.percentile(durations, 99)),
        "ns_per_pixel": 1e6 * median(durations) / (size.width * size.height),
        "stage_ms": {name: median(each[name] for each in stages[1:]) for name in stages[0]},
        "precision": upsample.backend.precision,
    }


def time_filters(upsample: Upsampler, size: Size, seconds: float) -> dict[str, float]:
    """OpenCV's guided filters, from depth that is already on the output's grid."""
    if not hasattr(cv2, "ximgproc"):
        raise ModuleNotFoundError("this OpenCV has no contrib modules")
    pair = upsample.prepare(*frame_at(size)).pair
    return {
        "smoother_ms": median_ms(lambda: baselines.smoother(pair), seconds),
        "joint_bilateral_ms": median_ms(lambda: baselines.joint_bilateral(pair), seconds),
    }


@cache
def _shot() -> Shot:
    return MotorcycleScene(demo_rig(VGA, (160, 120))).shot(0, np.random.default_rng(0))
