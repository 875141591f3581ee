"""Fills a hole only where colour agrees that a surface beside it goes on.

Next to a measurement, the network's answer is checked and kept. Farther in it is ignored, and the
surfaces around the hole are carried into it.
"""

import cv2
import numpy as np

from dctnet_ros.guard.hints import Hints, no_hints, recall, remember
from dctnet_ros.guard.labels import FILLED, Guarded
from dctnet_ros.guard.resolution import (
    DIRECTIONS,
    Bytes,
    Flags,
    Pixels,
    Real,
    Reals,
    Resolution,
    at,
    depth_at,
    is_inside,
    place_of,
    tolerance,
)
from dctnet_ros.guard.surfaces import carry_surfaces, mismatch
from dctnet_ros.guard.survey import ABSENT, SPECK
from dctnet_ros.jit import compiled
from dctnet_ros.model.signature import Answer
from dctnet_ros.registration.holes import Filled

_LOOSE_MATCH = 1.6  # Enough, since the network must agree as well.
_STRICT_MATCH = 0.4  # Where the planes around a hole have found nothing.
_LEAST_SHARE, _VOTE_STRIDES = 0.4, 5
_SOURCE_SENSOR_PX = 3


def fill(
    holes: Pixels,
    reach: float,
    answer: Answer,
    rgb: Bytes,
    sensor_m: Reals,
    kinds: Bytes,
    resolution: Resolution,
    output: Guarded,
) -> Pixels:
    """Fills what the network's answer can. Returns the rest of the `holes`."""
    # In a wide hole the planes have the first word, so that shadows stay behind.
    images = *answer, rgb, sensor_m, kinds
    return _confirm(
        holes, reach > 1, _LOOSE_MATCH, *images, resolution, no_hints(kinds.shape[1]), *output
    )


def fill_farther(
    holes: Pixels,
    reach: float,
    answer: Answer,
    rgb: Bytes,
    sensor_m: Reals,
    kinds: Bytes,
    resolution: Resolution,
    output: Guarded,
    filled: Filled,
) -> None:
    """`holes` are the pixels within `reach` sensor pixels of a measurement that `fill` has left."""
    longest_px = int(2 * reach * max(resolution.magnification, 1)) + 2 * resolution.stride_px
    depths_m, chances = carry_surfaces(
        holes, longest_px, rgb, output.depth_m, output.confidence, filled.squared_px, resolution
    )
    found = depths_m > 0
    found &= ~_is_stray(holes, found, kinds.shape, resolution)
    done = holes[found]
    output.depth_m.put(done, depths_m[found])
    output.labels.put(done, FILLED)
    output.confidence.put(done, chances[found])
    images = *answer, rgb, sensor_m, kinds
    _confirm(
        holes[~found], False, _STRICT_MATCH, *images, resolution, no_hints(kinds.shape[1]), *output
    )


def _is_stray(
    pixels: Pixels, found: Flags, shape: tuple[int, ...], resolution: Resolution
) -> Flags:
    """Where most of the hole around a pixel found no surface, its own was a coincidence."""
    votes = np.zeros(shape, Real)
    votes.reshape(-1)[pixels] = found - _LEAST_SHARE
    side_px = 2 * _VOTE_STRIDES * resolution.stride_px + 1
    return cv2.blur(votes, (side_px, side_px)).reshape(-1)[pixels] < 0


@compiled
def _confirm(
    pixels: Pixels,
    only_narrow: bool,
    most_mismatch: float,
    answer_m: Reals,
    answer_confidence: Reals,
    rgb: Bytes,
    sensor_m: Reals,
    kinds: Bytes,
    resolution: Resolution,
    hints: Hints,
    depth_m: Reals,
    labels: Bytes,
    confidence: Reals,
) -> Pixels:
    """Keeps the answer where a surface nearby has that depth and colour. Returns the others."""
    rest, count = np.empty_like(pixels), 0
    pitch = resolution.pitch_px
    rays = len(DIRECTIONS) // 2 if only_narrow else len(DIRECTIONS)  # Diagonals cut corners.
    reach_px = 0 if only_narrow else _SOURCE_SENSOR_PX * pitch
    for pixel in pixels:
        y, x = place_of(pixel, kinds.shape[1])
        own_m = answer_m[y, x]
        limit_m = own_m * tolerance(resolution, own_m)
        agrees, row, column, _ = recall(hints, y, x, reach_px, own_m, limit_m)
        agrees = agrees and mismatch(rgb, y, x, row, column) < most_mismatch
        for ray in range(0 if agrees else rays):
            down, right = pitch * DIRECTIONS[ray][0], pitch * DIRECTIONS[ray][1]
            beside = at(kinds, y + down, x + right, ABSENT)
            away = 2 if (beside == ABSENT) | (beside >= SPECK) else 1
            row, column = y + away * down, x + away * right
            if not abs(depth_at(sensor_m, row, column) - own_m) < limit_m:
                continue
            if at(kinds, row, column, ABSENT) >= SPECK or not is_inside(
                kinds, row + down, column + right
            ):
                continue
            if only_narrow and _is_open(kinds, y, x, -down, -right):
                continue
            # The rim's own colour may be partly that of whatever made the hole.
            if abs(depth_at(sensor_m, row + down, column + right) - own_m) < limit_m + limit_m:
                row, column = row + down, column + right
            agrees = mismatch(rgb, y, x, row, column) < most_mismatch
            if agrees:
                remember(hints, x, row, column, sensor_m[row, column], 0)
                break
        if agrees:
            depth_m[y, x], labels[y, x], confidence[y, x] = own_m, FILLED, answer_confidence[y, x]
        else:
            rest[count], count = pixel, count + 1
    return rest[:count]


@compiled
def _is_open(kinds: Bytes, y: int, x: int, down: int, right: int) -> bool:
    first, second = (
        at(kinds, y + down, x + right, ABSENT),
        at(kinds, y + 2 * down, x + 2 * right, ABSENT),
    )
    return bool(max(first, second) == ABSENT)
