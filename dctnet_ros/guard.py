"""Decides which pixels of a network's answer are safe to plan on, and says why."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.registration import RegisteredPair
from dctnet_ros.holes import Depth, Filled
from dctnet_ros.jit import compiled

REACH = 1.0
"""Sensor pixels past a measurement's own footprint that may be filled."""
STEP = 1.02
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
    images = refined_m, pair.depth_m, filled.measured, fillable, depth_m, labels
    _label(*(image.ravel() for image in images))
    if not dense:
        _remove_floating(refined_m, max(2, round(pair.magnification)), depth_m, labels)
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
    refined_m: Depth,
    stride: int,
    depth_m: Depth,
    labels: NDArray[np.uint8],
) -> None:
    """Remove pixels with a nearer surface on one side and a farther one on the other."""
    height, width = refined_m.shape
    suspects = np.zeros(width, np.bool_)
    for y in range(height):
        row = refined_m[y]
        suspects[:] = False
        _mark_between(
            refined_m[max(y - stride, 0)], row, refined_m[min(y + stride, height - 1)], suspects
        )
        _mark_between(row[: -2 * stride], row[stride:-stride], row[2 * stride :], suspects[stride:])
        for x in range(width):
            if not suspects[x] or np.isnan(depth_m[y, x]):
                continue
            if _floats(row, x, stride) or _floats(refined_m[:, x], y, stride):
                depth_m[y, x], labels[y, x] = np.nan, _EDGE_REMOVED


@compiled
def _is_between(before_m: float, own_m: float, after_m: float) -> bool:
    nearer_m, farther_m = min(before_m, after_m), max(before_m, after_m)
    return (
        (nearer_m > 0)
        & (nearer_m * np.float32(STEP) < own_m)
        & (own_m * np.float32(STEP) < farther_m)
    )


@compiled
def _mark_between(
    before_m: Depth,
    own_m: Depth,
    after_m: Depth,
    marks: NDArray[np.bool_],
) -> None:
    for x in range(own_m.size):
        marks[x] |= _is_between(before_m[x], own_m[x], after_m[x])


@compiled
def _floats(line_m: Depth, at: int, stride: int) -> bool:
    before_m, after_m = line_m[max(at - stride, 0)], line_m[min(at + stride, line_m.size - 1)]
    return _is_between(before_m, line_m[at], after_m) and not (
        _is_on_slope(line_m, at, stride) or _is_on_slope(line_m, at, -stride)
    )


@compiled
def _is_on_slope(line_m: Depth, at: int, stride: int) -> bool:
    """Whether inverse depth changes evenly for three strides, as a floor's does at any angle."""
    if not 0 <= at + 3 * stride < line_m.size:
        return False
    mean_change = (1 / line_m[at + 3 * stride] - 1 / line_m[at]) / 3
    for start in range(at, at + 3 * stride, stride):
        change = 1 / line_m[start + stride] - 1 / line_m[start]
        if not 0.4 < change / mean_change < 1.7:
            return False
    return True
