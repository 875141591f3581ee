"""Tells whether depth's edges lie far from the colour's, as when the two are not registered.

Colour may show no edge where depth has one, so a poor match alone proves nothing. The evidence is
that the same edges match far better once they are moved or scaled.
"""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import is_known, resample
from dctnet_ros.jit import compiled

_SIDE_PX = 160  # Lengths below are in pixels of images whose longer side is shrunk to this.
_NEAR_PX = 2
_FARTHEST_NEAR_PX = 5  # A sensor whose pixels are larger than this can't place an edge.
_SHIFT_PX = 28
_SURROUNDINGS_PX = 17
_SCALES = (1.0, 0.6, 0.7, 0.8, 0.9, 1.12, 1.25, 1.4, 1.55, 1.7)
_DIRECTIONS = 8
_LEAST_STEP = 0.02  # As a share of depth.
_NOISE_GRADIENT = 8.0
_FEWEST_POINTS, _MOST_POINTS = 40, 400
# In the units of `_contrast`. Half of the edges are weaker evidence, so more is asked of them.
_LEAST_CONTRAST, _LEAST_HALF_CONTRAST, _SLIGHT_LOSS = 0.25, 0.55, 0.08
_LEAST_GAIN = 2.7  # In standard deviations of the match over all shifts.


class _Edges(NamedTuple):
    rows: NDArray[np.int64]
    columns: NDArray[np.int64]
    directions: NDArray[np.int64]


def edges_are_apart(rgb: NDArray[np.uint8], depth_m: NDArray[np.float32], sensor_px: int) -> bool:
    """Takes two images of one view, and the number of pixels on the depth sensor's longer side."""
    scale = _SIDE_PX / max(rgb.shape[:2])
    height, width = (max(1, round(side * scale)) for side in rgb.shape[:2])
    footprint_px = math.ceil(_SIDE_PX / sensor_px)
    near_px = max(_NEAR_PX, footprint_px)
    if near_px > _FARTHEST_NEAR_PX:
        return False
    edges = _depth_edges(resample(depth_m, (height, width)), footprint_px)
    if edges.rows.size < _FEWEST_POINTS:
        return False
    contrast = _contrast(cv2.resize(resample(rgb, (2 * height, 2 * width)), (width, height)))
    near = np.zeros((2 * _SHIFT_PX + 1,) * 2, bool)
    near[
        _SHIFT_PX - near_px : _SHIFT_PX + near_px + 1, _SHIFT_PX - near_px : _SHIFT_PX + near_px + 1
    ] = True
    return _all_match_elsewhere(contrast, edges, near) or _half_match_elsewhere(
        contrast, edges, near
    )


def _all_match_elsewhere(contrast: NDArray[Any], edges: _Edges, near: NDArray[np.bool_]) -> bool:
    _, height, width = contrast.shape
    matches = [
        _match_by_shift(
            contrast,
            np.rint(height / 2 + factor * (edges.rows - height / 2)).astype(np.int64),
            np.rint(width / 2 + factor * (edges.columns - width / 2)).astype(np.int64),
            edges.directions,
        )
        for factor in _SCALES
    ]
    here, best = float(matches[0][near].max()), float(np.max(matches))
    return bool(best > max(2 * here, here + _LEAST_GAIN * float(matches[0].std()), _LEAST_CONTRAST))


def _half_match_elsewhere(contrast: NDArray[Any], edges: _Edges, near: NDArray[np.bool_]) -> bool:
    """A tilt slides upright edges along themselves, so only the level ones show it."""
    upright = (edges.directions + _DIRECTIONS // 4) % _DIRECTIONS < _DIRECTIONS // 2
    halves = upright, ~upright
    counts = np.sum(halves, axis=1)
    if counts.min() < _FEWEST_POINTS:
        return False
    matches = np.stack(
        [_match_by_shift(contrast, *(each[half] for each in edges)) for half in halves]
    )
    both = np.tensordot(counts, matches, 1)
    here = matches[:, near][:, both[near].argmax()]
    best = matches.reshape(2, -1)[:, both.argmax()]
    is_better = best > np.maximum(2 * here, _LEAST_HALF_CONTRAST)
    return bool(is_better.any() and (best > here - _SLIGHT_LOSS).all())


def _depth_edges(depth_m: NDArray[np.float32], footprint_px: int) -> _Edges:
    """Points on steps in depth. A slope is no step, and nor is the rim of a wide hole."""
    filled: NDArray[Any] = np.where(is_known(depth_m), depth_m, np.float32(0))
    filled = np.where(filled > 0, filled, cv2.dilate(filled, _square(3)))  # Shadows are far.
    inside = cv2.erode((filled > 0).astype(np.uint8), _square(5)) > 0
    log_m = cv2.medianBlur(np.log(np.where(filled > 0, filled, np.float32(1))), 3)
    right, down = (gradient / 4 for gradient in _sobel(log_m))
    step = cv2.magnitude(right, down)
    stairs = cv2.morphologyEx(step, cv2.MORPH_CLOSE, _square(footprint_px | 1))
    slope = cv2.morphologyEx(stairs, cv2.MORPH_OPEN, _square(5))
    rows, columns = np.nonzero(inside & (step > _LEAST_STEP + 2 * slope))
    chosen = np.linspace(0, rows.size - 1, min(rows.size, _MOST_POINTS)).astype(np.intp)
    at = rows[chosen], columns[chosen]
    right, down = (cv2.GaussianBlur(each * inside, (5, 5), 1)[at] for each in (right, down))
    directions = np.rint(np.arctan2(down, right) * _DIRECTIONS / np.pi).astype(np.int64)
    return _Edges(*at, directions % _DIRECTIONS)


def _contrast(rgb: NDArray[Any]) -> NDArray[np.float32]:
    """For each direction, the log of colour's gradient over its surroundings': 0 in texture."""
    right, down = _sobel(np.vstack(cv2.split(rgb)))
    planes = []
    for angle in np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS:
        across = np.abs(cv2.addWeighted(right, np.cos(angle), down, np.sin(angle), 0))
        level = np.log(across.reshape(3, *rgb.shape[:2]).max(axis=0) + _NOISE_GRADIENT)
        planes.append(cv2.GaussianBlur(level, (5, 5), 1) - cv2.blur(level, (_SURROUNDINGS_PX,) * 2))
    return np.stack(planes)


def _sobel(image: NDArray[Any]) -> list[NDArray[Any]]:
    return [cv2.Sobel(image, cv2.CV_32F, *order) for order in ((1, 0), (0, 1))]


def _square(side: int) -> NDArray[np.uint8]:
    return np.ones((side, side), np.uint8)


@compiled
def _match_by_shift(
    contrast: NDArray[np.float32],
    rows: NDArray[np.int64],
    columns: NDArray[np.int64],
    directions: NDArray[np.int64],
) -> NDArray[np.float32]:
    """The mean contrast across the points, for every shift of them."""
    _, height, width = contrast.shape
    side = 2 * _SHIFT_PX + 1
    sums = np.zeros((side, side), np.float32)
    for i in range(rows.size):
        top, left = rows[i] - _SHIFT_PX, columns[i] - _SHIFT_PX
        first, last = max(0, -left), min(side, width - left)
        for row in range(max(0, -top), min(side, height - top) if first < last else 0):
            source = contrast[directions[i], top + row, left + first : left + last]
            target = sums[row, first:last]
            for column in range(source.size):
                target[column] += source[column]
    return sums / np.float32(rows.size)
