"""Keeps obstacles that are thinner than an output pixel."""

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.jit import compiled

SAME_SURFACE = np.float32(1.03)
"""Neighbouring depths within this ratio count as one surface."""


@compiled
def restore_thin(depth_m: NDArray[np.float32], missed: NDArray[np.float32]) -> None:
    """Draw those of the `missed` samples (N×3: u, v, z) that nothing around them stands for.

    A sample at the rim of a wider object has that object in one of the four pixels around it,
    so objects don't grow.
    """
    height, width = depth_m.shape
    lost = np.empty(len(missed), np.bool_)
    for i in range(len(missed)):
        u, v, z = missed[i, 0], missed[i, 1], missed[i, 2]
        lost[i] = -0.5 <= u < width - 0.5 and -0.5 <= v < height - 0.5
        if lost[i]:
            left, top, limit = int(u), int(v), z * SAME_SURFACE
            right = left + (0 <= u < width - 1)
            bottom = top + (0 <= v < height - 1)
            lost[i] = not (
                (depth_m[top, left] <= limit)
                | (depth_m[top, right] <= limit)
                | (depth_m[bottom, left] <= limit)
                | (depth_m[bottom, right] <= limit)
            )
    for i in range(len(missed)):
        if lost[i]:
            column, row = int(missed[i, 0] + 0.5), int(missed[i, 1] + 0.5)
            if not depth_m[row, column] <= missed[i, 2]:
                depth_m[row, column] = missed[i, 2]
