"""Evidence on alignment: how colour changes along a line across each depth edge."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import is_known, resample
from dctnet_ros.registration.registrar import RegisteredPair

Reals = NDArray[Any]

UNIT = 3
"""Samples to a unit, which is one sensor pixel or the blur of a registered sensor's edges."""
REACH = 7 * UNIT
"""Samples to either side of the depth edge."""

_UNITS_ACROSS = 320  # Depth that came at colour resolution is no sharper than this.
_MIN_UNIT_PX = 2.0
_MIN_STEP = 0.04  # In log depth.
_CLEAR_STEP = 0.2
_EDGE_WIDTH = 3 * UNIT  # A step's height over its steepest slope, after blurring.
_WIDEST_SHADOW = 10 * UNIT
_ALONG_EDGE = np.arange(-UNIT, UNIT + 1, 2)
_NOISE_LEVELS = 1.0  # Colour gradients below this many levels a sample say little.
_MAX_POINTS = 2000


class EdgeProfiles(NamedTuple):
    """N points on one frame's depth edges."""

    positions: Reals
    """N×2, as shares of the image's width and height."""
    normals: Reals
    """N×2 unit vectors, from the foreground to the background."""
    strength: Reals
    """N×(2·REACH+1): how far colour changes here, above the line's mean. Tall steps weigh more."""
    unit_px: float
    """Pixels of the pair's grid in one unit."""


def edge_profiles(pair: RegisteredPair) -> EdgeProfiles:
    height, width = pair.depth_m.shape
    unit_px = max(pair.magnification, max(width, height) / _UNITS_ACROSS, _MIN_UNIT_PX)
    size = max(1, round(width * UNIT / unit_px)), max(1, round(height * UNIT / unit_px))
    points, normals, steps = _edge_points(resample(pair.depth_m, size[::-1]))
    if not len(points):
        return EdgeProfiles(points, normals, np.empty((0, 2 * REACH + 1), np.float32), unit_px)
    method = cv2.INTER_AREA if unit_px > UNIT else cv2.INTER_LINEAR
    strength = _strength(cv2.resize(pair.rgb, size, interpolation=method), points, normals)
    weights = np.minimum(steps / _CLEAR_STEP, 1)[:, None]
    return EdgeProfiles(points / size, normals, weights * strength, unit_px)


def _edge_points(depth_m: Reals) -> tuple[Reals, Reals, Reals]:
    """Points on the outlines of what was measured in the foreground, their normals and steps."""
    known = is_known(depth_m)
    depth_m = np.where(known, depth_m, np.float32(0))
    # A hole at an edge is most often the foreground's shadow, which lies on one side only.
    behind_m = cv2.dilate(depth_m, np.ones((2 * _WIDEST_SHADOW + 1,) * 2, np.uint8))
    log_depth = np.log(np.where(known, depth_m, behind_m).clip(1e-3))
    log_depth = cv2.GaussianBlur(cv2.medianBlur(log_depth, 5), (0, 0), 0.8 * UNIT)
    gradient = np.dstack([cv2.Sobel(log_depth, cv2.CV_32F, *axis) for axis in ((1, 0), (0, 1))]) / 8
    slope = np.hypot(gradient[..., 0], gradient[..., 1])

    candidates = slope > _MIN_STEP / _EDGE_WIDTH
    margin = REACH + UNIT + 2
    rows, columns = np.nonzero(candidates[margin:-margin, margin:-margin])
    points = np.stack([columns, rows], axis=1) + margin
    if not len(points):
        return points, points, points[:, 0]
    points = points[:: 1 + len(points) // 30000]  # OpenCV samples at most 32767 rows.
    here = slope[points[:, 1], points[:, 0]]
    normals = gradient[points[:, 1], points[:, 0]] / here[:, None]
    far_in, inside, outside, far_out = _across(
        slope, points, normals, [-3 * UNIT, -1, 1, 3 * UNIT]
    ).T
    on_ridge = (here >= inside) & (here > outside) & (here > 2 * np.minimum(far_in, far_out))
    measured = _across(known.astype(np.float32), points, normals, [-UNIT, -2 * UNIT]).min(axis=1)
    kept = np.flatnonzero(on_ridge & (measured > 0.5))
    kept = kept[:: 1 + len(kept) // _MAX_POINTS]
    crest = (outside - inside)[kept] / (2 * (2 * here - inside - outside)[kept])
    return points[kept] + crest[:, None] * normals[kept], normals[kept], here[kept] * _EDGE_WIDTH


def _strength(rgb: Reals, points: Reals, normals: Reals) -> Reals:
    """Averaging along the edge first cancels texture, and keeps what runs parallel to it."""
    smooth = cv2.GaussianBlur(rgb.astype(np.float32), (0, 0), 0.7)
    tangents = normals[:, ::-1] * (1, -1)
    steps = np.arange(-REACH - 0.5, REACH + 1)
    lines = np.mean(
        [_across(smooth, points + d * tangents, normals, steps) for d in _ALONG_EDGE], 0
    )
    change = np.linalg.norm(np.diff(lines, axis=1), axis=2) + _NOISE_LEVELS
    strength = np.log(change / change.mean(axis=1, keepdims=True) + 1)
    strength = cv2.GaussianBlur(strength, (4 * UNIT + 1, 1), UNIT / 2)  # Depth's own uncertainty.
    return np.asarray(strength - strength.mean(axis=1, keepdims=True))


def _across(image: Reals, points: Reals, normals: Reals, steps: Any) -> Reals:
    """N×len(steps) values of `image` on the line through each point along its normal."""
    places = points[:, None] + np.asarray(steps)[:, None] * normals[:, None]
    return cv2.remap(image, places.astype(np.float32), None, cv2.INTER_LINEAR)
