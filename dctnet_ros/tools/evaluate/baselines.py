"""What a user gets without DCTNet. Each takes the registered pair and returns metres."""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import is_known
from dctnet_ros.camera.noise import estimate_noise
from dctnet_ros.registration.holes import Depth, fill_nearest
from dctnet_ros.registration.registrar import RegisteredPair

SMOOTHER_LAMBDA = 5.0
SMOOTHER_SIGMA_LEVELS = 12.0
BILATERAL_SIGMA_LEVELS = 25.0
MEAN_FRAMES = 4
FILTER_RADIUS_PX = 2
LEAST_FILTER_STEP = 0.01
FILTER_STEP_DEVIATIONS = 3
LEAST_WEIGHT = 1e-20  # Below this, float32 no longer holds the smoother's quotient.


def nearest(pair: RegisteredPair) -> Depth:
    """Each pixel repeats the measurement that covers it, as a driver's alignment does."""
    return np.where(is_known(pair.depth_m), pair.depth_m, np.float32(np.nan))


def bilinear(pair: RegisteredPair) -> Depth:
    """Bilinear, holes filled first. A box as wide as a sensor pixel turns repeats into ramps."""
    half = max(pair.magnification, 1.0) / 2
    offsets = np.arange(-math.ceil(half), math.ceil(half) + 1)
    box = np.clip(half + 0.5 - np.abs(offsets), 0, 1) / (2 * half)
    filled = fill_nearest(pair.depth_m)
    return np.asarray(cv2.sepFilter2D(filled, -1, box, box, borderType=cv2.BORDER_REPLICATE))


def smoother(pair: RegisteredPair) -> Depth:
    """OpenCV's fast global smoother on the middles of the sensor's pixels, normalised by them."""
    measured = np.nan_to_num(nearest(pair))
    mask = (_middles(measured, pair.magnification) & (measured > 0)).astype(np.float32)
    spread = cv2.ximgproc.createFastGlobalSmootherFilter(
        pair.rgb, SMOOTHER_LAMBDA, SMOOTHER_SIGMA_LEVELS
    ).filter
    weight = spread(mask)
    weight[weight < LEAST_WEIGHT] = np.nan
    return fill_nearest(np.asarray(spread(measured * mask) / weight))


def joint_bilateral(pair: RegisteredPair) -> Depth:
    """OpenCV's joint bilateral filter over about two sensor pixels, holes filled first."""
    radius = max(math.ceil(pair.magnification), 2)
    guide, filled = pair.rgb.astype(np.float32), fill_nearest(pair.depth_m)
    return np.asarray(
        cv2.ximgproc.jointBilateralFilter(
            guide, filled, 2 * radius + 1, BILATERAL_SIGMA_LEVELS, radius
        )
    )


def driver_filtered(recent_m: Sequence[Depth]) -> Depth:
    """What a driver's filters do on the sensor's own grid: a mean over time, then a bilateral.

    `recent_m` ends with the current frame. The mean follows no motion; like a driver's, it leaves
    out values that are a step away from the current one.
    """
    current_m = recent_m[-1]
    known = is_known(current_m)
    if not known.any():
        return current_m
    deviation = float(np.median(estimate_noise(current_m).at(current_m[known])))
    step = max(LEAST_FILTER_STEP, FILTER_STEP_DEVIATIONS * deviation)
    with np.errstate(invalid="ignore"):
        agrees = np.abs(np.subtract(recent_m, current_m)) <= 2 * step * current_m
        mean_m = np.sum(recent_m, axis=0, where=agrees) / agrees.sum(axis=0, dtype=np.float32)
    log_m = np.log(fill_nearest(np.where(known, mean_m, np.float32(np.nan))))
    smooth = cv2.bilateralFilter(log_m, 2 * FILTER_RADIUS_PX + 1, step, FILTER_RADIUS_PX)
    return np.where(known, np.exp(smooth), current_m)


def _middles(depth_m: Depth, magnification: float) -> NDArray[np.bool_]:
    """The pixels well inside a patch of one value. Trusting a whole patch keeps its staircase."""
    side = 2 * max(math.floor(magnification / 2 - 0.99), 0) + 1
    window = np.ones((side, side), np.uint8)
    patches = cv2.copyMakeBorder(depth_m, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
    return np.asarray(cv2.morphologyEx(patches, cv2.MORPH_GRADIENT, window)[1:-1, 1:-1] == 0)


# The joint bilateral filter is left out of reports: it is slower and worse than the smoother.
BASELINES: dict[str, Callable[[RegisteredPair], Depth]] = {
    "nearest": nearest,
    "bilinear": bilinear,
    "smoother": smoother,
}
