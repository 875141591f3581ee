"""Removes points that float between two surfaces."""

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.guard.labels import EDGE_REMOVED
from dctnet_ros.jit import compiled
from dctnet_ros.registration.holes import Depth

STEP = np.float32(1.02)
"""Depths in this ratio or more are on different surfaces, unless a slope joins them."""
SHORT_STRIDE = 6
"""Under a coarse sensor, few real surfaces are three of its pixels across."""


def remove_floating(
    refined_m: Depth, stride: int, depth_m: Depth, labels: NDArray[np.uint8]
) -> None:
    """Remove what has nearer and farther depth a stride away, and is no part of a surface."""
    suspects = np.flatnonzero(_mark_suspects(refined_m, stride, depth_m))
    floating = suspects[_mark_floating(refined_m, suspects, stride)]
    depth_m.ravel()[floating], labels.ravel()[floating] = np.nan, EDGE_REMOVED


@compiled
def _mark_suspects(refined_m: Depth, stride: int, depth_m: Depth) -> NDArray[np.bool_]:
    height, width = refined_m.shape
    nearest_m = np.empty(width + 2 * stride, np.float32)
    farthest_m = np.empty_like(nearest_m)
    suspect = np.empty((height, width), np.bool_)
    for y in range(height):
        above_m, below_m = refined_m[max(y - stride, 0)], refined_m[min(y + stride, height - 1)]
        _extremes(above_m, refined_m[y], below_m, nearest_m[stride:], farthest_m[stride:])
        for padded_m in (nearest_m, farthest_m):
            padded_m[:stride], padded_m[-stride:] = padded_m[stride], padded_m[-stride - 1]
        _mark_between(depth_m[y], nearest_m, farthest_m, stride, suspect[y])
    return suspect


@compiled
def _mark_floating(refined_m: Depth, pixels: NDArray[np.intp], stride: int) -> NDArray[np.bool_]:
    floating = np.empty(pixels.size, np.bool_)
    for i in range(pixels.size):
        y, x = divmod(pixels[i], refined_m.shape[1])
        floating[i] = not _is_on_a_surface(refined_m, y, x, stride)
    return floating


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
def _is_on_a_surface(refined_m: Depth, y: int, x: int, stride: int) -> bool:
    """Whether a plane fills one of the four corners around the pixel."""
    own = _nearness(refined_m, y, x)
    for right in (1, -1):
        across = right * _continuation(refined_m, y, x, 0, right, stride)
        for below in (1, -1):
            down = below * _continuation(refined_m, y, x, below, 0, stride) if across else 0
            if down:
                by_x = _nearness(refined_m, y, x + across) - own
                by_y = _nearness(refined_m, y + down, x) - own
                twist = _nearness(refined_m, y + down, x + across) - own - by_x - by_y
                if abs(twist) < 2 * (STEP - 1) * own + (abs(by_x) + abs(by_y)) / 2:
                    return True
    return False


@compiled
def _continuation(refined_m: Depth, y: int, x: int, down: int, right: int, stride: int) -> int:
    """The stride at which the pixel's surface goes on in that direction, or 0.

    It goes on if it stays level for one stride, or if inverse depth changes alike over three, as
    a floor's does at any angle.
    """
    own = _nearness(refined_m, y, x)
    if own / STEP < _nearness(refined_m, y + stride * down, x + stride * right) < own * STEP:
        return stride
    for step in (stride, min(stride, SHORT_STRIDE)):
        first = _nearness(refined_m, y + step * down, x + step * right)
        second = _nearness(refined_m, y + 2 * step * down, x + 2 * step * right)
        third = _nearness(refined_m, y + 3 * step * down, x + 3 * step * right)
        mean = (third - own) / 3
        a, b, c = (first - own) / mean, (second - first) / mean, (third - second) / mean
        if 0.5 < a < 1.6 and 0.5 < b < 1.6 and 0.5 < c < 1.6:
            return step
    return 0


@compiled
def _nearness(refined_m: Depth, y: int, x: int) -> float:
    """Inverse depth, in which planes are linear. NaN outside the image."""
    inside = 0 <= y < refined_m.shape[0] and 0 <= x < refined_m.shape[1]
    return float(1 / abs(refined_m[y, x])) if inside else np.nan
