"""Halves a frame whose depth is about as fine as its colour, and doubles the network's answer.

Such a sensor places edges well, so each pixel's own measurement helps to choose its surface.
"""

from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import read_only
from dctnet_ros.camera.noise import Noise
from dctnet_ros.jit import compiled
from dctnet_ros.model.signature import Answer
from dctnet_ros.parallel import in_bands
from dctnet_ros.registration.holes import Depth, Filled, fill_holes
from dctnet_ros.registration.runs import find_runs, row_of_flags
from dctnet_ros.runtime.votes import (
    Colours,
    closest,
    corners,
    difference,
    rise_of_slope,
    say_of,
    shared_rise,
)

Real = np.float32
Mask: TypeAlias = NDArray[np.uint8]
Tolerance: TypeAlias = tuple[Real, Real]
"""The share of depth within which two values are alike, and what a metre adds to it."""

_LEAST_TOLERANCE, _DEVIATIONS = 0.001, 3
_SAY_OF_THE_UNLIKE = Real(0.05)  # Above 0, so that colour can overrule a measurement.
_NEAR_SQUARED_PX = np.uint16(9)  # Deeper in a hole, no measurement is left to go by.


def halve(filled: Filled, noise: Noise) -> tuple[Depth, Mask]:
    """Each block of 2×2 pixels as the mean of its main surface, and whether any was measured."""
    shape = tuple(-(-side // 2) for side in filled.depth_m.shape)
    small = np.empty(shape, Real), np.empty(shape, np.uint8)
    _halve(filled.depth_m, filled.measured, _tolerance(noise), *small)
    return small


def double(
    answer: Answer, halved_m: Depth, filled: Filled, rgb: Colours | None, noise: Noise
) -> Answer:
    """`answer` is to `halved_m`, which was made of `filled`. Without `rgb`, depth alone chooses."""
    small = [np.ascontiguousarray(image) for image in answer]
    height, width = filled.depth_m.shape
    doubled = (cv2.resize(image, None, fx=2, fy=2)[:height, :width] for image in small)
    large = Answer(*(np.ascontiguousarray(image, Real) for image in doubled))
    sensed = halved_m, filled.depth_m, filled.squared_px, read_only(rgb), _tolerance(noise)
    in_bands(_choose_surfaces, height, *small, *sensed, large.refined_m)
    return large


def rehearse_halving() -> None:
    """Compiles its loops, so that the first large frame need not wait for them."""
    filled, noise = fill_holes(np.ones((4, 4), Real)), Noise(0)
    halved_m, _ = halve(filled, noise)
    double(Answer(halved_m, halved_m), halved_m, filled, None, noise)


def _tolerance(noise: Noise) -> Tolerance:
    return Real(_LEAST_TOLERANCE + _DEVIATIONS * noise.share), Real(_DEVIATIONS * noise.share_per_m)


@compiled
def _alike_within_m(tolerance: Tolerance, depth_m: Real) -> Real:
    return depth_m * (tolerance[0] + tolerance[1] * depth_m)


@compiled
def _halve(
    depth_m: Depth, measured: Mask, tolerance: Tolerance, small_m: Depth, small_measured: Mask
) -> None:
    height, width = depth_m.shape
    rises_m = np.empty(width // 2, Real)  # Of any slope that goes on to both sides of a block.
    for y in range(len(small_m)):
        rows = 2 * y, min(2 * y + 1, height - 1)
        above, below, means_m = depth_m[rows[0]], depth_m[rows[1]], small_m[y]
        higher, deeper = depth_m[max(rows[0] - 2, 0)], depth_m[min(rows[1] + 2, height - 1)]
        for x in range(width // 2):
            rises_m[x] = shared_rise(higher[2 * x], above[2 * x], below[2 * x], deeper[2 * x])
        for x in range(width // 2 - 2):
            left_m, right_m = above[2 * x], above[2 * x + 5]
            rises_m[x + 1] += shared_rise(left_m, above[2 * x + 2], above[2 * x + 3], right_m)
        for x in range(width // 2):
            block_m = above[2 * x], above[2 * x + 1], below[2 * x], below[2 * x + 1]
            means_m[x] = _main_surface_m(block_m, rises_m[x], tolerance)
        upper, lower, flags = measured[rows[0]], measured[rows[1]], small_measured[y]
        for x in range(width // 2):
            flags[x] = upper[2 * x] | upper[2 * x + 1] | lower[2 * x] | lower[2 * x + 1]
        if width % 2:
            means_m[-1], flags[-1] = min(above[-1], below[-1]), upper[-1] | lower[-1]


@compiled
def _main_surface_m(block_m: tuple[Real, ...], rise_m: Real, tolerance: Tolerance) -> Real:
    """That of the second nearest: three against one win, and of two pairs the nearer does."""
    a, b, c, d = block_m
    main_m = min(max(min(a, b), min(c, d)), min(max(a, b), max(c, d)))
    limit_m, total_m, count = _alike_within_m(tolerance, main_m) + rise_m, Real(0), Real(0)
    for other_m in block_m:
        is_alike = Real(1) if abs(other_m - main_m) <= limit_m else Real(0)
        total_m, count = total_m + is_alike * other_m, count + is_alike
    return total_m / count


@compiled
def _choose_surfaces(
    start: int,
    stop: int,
    answer_m: Depth,
    confidence: Depth,
    halved_m: Depth,
    depth_m: Depth,
    squared_px: NDArray[np.uint16],
    rgb: Colours,
    tolerance: Tolerance,
    large_m: Depth,
) -> None:
    """Revises the pixels whose interpolated depth is unlike their measurement."""
    height, width = depth_m.shape
    is_unlike, ends = row_of_flags(width)
    for row in range(start, stop):
        owns_m, line_m = depth_m[row], large_m[row]
        for column in range(width):
            own_m = owns_m[column]
            is_off = abs(line_m[column] - own_m) > _alike_within_m(tolerance, own_m)
            is_unlike[column] = is_off & (squared_px[row, column] <= _NEAR_SQUARED_PX)
        y = min(max((row - 1) // 2, 0), len(answer_m) - 2)
        for run in range(find_runs(is_unlike, ends)):
            for column in range(ends[2 * run], ends[2 * run + 1]):
                x = min(max((column - 1) // 2, 0), answer_m.shape[1] - 2)
                options_m, asked_m = corners(answer_m, y, x), corners(halved_m, y, x)
                own_m, rise_m = owns_m[column], rise_of_slope(answer_m, y, x)
                limit_m = _alike_within_m(tolerance, own_m) + rise_m
                if not min(asked_m) - limit_m <= own_m <= max(asked_m) + limit_m:
                    line_m[column] = own_m  # The network never saw this thin object or gap.
                elif max(options_m) - min(options_m) > limit_m + rise_m:
                    chances, total_m, votes = corners(confidence, y, x), Real(0), Real(0)
                    for corner in range(4):
                        i, j = corner // 2, corner % 2
                        # The block's outermost pixel is the least likely to be of mixed colour.
                        other = min(2 * y + 3 * i, height - 1), min(2 * x + 3 * j, width - 1)
                        if abs(depth_m[other] - asked_m[corner]) > limit_m:
                            other = 2 * y + 1 + i, 2 * x + 1 + j
                        levels = difference(rgb, (row, column), rgb, other)
                        place = row / 2 - 0.25 - y - i, column / 2 - 0.25 - x - j
                        off = (asked_m[corner] - own_m) / limit_m
                        say = say_of(place, levels, chances[corner])
                        say *= _SAY_OF_THE_UNLIKE + Real(1) / (Real(1) + off * off)
                        total_m, votes = total_m + say * options_m[corner], votes + say
                    line_m[column] = closest(options_m, total_m / votes)
