"""How much surfaces change from one frame to the next, after allowing for motion.

The motion comes from colour's optical flow, so the figure owes nothing to the pipeline's tracker.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import is_known
from dctnet_ros.camera.lens import Floats
from dctnet_ros.registration.holes import Depth, fill_nearest
from dctnet_ros.registration.registrar import RegisteredPair
from dctnet_ros.tools.evaluate.metrics import Scores, depth_edges

_FLOW_WIDTH_PX = 640
_LEAST_FLOW_SIDE_PX = 32
_SAME_LEVELS = 12  # A pixel whose brightness changes by more was not followed.
_EDGE_SENSOR_PX = 3
_MOST_POINTS = 5000
_FEWEST_POINTS = 32
_MOVED_OVER_MEDIAN, _NEVER_MOVED_PER_M = 6, 1e-3


def flicker(
    before: RegisteredPair,
    now: RegisteredPair,
    before_m: dict[str, Depth],
    now_m: dict[str, Depth],
) -> dict[str, Scores]:
    """Each method's mean change, on the same points: those that all answer, away from edges."""
    if before.rgb.shape != now.rgb.shape or min(now.depth_m.shape) < _LEAST_FLOW_SIDE_PX:
        return {}
    grey, grey_before = (cv2.cvtColor(each.rgb, cv2.COLOR_RGB2GRAY) for each in (now, before))
    origins = _origins(grey, grey_before)

    def carried(image: NDArray[np.generic]) -> Depth:
        values = image.astype(np.float32)
        return np.asarray(cv2.remap(values, origins, None, cv2.INTER_LINEAR, borderValue=np.nan))

    pairs_m = {name: (carried(before_m[name]), now_m[name]) for name in now_m.keys() & before_m}
    sensor_m = carried(before.depth_m), now.depth_m
    usable = np.abs(carried(grey_before) - grey) <= _SAME_LEVELS
    usable &= ~_near_edge(now) & (carried(_near_edge(before)) == 0)
    for both_m in sensor_m, *pairs_m.values():
        usable &= is_known(both_m[0]) & is_known(both_m[1])
    points = np.flatnonzero(usable)
    if points.size < _FEWEST_POINTS:
        return {}
    points = np.random.default_rng(0).choice(points, min(points.size, _MOST_POINTS), replace=False)
    sensor_before_m, sensor_now_m = (each.ravel()[points] for each in sensor_m)
    middle_m = (sensor_before_m + sensor_now_m) / 2
    terms = _motion_terms(points, grey.shape, middle_m)
    # What the sensor saw change far more than the rest, for its distance, has moved by itself.
    surprise = _unexplained(terms, sensor_now_m - sensor_before_m) / middle_m**2
    still = surprise <= _MOVED_OVER_MEDIAN * np.median(surprise) + _NEVER_MOVED_PER_M
    terms, points = terms.compress(still, axis=1), points[still]
    changes_m = {
        name: _unexplained(terms, new_m.take(points) - old_m.take(points))
        for name, (old_m, new_m) in pairs_m.items()
    }
    return {name: {"flicker_mm": 1e3 * float(each.mean())} for name, each in changes_m.items()}


def _origins(grey: NDArray[Any], grey_before: NDArray[Any]) -> Depth:
    """H×W×2: where each pixel was in the frame before."""
    height, width = grey.shape
    shrink = min(_FLOW_WIDTH_PX / width, 1)
    size = round(width * shrink), max(round(height * shrink), _LEAST_FLOW_SIDE_PX)
    small = (cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in (grey, grey_before))
    tracker: Any = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    flow = tracker.calc(*small, None)
    origins = cv2.resize(flow * np.divide((width, height), size, dtype=np.float32), (width, height))
    origins[..., 0] += np.arange(width, dtype=np.float32)
    origins[..., 1] += np.arange(height, dtype=np.float32)[:, None]
    return np.asarray(origins, np.float32)


def _near_edge(pair: RegisteredPair) -> NDArray[np.bool_]:
    side = 2 * round(_EDGE_SENSOR_PX * max(pair.magnification, 1)) + 1
    edges = depth_edges(fill_nearest(pair.depth_m))
    return np.asarray(cv2.dilate(edges, np.ones((side, side), np.uint8)) > 0)


def _motion_terms(points: NDArray[np.intp], shape: tuple[int, ...], depth_m: Depth) -> Floats:
    """The camera's motion changes depth by a sum of these terms, whatever its lens.

    `depth_m` is the mean of the two frames: either one's noise would explain part of the change.
    """
    y, x = np.divmod(points, shape[1]) / np.c_[list(shape)]
    return np.array([*(depth_m * k for k in (1, x, y, x * x, x * y, y * y)), np.ones(x.size)])


def _unexplained(terms: Floats, change_m: Depth) -> Floats:
    weighted = terms
    for _ in range(4):  # Towards the least absolute error, which outliers can't pull.
        motion = np.linalg.lstsq(weighted @ terms.T, weighted @ change_m, rcond=None)[0]
        left_m = np.abs(change_m - motion @ terms)
        weighted = terms / (np.maximum(left_m, np.median(left_m)) + 1e-9)
    return np.asarray(left_m)
