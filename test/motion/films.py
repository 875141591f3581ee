"""Short simulated recordings, and ways to play them."""

import cv2
import numpy as np
from camera.raycast import lens, rig

from dctnet_ros import Calibration, Upsampler
from dctnet_ros.camera.files import read_color, read_depth
from dctnet_ros.simulation.moving_scene import MovingScene, Solid, furnished_room
from dctnet_ros.simulation.sensor import Sensor

RIG = rig(lens(128, 96, 100), lens(256, 192, 210), t=(-0.032, 0, 0))
PERSON = Solid((-0.5, 0.2, 1.2), (0.25, 0.9, 0.15), (200, 60, 60), 0.4, (1.2, 0, 0), is_round=True)
SENSOR = Sensor(magnification=2)


def still(_time_s):
    return np.zeros(6)


def room(seed=0, **options):
    return furnished_room(np.random.default_rng(seed), **options)


def film(solids, path, frames, depth_age_s=0.0, light=1.0, sensor=SENSOR, calibration=RIG):
    """(time, shot) at 30 Hz. `frames` is a count, or the numbers of those that arrive."""
    scene, rng = MovingScene(calibration, solids, path, sensor, light), np.random.default_rng(0)
    times_s = (np.arange(frames) if np.isscalar(frames) else np.array(frames)) / 30
    return [(time_s, scene.shot(time_s, rng, depth_age_s)) for time_s in times_s]


def play(shots, gap_s=0.0, calibration=RIG, upsample=None, **options):
    """Each frame, prepared. Depth's stamp is `gap_s` before colour's."""
    upsample = upsample or Upsampler(**options)
    return [upsample.prepare(s.rgb, s.depth_m, calibration, (t, t - gap_s)) for t, s in shots]


def turned(calibration, error_deg):
    """A calibration that needs a further turn of `error_deg` about colour's axes."""
    R = cv2.Rodrigues(-np.radians(error_deg, dtype=float))[0] @ calibration.R
    return Calibration(calibration.depth, calibration.color, R, calibration.t)


def wrong_share(prepared, shot):
    """Of the registered pixels, those more than 3 % from the truth."""
    error = np.abs(prepared.pair.depth_m / shot.truth_m - 1)
    return np.mean(error[np.isfinite(error)] > 0.03)


def real_frames(folder, unit_m=0.001):
    """The arguments of a call, for each frame of a folder of rgb/ and depth/ named by stamp."""
    file = folder / "calibration.json"
    guess = Calibration.registered(lens(640, 480, 537.3))
    calibration = Calibration.load(file) if file.exists() else guess
    pairs = zip(*(sorted((folder / name).iterdir()) for name in ("rgb", "depth")), strict=True)
    return [
        (read_color(a), read_depth(b, unit_m), calibration, (float(a.stem), float(b.stem)))
        for a, b in pairs
    ]
