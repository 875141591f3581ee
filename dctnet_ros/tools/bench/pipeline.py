"""The speed of the whole `Upsampler` call on a stream, and of OpenCV's tools on the same frames."""

from collections.abc import Iterator
from functools import cache
from itertools import count, cycle
from statistics import median
from typing import Any

import cv2
import numpy as np

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.codecs import encode_millimetres
from dctnet_ros.registration.registrar import Registrar
from dctnet_ros.runtime.backend import Size
from dctnet_ros.simulation.demo_scene import MotorcycleScene, demo_rig
from dctnet_ros.simulation.moving_scene import Shot
from dctnet_ros.simulation.sensor import Sensor
from dctnet_ros.stream.rig import Inputs
from dctnet_ros.tools.bench.timing import durations_ms, median_ms
from dctnet_ros.tools.evaluate import baselines
from dctnet_ros.tools.evaluate.flatness import assumed_lens
from dctnet_ros.upsampler import Upsampler

VGA, HD = Size(640, 480), Size(1280, 720)
AZURE_KINECT_SIZES = HD, Size(640, 576)
PHONE_SIZE, PHONE_MAGNIFICATION = Size(1920, 1440), 7.5
SIZES = (VGA, HD, Size(1920, 1080), Size(3840, 2160))

_PERIOD_S, _DEPTH_LATER_S = 1 / 30, 0.005
_PAN_STEPS = (0, 1, 2, 3, 4, 3, 2, 1)
_PAN_RAD = np.radians(15) * _PERIOD_S
_SETTLING_FRAMES = 8
_SETTLING_S = 3.0
"""Self-alignment works harder at the start of a stream."""


def simulated_frame(size: Size, magnification: float = 4) -> Inputs:
    """The demo's scene, with depth that shows the colour's view."""
    shot = _shot()
    truth_m = np.asarray(cv2.resize(shot.truth_m, size, interpolation=cv2.INTER_NEAREST))
    depth_m = Sensor(magnification=magnification).measure(truth_m, np.random.default_rng(0))
    return Inputs(np.asarray(cv2.resize(shot.rgb, size)), depth_m, None)


def simulated_azure_kinect() -> Inputs:
    rig = demo_rig(*AZURE_KINECT_SIZES)
    shot = MotorcycleScene(rig).shot(0, np.random.default_rng(0))
    return Inputs(shot.rgb, shot.depth_m, rig)


def time_stream(upsample: Upsampler, frame: Inputs, seconds: float) -> dict[str, Any]:
    """With every stage on. The stage `infer` includes the copies to and from a GPU."""
    calls, stages = panning(frame), []
    upsample.reset()
    for _ in range(_SETTLING_FRAMES):
        upsample(*next(calls))
    durations_ms(lambda: upsample(*next(calls)), min(seconds, _SETTLING_S))
    durations = durations_ms(lambda: stages.append(upsample(*next(calls)).stage_ms), seconds)
    return {
        "runs": len(durations),
        "ms": median(durations),
        "p99_ms": float(np.percentile(durations, 99)),
        "ns_per_pixel": 1e6 * median(durations) / frame.rgb[..., 0].size,
        "stage_ms": {name: median(each.get(name, 0) for each in stages) for name in stages[-1]},
        "precision": upsample.backend.precision,
    }


def time_filter(name: str, frame: Inputs, seconds: float) -> float:
    """One of the `baselines` that OpenCV's contrib modules give, from registered depth."""
    if not hasattr(cv2, "ximgproc"):
        raise ModuleNotFoundError("this OpenCV has no contrib modules")
    baseline, pair = getattr(baselines, name), Registrar()(*frame)
    return median_ms(lambda: baseline(pair), seconds)


def time_register_depth(frame: Inputs, rig: Calibration, seconds: float) -> float:
    """With dilation, without which its result is full of cracks."""
    peer = getattr(getattr(cv2, "rgbd", None), "registerDepth", getattr(cv2, "registerDepth", None))
    if peer is None:
        raise ModuleNotFoundError("this OpenCV has no registerDepth")
    motion = np.vstack([np.column_stack([rig.R, rig.t]), [0, 0, 0, 1]])
    depth_mm, size = encode_millimetres(frame.depth_m), frame.rgb.shape[1::-1]
    arguments = rig.depth.K, rig.color.K, rig.color.D, motion, depth_mm, size
    return median_ms(lambda: peer(*arguments, depthDilation=True), seconds)


def panning(frame: Inputs) -> Iterator[tuple[Any, ...]]:
    """The arguments of endless calls. The frame slides to and fro, so there is motion to follow."""
    rig = frame.calibration or Calibration.registered(assumed_lens(*frame.rgb.shape[1::-1]))
    views = [
        [
            np.roll(image, round(step * _PAN_RAD * lens.focal_px * image.shape[1] / lens.width), 1)
            for image, lens in (
                (frame.rgb, rig.color),
                (encode_millimetres(frame.depth_m), rig.depth),
            )
        ]
        for step in range(max(_PAN_STEPS) + 1)
    ]
    for index, step in zip(count(1), cycle(_PAN_STEPS)):
        yield *views[step], rig, 1.0, (index * _PERIOD_S, index * _PERIOD_S + _DEPTH_LATER_S)


@cache
def _shot() -> Shot:
    return MotorcycleScene(demo_rig(VGA, (160, 120))).shot(0, np.random.default_rng(0))
