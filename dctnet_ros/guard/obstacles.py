"""Puts back a thin obstacle that the sensor measured and the network erased."""

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.guard.labels import MEASURED
from dctnet_ros.holes import Depth
from dctnet_ros.jit import compiled

CLEAR = np.float32(1.06)
"""An obstacle stands clear of what is this many times as far. Sensor noise does not."""
SAME = np.float32(1.03)


@compiled
def restore_thin_obstacles(
    sensor_m: Depth,
    measured: NDArray[np.uint8],
    stride: int,
    depth_m: Depth,
    labels: NDArray[np.uint8],
) -> None:
    """An obstacle that was only narrowed, or moved by up to two strides, is left as it is."""
    height, width = sensor_m.shape
    lost = np.empty(width, np.bool_)
    erased = []
    for y in range(height):
        for x in range(width):
            lost[x] = (measured[y, x] > 0) & (not depth_m[y, x] < sensor_m[y, x] * CLEAR)
        for x in range(width):
            if lost[x] and (
                _is_erased(sensor_m, depth_m, y, x, stride)
                or _is_erased(sensor_m.T, depth_m.T, x, y, stride)
            ):
                erased.append((y, x))
    for y, x in erased:
        depth_m[y, x], labels[y, x] = sensor_m[y, x], MEASURED


@compiled
def _is_erased(sensor_m: Depth, depth_m: Depth, y: int, x: int, stride: int) -> bool:
    """Whether an upright line, one stride wide, runs through (y, x) in the sensor's image alone."""
    height, width = sensor_m.shape
    own_m = sensor_m[y, x]
    left, right = max(x - stride, 0), min(x + stride, width - 1)
    if min(sensor_m[y, left], sensor_m[y, right]) < own_m * CLEAR:
        return False
    if (depth_m[y, max(x - 2 * stride, 0) : x + 2 * stride + 1] < own_m * SAME).any():
        return False
    for row in (max(y - stride, 0), min(y + stride, height - 1)):
        beside_m = sensor_m[row, left : right + 1]
        if not ((beside_m < own_m * SAME) & (own_m < beside_m * SAME)).any():
            return False
    return True
