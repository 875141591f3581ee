"""Fills a hole only where colour agrees that a surface beside it goes on.

Next to a measurement, the network's answer is checked and kept. Farther in it is ignored, and the
surfaces around the hole are carried into it.
"""

import cv2
import numpy as np

from dctnet_ros.guard.labels import FILLED
from dctnet_ros.guard.resolution import (
    DIRECTIONS,
    UNKNOWN,
    Bytes,
    Flags,
    Pixels,
    Real,
    Reals,
    Resolution,
    at,
    depth_at,
    place_of,
    tolerance,
)
from dctnet_ros.guard.surfaces import carry_surfaces, mismatch
from dctnet_ros.guard.survey import ABSENT, SPECK
from dctnet_ros.jit import compiled
from dctnet_ros.model.signature import Answer
from dctnet_ros.registration.holes import Filled
from dctnet_ros.registration.registrar import RegisteredPair

_LOOSE_MATCH = 1.6  # Enough, since the network must agree as well.
_STRICT_MATCH = 0.4  # Where the planes around a hole have found nothing.
_LEAST_SHARE, _VOTE_STRIDES = 0.4, 5
_NOWHERE, _OUTSIDE = -1, np.uint8(255)


def fill(
    holes: Pixels,
    reach: float,
    answer: Answer,
    pair: RegisteredPair,
    filled: Filled,
    kinds: Bytes,
    resolution: Resolution,
    depth_m: Reals,
    labels: Bytes,
    confidence: Reals,
) -> None:
    """`holes` are the pixels within `reach` sensor pixels of a measurement."""

    def put(pixels: Pixels, depths_m: Reals, chances: Reals) -> Pixels:
        """Returns the pixels that are still unknown."""
        found = depths_m > 0
        done = pixels[found]
        depth_m.reshape(-1)[done], labels.reshape(-1)[done] = depths_m[found], FILLED
        confidence.reshape(-1)[done] = chances[found]
        return pixels[~found]

    if pair.in_view is not None:
        holes = holes[pair.in_view.ravel()[holes]]
    rgb = pair.rgb.view()
    rgb.flags.writeable = False  # Else a read-only image would compile the kernels a second time.

    def confirm(pixels: Pixels, only_narrow: bool, most_mismatch: float) -> Pixels:
        images = answer.refined_m, rgb, pair.depth_m, kinds
        depths_m = _confirm(pixels, only_narrow, most_mismatch, *images, resolution)
        return put(pixels, depths_m, answer.confidence.reshape(-1)[pixels])

    if reach > 1:  # In a wide hole the planes have the first word, so that shadows stay behind.
        holes = confirm(holes, only_narrow=True, most_mismatch=_LOOSE_MATCH)
        longest_px = int(2 * reach * max(pair.magnification, 1)) + 2 * resolution.stride_px
        depths_m, chances = carry_surfaces(
            holes, longest_px, rgb, depth_m, confidence, filled.squared_px, resolution
        )
        depths_m[_is_stray(holes, depths_m > 0, kinds.shape, resolution)] = UNKNOWN
        holes = put(holes, depths_m, chances)
    confirm(holes, only_narrow=False, most_mismatch=_STRICT_MATCH if reach > 1 else _LOOSE_MATCH)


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
    rgb: Bytes,
    sensor_m: Reals,
    kinds: Bytes,
    resolution: Resolution,
) -> Reals:
    """The answer where a surface within two sensor pixels has that depth and colour, else NaN."""
    depths_m = np.empty(pixels.size, Real)
    pitch, row, column = resolution.pitch_px, _NOWHERE, _NOWHERE
    rays = len(DIRECTIONS) // 2 if only_narrow else len(DIRECTIONS)  # Diagonals cut corners.
    for i in range(pixels.size):
        y, x = place_of(pixels[i], kinds.shape[1])
        own_m = answer_m[y, x]
        limit_m = own_m * tolerance(resolution, own_m)
        # The surface that bore out the pixel on the left usually bears out this one too.
        agrees = row != _NOWHERE and pixels[i] == pixels[i - 1] + 1 and x % pitch > 0
        agrees = agrees and abs(sensor_m[row, column] - own_m) < limit_m
        agrees = agrees and mismatch(rgb, y, x, row, column) < most_mismatch
        for ray in range(0 if agrees else rays):
            down, right = pitch * DIRECTIONS[ray][0], pitch * DIRECTIONS[ray][1]
            beside = at(kinds, y + down, x + right, ABSENT)
            away = 2 if (beside == ABSENT) | (beside >= SPECK) else 1
            row, column = y + away * down, x + away * right
            if not abs(depth_at(sensor_m, row, column) - own_m) < limit_m:
                continue
            if kinds[row, column] >= SPECK or (
                only_narrow and _is_open(kinds, y, x, -down, -right)
            ):
                continue
            # The rim's own colour may be partly that of whatever made the hole.
            if at(kinds, row + down, column + right, _OUTSIDE) == _OUTSIDE:
                continue
            if abs(sensor_m[row + down, column + right] - own_m) < 2 * limit_m:
                row, column = row + down, column + right
            agrees = mismatch(rgb, y, x, row, column) < most_mismatch
            if agrees:
                break
        depths_m[i], row = own_m if agrees else UNKNOWN, row if agrees else _NOWHERE
    return depths_m


@compiled
def _is_open(kinds: Bytes, y: int, x: int, down: int, right: int) -> bool:
    first, second = (
        at(kinds, y + down, x + right, ABSENT),
        at(kinds, y + 2 * down, x + 2 * right, ABSENT),
    )
    return bool(max(first, second) == ABSENT)
