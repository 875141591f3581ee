"""Nothing is erased: the output never reports free space where the sensor saw something.

Each measurement is found in the output nearby, or its pixels are nearer, or they are unknown. A
thin object keeps the middle of every measurement, since trimming it would leave little of it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.guard.hints import Hints, no_hints, recall, remember
from dctnet_ros.guard.invented import AS_MEASURED
from dctnet_ros.guard.labels import EDGE_REMOVED, MEASURED, NO_DATA, Guarded
from dctnet_ros.guard.resolution import (
    DIRECTIONS,
    Bytes,
    Pixels,
    Real,
    Reals,
    Resolution,
    chance_within_noise,
    depth_at,
    is_depth,
    least_step,
    most_behind,
    place_of,
)
from dctnet_ros.guard.strips import for_each
from dctnet_ros.guard.surfaces import mismatch
from dctnet_ros.guard.survey import EDGE, LEVEL, MIXED, SLOPE, SPECK
from dctnet_ros.jit import compiled

_NEARBY_SENSOR_PX = 2
_NEARBY_RINGS = 4
_THIN_SENSOR_PX = 4
_CLEAR_STEPS = 1.25  # How far a thin object stands before its background, in least steps.
_BEHIND_CLEAR = 4  # Times that, behind a nearer neighbour. Any less may be one curved surface.
_STEEPEST_STEP = 0.1
_OUTLINE_MISMATCH = 0.5  # Two colours that differ by this much have an outline between them.
_FINEST_TRIM_PX = 3  # A smaller footprint has no rim around its middle.
_UNSEEN, _THIN, _WIDE, _MISSING = range(4)  # What is known of a footprint.


def restore_erased(
    suspects: Sequence[Pixels],
    rgb: Bytes,
    uses_colour: bool,
    sensor_m: Reals,
    kinds: Bytes,
    resolution: Resolution,
    allowed: tuple[Real, Real, Real],
    output: Guarded,
) -> None:
    """Puts back what the output has lost. A mixed pixel becomes unknown instead.

    So does a measurement outside `allowed`: the nearest and farthest depth, and least confidence.
    """
    may_trim = uses_colour and resolution.pitch_px >= _FINEST_TRIM_PX
    images = rgb, sensor_m, kinds, output.depth_m

    def search(pixels: Pixels) -> tuple[Pixels, Pixels, Pixels]:
        hints = no_hints(kinds.shape[1])
        return _search(pixels, may_trim, *images, resolution, hints, hints.copy())

    lost, found, places = map(np.concatenate, zip(*for_each(search, suspects), strict=True))
    flat: list[NDArray[Any]] = [np.ravel(image) for image in (sensor_m, kinds, *output)]
    while lost.size:
        shown_m = output.depth_m.take(places)
        _put_back(lost, resolution, allowed, *flat)
        # Mending one pixel can take away the place where another was found.
        stays = output.depth_m.take(places) == shown_m
        if stays.all():
            break
        lost, moved, new_places = search(found[~stays])
        found, places = np.append(found[stays], moved), np.append(places[stays], new_places)


@compiled
def found_within(resolution: Resolution, depth_m: Real) -> Real:
    """An answer within this share of a measurement shows it."""
    return Real(0.5) * most_behind(resolution, depth_m)


@compiled
def _search(
    pixels: Pixels,
    may_trim: bool,
    rgb: Bytes,
    sensor_m: Reals,
    kinds: Bytes,
    depth_m: Reals,
    resolution: Resolution,
    hints: Hints,
    footprints: Hints,
) -> tuple[Pixels, Pixels, Pixels]:
    """The pixels to mend; those whose measurement is found elsewhere; and the places where."""
    lost, found, places = np.empty_like(pixels), np.empty_like(pixels), np.empty_like(pixels)
    losses = finds = 0
    width, reach_px = kinds.shape[1], _reach_px(resolution)
    for pixel in pixels:
        y, x = place_of(pixel, width)
        own_m, answer_m, kind = sensor_m[y, x], depth_m[y, x], kinds[y, x]
        limit_m = own_m * found_within(resolution, own_m)
        step_m, nearer_m = own_m * least_step(resolution, own_m), own_m - answer_m
        is_behind = not answer_m <= own_m + own_m * most_behind(resolution, own_m)
        is_safe = (abs(nearer_m) <= min(limit_m, step_m / 2)) | (nearer_m > 2 * step_m)
        may_be_thin = (kind == EDGE) | (kind == SPECK) | (kind == LEVEL)
        if is_safe | ((kind == MIXED) & np.isnan(answer_m)) | (not (is_behind | may_be_thin)):
            continue
        _, top, left, known = recall(footprints, y, x, resolution.span_px - 1, own_m, Real(0))
        is_found, row, column = not is_behind, y, x
        if is_behind and known != _MISSING:
            is_found, row, column = _find(depth_m, y, x, own_m, limit_m, reach_px, hints)
        if not is_found:
            known = _MISSING
        elif known in (_UNSEEN, _MISSING):
            is_plain = kind == LEVEL and nearer_m > -step_m
            may_be_thin &= not is_plain or _has_a_gap_beside(sensor_m, y, x, resolution)
            known = _THIN if may_be_thin and _is_thin(sensor_m, y, x, resolution) else _WIDE
        remember(footprints, x, top, left, own_m, known)
        if known == _THIN:
            row, column = _middle(sensor_m, y, x, resolution.span_px if may_trim else 1)
            is_found = answer_m > own_m + step_m and abs(depth_m[row, column] - own_m) <= limit_m
            is_found = is_found and mismatch(rgb, y, x, row, column) > _OUTLINE_MISMATCH
        place = row * width + column
        if not is_found:
            place = _likest(sensor_m, kinds, depth_m, y, x, resolution) if kind == SLOPE else pixel
            lost[losses], losses = place, losses + 1
        if place != pixel:
            found[finds], places[finds], finds = pixel, place, finds + 1
    return lost[:losses], found[:finds], places[:finds]


@compiled
def _middle(sensor_m: Reals, y: int, x: int, span_px: int) -> tuple[int, int]:
    """The middle of a pixel's footprint. Of two middle rows or columns, it is the farther."""
    down = right = 0
    for ray in range(4):
        for away in range(1, span_px):
            row, column = y + away * DIRECTIONS[ray][0], x + away * DIRECTIONS[ray][1]
            if depth_at(sensor_m, row, column) != sensor_m[y, x]:
                break
            down, right = down + DIRECTIONS[ray][0], right + DIRECTIONS[ray][1]
    return y + (down + (down > 0)) // 2, x + (right + (right > 0)) // 2


