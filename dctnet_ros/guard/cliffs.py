"""Takes out steps that a network has cut into a surface which the sensor saw as smooth.

It happens on noisy walls. The far side of the step is drawn nearer, which can erase nothing.
"""

import numpy as np

from dctnet_ros.guard.resolution import (
    DIRECTIONS,
    Bytes,
    Flags,
    Pixels,
    Real,
    Reals,
    Resolution,
    at,
    place_of,
    tolerance,
)
from dctnet_ros.guard.survey import ABSENT, LEVEL
from dctnet_ros.jit import compiled

_CLIFF = Real(1.03)  # The ratio of two neighbouring pixels' depths.
_EASED = Real(1.025)


def ease_cliffs(sensor_m: Reals, kinds: Bytes, resolution: Resolution, depth_m: Reals) -> None:
    marks = _mark_cliffs(depth_m.ravel(), kinds.ravel(), depth_m.shape[1])
    _ease(np.flatnonzero(marks), sensor_m, kinds, resolution, depth_m)


@compiled
def _mark_cliffs(depth_m: Reals, kinds: Bytes, width: int) -> Flags:
    """Marks the pixels that have a step to their right or below them."""
    marks = np.zeros(kinds.size, np.bool_)
    right_m, below_m = depth_m[1:], depth_m[width:]
    for i in range(below_m.size):
        own, right, below = depth_m[i], right_m[i], below_m[i]
        steps = (own > right * _CLIFF) | (right > own * _CLIFF)
        steps |= (own > below * _CLIFF) | (below > own * _CLIFF)
        marks[i] = steps & (kinds[i] == LEVEL)
    return marks


@compiled
def _ease(
    pixels: Pixels, sensor_m: Reals, kinds: Bytes, resolution: Resolution, depth_m: Reals
) -> None:
    waiting = list(pixels)
    while waiting:
        y, x = place_of(waiting.pop(), kinds.shape[1])
        for ray in range(4):
            row, column = y + DIRECTIONS[ray][0], x + DIRECTIONS[ray][1]
            if at(kinds, row, column, ABSENT) != LEVEL:
                continue
            if not 1 / _CLIFF < sensor_m[y, x] / sensor_m[row, column] < _CLIFF:
                continue
            for near, far in (((y, x), (row, column)), ((row, column), (y, x))):
                # An edge that the network has moved is no cliff, and easing it would leave a ramp.
                limit_m = 2 * sensor_m[near] * tolerance(resolution, sensor_m[near])
                off_m = max(sensor_m[near] - depth_m[near], depth_m[far] - sensor_m[far])
                if depth_m[far] > depth_m[near] * _CLIFF and off_m < limit_m:
                    depth_m[far] = depth_m[near] * _EASED
                    waiting.append(far[0] * kinds.shape[1] + far[1])
