"""Puts back a thin obstacle that the sensor measured and the network erased."""

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.guard.labels import MEASURED
from dctnet_ros.jit import compiled
from dctnet_ros.registration.holes import Depth

CLEAR = np.float32(1.06)
"""An obstacle stands clear of what is this many times as far. Sensor noise does not."""
SAME = np.float32(1.03)


def restore_thin_obstacles(
    sensor_m: Depth,
    measured: NDArray[np.uint8],
    stride: int,
    depth_m: Depth,
    labels: NDArray[np.uint8],
) -> None:
    """An obstacle that was only narrowed, or moved by up to two strides, is left as it is."""
    lost = np.flatnonzero(_mark_lost(sensor_m.ravel(), measured.ravel(), depth_m.ravel()))
    erased = lost[_mark_erased(sensor_m, depth_m, lost, stride)]
    depth_m.ravel()[erased], labels.ravel()[erased] = sensor_m.ravel()[erased], MEASURED


@compiled
def _mark_lost(sensor_m: Depth, measured: NDArray[np.uint8], depth_m: Depth) -> NDArray[np.bool_]:
    lost = np.empty(sensor_m.size, np.bool_)
    for i in range(lost.size):
        lost[i] = (measured[i] > 0) & ~(depth_m[i] < sensor_m[i] * CLEAR)
    return lost


@compiled
def _mark_erased(
    sensor_m: Depth, depth_m: Depth, pixels: NDArray[np.intp], stride: int
) -> NDArray[np.bool_]:
    height, width = sensor_m.shape
    erased = np.zeros(pixels.size, np.bool_)
    for i in range(pixels.size):
        y, x = divmod(pixels[i], width)
        behind_m = sensor_m[y, x] * CLEAR
        left_m, right_m = sensor_m[y, max(x - stride, 0)], sensor_m[y, min(x + stride, width - 1)]
        above_m, below_m = sensor_m[max(y - stride, 0), x], sensor_m[min(y + stride, height - 1), x]
        if min(left_m, right_m) >= behind_m:
            erased[i] = _is_erased(sensor_m, depth_m, y, x, stride)
        if min(above_m, below_m) >= behind_m:
            erased[i] |= _is_erased(sensor_m.T, depth_m.T, x, y, stride)
    return erased


@compiled
def _is_erased(sensor_m: Depth, depth_m: Depth, y: int, x: int, stride: int) -> bool:
    """Whether an upright line runs through (y, x) in the sensor's image alone."""
    height, width = sensor_m.shape
    own_m = sensor_m[y, x]
    left, right = max(x - stride, 0), min(x + stride, width - 1)
    if (depth_m[y, max(x - 2 * stride, 0) : x + 2 * stride + 1] < own_m * SAME).any():
        return False
    for row in (max(y - stride, 0), min(y + stride, height - 1)):
        beside_m = sensor_m[row, left : right + 1]
        if not ((beside_m < own_m * SAME) & (own_m < beside_m * SAME)).any():
            return False
    return True
