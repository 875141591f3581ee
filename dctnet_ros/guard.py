"""Decides which pixels of a network's answer are safe to plan on, and says why."""

import math
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.registration import RegisteredPair
from dctnet_ros.holes import Depth, Filled
from dctnet_ros.jit import compiled

REACH = 1.0
"""Sensor pixels past a measurement's own footprint that may be filled."""
STEP = np.float32(1.02)
"""Depths in this ratio or more are on different surfaces, unless a slope joins them."""


class Label(IntEnum):
    NO_DATA = 0
    MEASURED = 1
    FILLED = 2
    EDGE_REMOVED = 3
    TOO_CLOSE = 4
    NO_RETURN = 5


_NO_DATA, _MEASURED, _FILLED, _EDGE_REMOVED, _TOO_CLOSE, _NO_RETURN = map(np.uint8, Label)


def guard(
    refined_m: Depth, pair: RegisteredPair, filled: Filled, dense: bool
) -> tuple[Depth, NDArray[np.uint8]]:
    """Depth that is NaN wherever it can't be trusted, and each pixel's `Label`."""
    refined_m = np.ascontiguousarray(refined_m)
    depth_m, labels = np.empty_like(refined_m), np.empty(refined_m.shape, np.uint8)
    if dense:
        fillable = np.full(refined_m.shape, not filled.is_empty)
    else:
        fillable = filled.within(REACH * max(pair.magnification, 1))
        if pair.in_view is not None:
            fillable &= pair.in_view
    images: list[NDArray[Any]] = [
        refined_m,
        pair.depth_m,
        filled.measured,
        fillable,
        depth_m,
        labels,
    ]
    _label(*(image.ravel() for image in images))
    if not dense:
        _remove_floating(refined_m, max(2, math.ceil(pair.magnification)), depth_m, labels)
    return depth_m, labels


@compiled
def _label(
    refined_m: Depth,
    sensor_m: Depth,
    measured: NDArray[np.uint8],
    fillable: NDArray[np.bool_],
    depth_m: Depth,
    labels: NDArray[np.uint8],
) -> None:
    for index in range(refined_m.size):
        label = _MEASURED if measured[index] else _FILLED if fillable[index] else _NO_DATA
        label = _EDGE_REMOVED if (label != _NO_DATA) & (refined_m[index] <= 0) else label
        label = _TOO_CLOSE if sensor_m[index] == -np.inf else label
        label = _NO_RETURN if sensor_m[index] == np.inf else label
        labels[index] = label
        known = (label == _MEASURED) | (label == _FILLED)
        depth_m[index] = refined_m[index] if known else np.float32(np.nan)


@compiled
def _remove_floating(
    refined_m: Depth, stride: int, depth_m: Depth, labels: NDArray[np.uint8]
) -> None:
    """Remove what has nearer and farther depth a stride away, and is no part of a surface."""
    height, width = refined_m.shape
    nearest_m, farthest_m = np.empty((2, width + 2 * stride), np.float32)
    suspect = np.empty(width, np.bool_)
    for y in range(height):
        row_m = refined_m[y]
        above_m, below_m = refined_m[max(y - stride, 0)], refined_m[min(y + stride, height - 1)]
        _extremes(above_m, row_m, below_m, nearest_m[stride:], farthest_m[stride:])
        for padded_m in (nearest_m, farthest_m):
            padded_m[:stride], padded_m[-stride:] = padded_m[stride], padded_m[-stride - 1]
        _mark_between(depth_m[y], nearest_m, farthest_m, stride, suspect)
        for x in range(width):
            if suspect[x] and not (
                _is_supported(row_m, x, stride) and _is_supported(refined_m[:, x], y, stride)
            ):
                depth_m[y, x], labels[y, x] = np.nan, _EDGE_REMOVED


@compiled
def _extremes(a_m: Depth, b_m: Depth, c_m: Depth, nearest_m: Depth, farthest_m: Depth) -> None:
    for x in range(a_m.size):
        a, b, c = abs(a_m[x]), abs(b_m[x]), abs(c_m[x])
        nearest_m[x], farthest_m[x] = min(a, b, c), max(a, b, c)


@compiled
def _mark_between(
    own_m: Depth, nearest_m: Depth, farthest_m: Depth, stride: int, marks: NDArray[np.bool_]
) -> None:
    near_centre, near_right = nearest_m[stride:], nearest_m[2 * stride :]
    far_centre, far_right = farthest_m[stride:], farthest_m[2 * stride :]
    for x in range(own_m.size):
        nearest = min(nearest_m[x], near_centre[x], near_right[x])
        farthest = max(farthest_m[x], far_centre[x], far_right[x])
        marks[x] = (nearest * STEP < own_m[x]) & (own_m[x] * STEP < farthest)


@compiled
def _is_supported(line_m: Depth, at: int, stride: int) -> bool:
    return _continues(line_m, at, stride) or _continues(line_m, at, -stride)


@compiled
def _continues(line_m: Depth, at: int, stride: int) -> bool:
    """Whether depth stays level for a stride, or slopes evenly for three as a floor does."""
    own_m = abs(line_m[at])
    if 0 <= at + stride < line_m.size and own_m / STEP < abs(line_m[at + stride]) < own_m * STEP:
        return True
    if not 0 <= at + 3 * stride < line_m.size:
        return False
    mean_change = (1 / abs(line_m[at + 3 * stride]) - 1 / own_m) / 3
    for start in range(at, at + 3 * stride, stride):
        change = 1 / abs(line_m[start + stride]) - 1 / abs(line_m[start])
        if not 0.5 < change / mean_change < 1.6:
            return False
    return True
