"""Keeps obstacles that are thinner than an output pixel."""

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.jit import compiled

SAME_SURFACE = np.float32(1.03)
"""Neighbouring depths within this ratio count as one surface."""
_ONE_OBJECT = np.float32(1.08)
"""An object's rim may be this much farther than the pixel beside it."""


@compiled
def restore_thin(
    depth_m: NDArray[np.float32], missed: NDArray[np.float32], values_m: NDArray[np.float32]
) -> None:
    """Draw each of the `missed` samples (N×3: u, v, z) into the pixel that it falls in.

    Those at the rim of a wider object are left out, so that objects don't grow. `depth_m` decides,
    and `values_m`, which is that image or its fused twin, gets the same samples.
    """
    height, width = depth_m.shape
    lost = np.zeros(len(missed), np.bool_)
    for i in range(len(missed)):
        u, v, z = missed[i, 0], missed[i, 1], missed[i, 2]
        if -0.5 <= u < width - 0.5 and -0.5 <= v < height - 0.5:
            shown = depth_m[int(v + 0.5), int(u + 0.5)] <= z * SAME_SURFACE
            lost[i] = not (shown or _is_rim(depth_m, u, v, z))
    for i in range(len(missed)):
        if lost[i]:
            column, row = int(missed[i, 0] + 0.5), int(missed[i, 1] + 0.5)
            if not depth_m[row, column] <= missed[i, 2]:
                depth_m[row, column] = values_m[row, column] = missed[i, 2]


@compiled
def _is_rim(depth_m: NDArray[np.float32], u: np.float32, v: np.float32, z: np.float32) -> bool:
    """Whether one of the four pixels around (u, v) is in a 2×2 block of the sample's own object.

    A nearer object is not its own: a post just past a door frame is still a post.
    """
    height, width = depth_m.shape
    left, top = int(u + 1) - 1, int(v + 1) - 1
    for y in range(max(top - 1, 0), min(top + 2, height - 1)):
        for x in range(max(left - 1, 0), min(left + 2, width - 1)):
            is_wide, is_own = True, False
            for other in depth_m[y, x], depth_m[y, x + 1], depth_m[y + 1, x], depth_m[y + 1, x + 1]:
                is_wide &= other <= z * SAME_SURFACE
                is_own |= other * _ONE_OBJECT >= z
            if is_wide and is_own:
                return True
    return False
