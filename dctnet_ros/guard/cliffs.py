"""Takes out steps that a network has cut into a surface which the sensor saw as smooth.

It happens on noisy walls. The far side of the step is drawn nearer, which can erase nothing.
"""

from dctnet_ros.guard.resolution import (
    DIRECTIONS,
    Bytes,
    Real,
    Reals,
    Resolution,
    at,
    place_of,
    tolerance,
)
from dctnet_ros.guard.survey import ABSENT, LEVEL
from dctnet_ros.jit import compiled
from dctnet_ros.registration.runs import find_runs, row_of_flags

_CLIFF = Real(1.03)  # The ratio of two neighbouring pixels' depths.
_EASED = Real(1.025)


@compiled
def ease_cliffs(
    start: int, stop: int, sensor_m: Reals, kinds: Bytes, resolution: Resolution, depth_m: Reals
) -> None:
    """Eases the steps that lie to the right of those rows' pixels, or below them."""
    width, waiting = kinds.shape[1], _find_steps(start, stop, kinds, depth_m)
    while waiting:
        y, x = place_of(waiting.pop(), width)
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
                    waiting.append(far[0] * width + far[1])


@compiled
def _find_steps(start: int, stop: int, kinds: Bytes, depth_m: Reals) -> list[int]:
    height, width = kinds.shape
    is_cliff, ends = row_of_flags(width)
    pixels: list[int] = []
    for y in range(max(start, 0), stop):
        below = min(y + 1, height - 1)
        for x in range(width - 1):
            own_m, right_m, below_m = depth_m[y, x], depth_m[y, x + 1], depth_m[below, x]
            steps = (own_m > right_m * _CLIFF) | (right_m > own_m * _CLIFF)
            steps |= (own_m > below_m * _CLIFF) | (below_m > own_m * _CLIFF)
            is_cliff[x] = steps & (kinds[y, x] == LEVEL)
        is_cliff[width - 1] = kinds[y, width - 1] == LEVEL
        for run in range(find_runs(is_cliff, ends)):
            for x in range(ends[2 * run], ends[2 * run + 1]):
                pixels.append(y * width + x)
    return pixels