@compiled
def _likest(
    sensor_m: Reals, kinds: Bytes, depth_m: Reals, y: int, x: int, resolution: Resolution
) -> int:
    """The pixel to mend on a slope: the one whose answer is most like this one's measurement.

    A steep floor can step over a measurement from one row to the next, and then one row will do.
    """
    own_m, width = sensor_m[y, x], sensor_m.shape[1]
    likest, least_m = y * width + x, own_m * _STEEPEST_STEP
    for ray in range(4):
        for away in range(min(resolution.stride_px, _reach_px(resolution))):
            row, column = y + away * DIRECTIONS[ray][0], x + away * DIRECTIONS[ray][1]
            off_m = abs(depth_at(depth_m, row, column) - own_m)
            if off_m < least_m and sensor_m[row, column] == own_m and kinds[row, column] == SLOPE:
                likest, least_m = row * width + column, off_m
    return int(likest)


@compiled
def _reach_px(resolution: Resolution) -> int:
    return max(1, round(_NEARBY_SENSOR_PX * resolution.magnification))


@compiled
def _find(
    depth_m: Reals, y: int, x: int, own_m: Real, limit_m: Real, reach_px: int, hints: Hints
) -> tuple[bool, int, int]:
    """A pixel nearby with that depth. It looks on a coarse grid, then along the row and column."""
    is_found, row, column, _ = recall(hints, y, x, reach_px, own_m, limit_m)
    if is_found:
        return True, row, column
    step = -(-reach_px // _NEARBY_RINGS)
    # What lies ahead comes first, since it serves longest as a hint.
    for row in range(y + reach_px, y - reach_px - 1, -step):
        for column in range(x + reach_px, x - reach_px - 1, -step):
            if abs(depth_at(depth_m, row, column) - own_m) <= limit_m:
                remember(hints, x, row, column, depth_m[row, column], 0)
                return True, row, column
    for away in range(reach_px, -reach_px - 1 if step > 1 else reach_px, -1):
        for row, column in ((y + away, x), (y, x + away)):
            if abs(depth_at(depth_m, row, column) - own_m) <= limit_m:
                remember(hints, x, row, column, depth_m[row, column], 0)
                return True, row, column
    return False, y, x


@compiled
def _has_a_gap_beside(sensor_m: Reals, y: int, x: int, resolution: Resolution) -> bool:
    """Whether a close neighbour is farther or unmeasured. It spares a noisy wall the next test."""
    farthest_m = sensor_m[y, x] * (1 + least_step(resolution, sensor_m[y, x]))
    has_a_gap = False
    for ray in range(len(DIRECTIONS)):
        away = resolution.stride_px if ray < 4 else resolution.pitch_px
        down, right = away * DIRECTIONS[ray][0], away * DIRECTIONS[ray][1]
        has_a_gap |= not depth_at(sensor_m, y + down, x + right) < farthest_m
    return has_a_gap


@compiled
def _is_thin(sensor_m: Reals, y: int, x: int, resolution: Resolution) -> bool:
    """Whether it is narrow in some direction, and not just a bump on a wide object."""
    own_m, pitch = sensor_m[y, x], resolution.pitch_px
    clear_m = own_m * _CLEAR_STEPS * least_step(resolution, own_m)
    most = int(_THIN_SENSOR_PX * max(resolution.magnification, 1) / pitch + 0.5)
    for ray in range(0, len(DIRECTIONS), 2):
        down, right = pitch * DIRECTIONS[ray][0], pitch * DIRECTIONS[ray][1]
        if _is_narrow(sensor_m, y, x, down, right, clear_m, most):
            is_a_bump = False
            for side in (resolution.stride_px, -resolution.stride_px):
                is_wide = True
                for away in (side, 2 * side):
                    row, column = y + away * DIRECTIONS[ray][1], x - away * DIRECTIONS[ray][0]
                    is_wide = is_wide and abs(depth_at(sensor_m, row, column) - own_m) < clear_m
                    is_wide = is_wide and not _is_narrow(
                        sensor_m, row, column, down, right, clear_m, most
                    )
                is_a_bump |= is_wide
            if not is_a_bump:
                return True
    return False


@compiled
def _is_narrow(
    sensor_m: Reals, y: int, x: int, down: int, right: int, clear_m: float, most: int
) -> bool:
    """Whether that line holds `most` measurements of it or fewer, between two clear ends."""
    own_m, count = sensor_m[y, x], 1
    for side in (1, -1):
        away = unmeasured = 0
        while count <= most and unmeasured < most:
            away += side
            other_m = depth_at(sensor_m, y + away * down, x + away * right)
            if not is_depth(other_m):
                unmeasured += 1
                count += most if down and right else 0  # A diagonal cuts the corners of holes.
            elif other_m > own_m + clear_m or other_m < own_m - _BEHIND_CLEAR * clear_m:
                break
            else:
                count += 1 if other_m > own_m - clear_m else most
    return count <= most


@compiled
def _put_back(
    pixels: Pixels,
    resolution: Resolution,
    allowed: tuple[Real, Real, Real],
    sensor_m: Reals,
    kinds: Bytes,
    depth_m: Reals,
    labels: Bytes,
    confidence: Reals,
) -> None:
    for i in pixels:
        chance = AS_MEASURED * chance_within_noise(resolution, sensor_m[i])
        if kinds[i] == MIXED:
            depth_m[i], labels[i], confidence[i] = np.nan, EDGE_REMOVED, 0
        elif allowed[0] <= sensor_m[i] <= allowed[1] and chance >= allowed[2]:
            depth_m[i], labels[i], confidence[i] = sensor_m[i], MEASURED, chance
        else:
            depth_m[i], labels[i], confidence[i] = np.nan, NO_DATA, 0
