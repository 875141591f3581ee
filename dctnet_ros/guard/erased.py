"""Nothing is erased: the output never reports free space where the sensor saw something.

Each measurement is found in the output nearby, or its pixels are nearer, or they are unknown. A
thin object stays whole, since trimming its edges would leave little of it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.guard.invented import AS_MEASURED
from dctnet_ros.guard.labels import EDGE_REMOVED, MEASURED, NO_DATA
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
    rings,
)
from dctnet_ros.guard.survey import EDGE, LEVEL, MIXED, SLOPE, SPECK
from dctnet_ros.jit import compiled

_NEARBY_SENSOR_PX = 2
_NEARBY_RINGS = 4
_NEARBY = rings(_NEARBY_RINGS)
_THIN_SENSOR_PX = 4
_CLEAR_STEPS = 1.25  # How far a thin object stands before its background, in least steps.
_BEHIND_CLEAR = 4  # Times that, behind a nearer neighbour. Any less may be one curved surface.
_STEEPEST_STEP = 0.1
_NOWHERE, _SETTLED, _UNSOUGHT = -1, -2, -3


def restore_erased(
    sensor_m: Reals,
    kinds: Bytes,
    pixels: Pixels,
    resolution: Resolution,
    allowed: tuple[Real, Real, Real],
    depth_m: Reals,
    labels: Bytes,
    confidence: Reals,
) -> None:
    """Puts back what the output has lost. A mixed pixel becomes unknown instead.

    So does a measurement outside `allowed`: the nearest and farthest depth, and least confidence.
    """
    found_at = np.full(pixels.size, _NOWHERE)
    images: list[NDArray[Any]] = [sensor_m, kinds, depth_m, labels, confidence]
    # Mending one pixel can take away the place where another was found.
    while (lost := _search(sensor_m, kinds, pixels, resolution, depth_m, found_at)).size:
        _put_back(lost, resolution, allowed, *(image.reshape(-1) for image in images))


@compiled
def found_within(resolution: Resolution, depth_m: Real) -> Real:
    """An answer within this share of a measurement shows it."""
    return Real(0.5) * most_behind(resolution, depth_m)


@compiled
def _search(
    sensor_m: Reals,
    kinds: Bytes,
    pixels: Pixels,
    resolution: Resolution,
    depth_m: Reals,
    found_at: Pixels,
) -> Pixels:
    """The pixels to mend. Notes in `found_at` where the others' measurements are found."""
    lost, count = np.empty_like(pixels), 0
    width, answers_m = kinds.shape[1], depth_m.reshape(-1)
    last_pixel, last_m, is_thin, place = 0, Real(0), False, _NOWHERE
    for i in range(pixels.size):
        if found_at[i] == _SETTLED:
            continue
        y, x = place_of(pixels[i], width)
        own_m, answer_m, is_mixed = sensor_m[y, x], depth_m[y, x], kinds[y, x] == MIXED
        limit_m = own_m * found_within(resolution, own_m)
        if found_at[i] != _NOWHERE and abs(answers_m[found_at[i]] - own_m) <= limit_m:
            continue
        found_at[i] = _SETTLED
        step_m, nearer_m = own_m * least_step(resolution, own_m), own_m - answer_m
        is_as_measured = abs(nearer_m) <= min(limit_m, step_m / 2)
        if is_as_measured or nearer_m > 2 * step_m or (is_mixed and np.isnan(answer_m)):
            continue
        # Along a row of one footprint, what was found for the last pixel holds for this one.
        is_twin = pixels[i] == last_pixel + 1 and own_m == last_m and x % resolution.pitch_px > 0
        if not is_twin:
            may_be_thin = kinds[y, x] in (EDGE, SPECK) or (
                kinds[y, x] == LEVEL
                and (not nearer_m > -step_m or _has_a_gap_beside(sensor_m, y, x, resolution))
            )
            is_thin, place = may_be_thin and _is_thin(sensor_m, y, x, resolution), _UNSOUGHT
        last_pixel, last_m = pixels[i], own_m
        if is_thin:
            lost[count], count = pixels[i], count + 1
        elif not answer_m <= own_m + own_m * most_behind(resolution, own_m):
            if place == _UNSOUGHT or (place >= 0 and x - place % width > _reach_px(resolution)):
                place = _find(depth_m, y, x, own_m, limit_m, resolution)
            if place != _NOWHERE:
                found_at[i] = place
                continue
            target = _likest(sensor_m, kinds, depth_m, y, x, resolution)
            lost[count], count = target, count + 1
            found_at[i] = _SETTLED if target == pixels[i] else target
    return lost[:count]


@compiled
def _likest(
    sensor_m: Reals, kinds: Bytes, depth_m: Reals, y: int, x: int, resolution: Resolution
) -> int:
    """The pixel to mend: this one, or on a slope the one whose answer is most like its measurement.

    A steep floor can step over a measurement from one row to the next, and then one row will do.
    """
    own_m, width = sensor_m[y, x], sensor_m.shape[1]
    likest, least_m = y * width + x, own_m * _STEEPEST_STEP
    for ray in range(4 if kinds[y, x] == SLOPE else 0):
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
    depth_m: Reals, y: int, x: int, own_m: Real, limit_m: Real, resolution: Resolution
) -> int:
    """A pixel nearby with that depth. It looks on a coarse grid, then along the row and column."""
    reach = _reach_px(resolution)
    step = -(-reach // _NEARBY_RINGS)
    for i in range(len(_NEARBY) + (4 * reach if step > 1 else 0)):
        if i < len(_NEARBY):
            down, right = step * _NEARBY[i, 0], step * _NEARBY[i, 1]
            down, right = min(max(down, -reach), reach), min(max(right, -reach), reach)
        else:
            away, direction = divmod(i - len(_NEARBY), 4)
            down, right = away * DIRECTIONS[direction][0], away * DIRECTIONS[direction][1]
        if abs(depth_at(depth_m, y + down, x + right) - own_m) <= limit_m:
            return int((y + down) * depth_m.shape[1] + x + right)
    return _NOWHERE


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
