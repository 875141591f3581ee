"""Sorts the sensor's measurements into those that lie on a surface and those that float."""

import numpy as np

from dctnet_ros.guard.resolution import (
    DIRECTIONS,
    Bytes,
    Real,
    Reals,
    Resolution,
    depth_at,
    is_depth,
    least_step,
    tolerance,
)
from dctnet_ros.guard.strips import for_each, strips_of
from dctnet_ros.jit import compiled
from dctnet_ros.registration.runs import find_runs, row_of_flags

ABSENT = np.uint8(0)
LEVEL = np.uint8(1)
SLOPE = np.uint8(2)
"""On a long, steep surface, such as a floor near the horizon."""
EDGE = np.uint8(3)
"""On a surface, beside a much nearer or farther one."""
SPECK = np.uint8(4)
"""On a surface of a few sensor pixels."""
MIXED = np.uint8(5)
"""Between a nearer and a farther surface, and part of neither."""
_UNSORTED = np.uint8(6)

_PLAIN_NEIGHBOURS = Real(4)  # Of eight. With fewer like it, a measurement may be a speck.
_EDGE_TOLERANCES = Real(2)
_LOOK_STRIDES = 3  # How far to look across a hole, and for more of the same surface.
_SLOPE_SENSOR_PX = 6  # Sensors smear an edge over fewer.
_SLOPE_STRIDES = 4
_FLAT_SHARE = 0.1
_STEP_RATIO = 2.8  # A stride may cross one sensor pixel or two.


def survey(sensor_m: Reals, measured: Bytes, resolution: Resolution) -> Bytes:
    """The kind of each pixel's measurement. The pixels of one footprint share one verdict."""
    kinds = np.empty(sensor_m.shape, np.uint8)
    for_each(
        lambda rows: _survey(rows.start, rows.stop, sensor_m, measured, resolution, kinds),
        strips_of(kinds.shape),
    )
    return kinds


@compiled
def _survey(
    start: int, stop: int, sensor_m: Reals, measured: Bytes, resolution: Resolution, kinds: Bytes
) -> None:
    width, span = kinds.shape[1], resolution.span_px
    is_unsorted, ends = row_of_flags(width)
    rows_left = np.zeros(width, np.uint8)  # How much longer each column's verdict may serve.
    for y in range(start, stop):
        for x in range(width):
            kinds[y, x] = _UNSORTED if measured[y, x] else ABSENT
        if span > 1 and not _inherit(sensor_m, y, np.uint8(min(span - 1, 255)), rows_left, kinds):
            continue
        _sort_plain(sensor_m, y, resolution, kinds)
        for x in range(width):
            is_unsorted[x] = kinds[y, x] == _UNSORTED
        for run in range(find_runs(is_unsorted, ends)):
            first, kind = -span, ABSENT
            for x in range(ends[2 * run], ends[2 * run + 1]):
                if x - first >= span or kind == ABSENT or sensor_m[y, x] != sensor_m[y, first]:
                    first, kind = x, _kind(sensor_m, y, x, resolution)
                kinds[y, x] = kind


@compiled
def _inherit(sensor_m: Reals, y: int, most_rows: np.uint8, rows_left: Bytes, kinds: Bytes) -> bool:
    """Hands verdicts down within each footprint. Returns whether any pixel is left without."""
    above, highest = max(y - 1, 0), ABSENT
    for x in range(rows_left.size):
        kind, inherited, left = kinds[y, x], kinds[above, x], rows_left[x]
        is_twin = (left > 0) & (sensor_m[y, x] == sensor_m[above, x])
        kinds[y, x] = kind = inherited if is_twin else kind
        rows_left[x] = np.uint8(left - 1) if is_twin else most_rows
        highest = max(highest, kind)
    return bool(highest == _UNSORTED)


@compiled
def _sort_plain(sensor_m: Reals, y: int, resolution: Resolution, kinds: Bytes) -> None:
    """Settles the pixels of a row that have one surface or two around them. It is vectorised."""
    height, width = kinds.shape
    stride = resolution.stride_px
    a, b, c = sensor_m[max(y - stride, 0)], sensor_m[y], sensor_m[min(y + stride, height - 1)]
    for left in range(width - 2 * stride):
        x, right = np.uint64(left + stride), np.uint64(left + 2 * stride)
        z, kind = b[x], kinds[y, x]
        limit = z * least_step(resolution, z)
        alike = lowest = highest = total = Real(0)
        for other in (a[left], a[x], a[right], b[left], b[right], c[left], c[x], c[right]):
            gap = other - z
            alike += Real(1) if abs(gap) < limit else Real(0)
            lowest, highest = gap if gap < lowest else lowest, gap if gap > highest else highest
            total += gap
        jump = max(-lowest, highest)
        one_step = (min(-lowest, highest) < limit) & (total == total)
        is_plain = (alike >= _PLAIN_NEIGHBOURS) & ((jump < limit) | one_step)
        plain = EDGE if jump > _edge_m(resolution, z) else LEVEL
        kinds[y, x] = plain if is_plain & (kind == _UNSORTED) else kind


@compiled
def _edge_m(resolution: Resolution, depth_m: Real) -> Real:
    return _EDGE_TOLERANCES * tolerance(resolution, depth_m) * depth_m


@compiled
def _kind(sensor_m: Reals, y: int, x: int, resolution: Resolution) -> np.uint8:
    own_m = sensor_m[y, x]
    step = 1 + least_step(resolution, own_m)
    jump_m, steepest, axis = Real(0), 0.0, (0, 0)
    for ray in range(0, len(DIRECTIONS), 2):
        down, right = DIRECTIONS[ray]
        before_m = _neighbour(sensor_m, y, x, -down, -right, resolution)[1]
        after_m = _neighbour(sensor_m, y, x, down, right, resolution)[1]
        jump_m = max(jump_m, abs(before_m - own_m), abs(after_m - own_m))
        is_between = min(before_m, after_m) * step < own_m < max(before_m, after_m) / step
        if is_between and abs(after_m - before_m) > _edge_m(resolution, own_m):
            steepness = abs(after_m - before_m) / np.sqrt(down * down + right * right)
            # A stride can step over a gap, or over a post that is three pixels wide.
            to_nearer = 1 if after_m < before_m else -1
            nearer_m = depth_at(sensor_m, y + to_nearer * down, x + to_nearer * right)
            farther_m = depth_at(sensor_m, y - to_nearer * down, x - to_nearer * right)
            is_flat = abs(farther_m - nearer_m) < min(own_m * (step - 1), steepness * _FLAT_SHARE)
            stands_apart = resolution.pitch_px == 1 and (nearer_m > own_m * step or is_flat)
            if steepness > steepest and not stands_apart:
                steepest, axis = steepness, (down, right)
    if steepest:
        return SLOPE if _is_on_a_slope(sensor_m, y, x, axis, resolution) else MIXED
    if _is_a_speck(sensor_m, y, x, resolution):
        return SPECK
    return EDGE if jump_m > _edge_m(resolution, own_m) else LEVEL


@compiled
def _neighbour(
    sensor_m: Reals, y: int, x: int, down: int, right: int, resolution: Resolution
) -> tuple[int, Real]:
    """How far the next measurement is, and its depth; else 0 and the pixel's own depth."""
    away = resolution.stride_px
    while away <= _LOOK_STRIDES * resolution.stride_px:
        other_m = depth_at(sensor_m, y + away * down, x + away * right)
        if is_depth(other_m):
            return away, other_m
        away += resolution.pitch_px
    return 0, sensor_m[y, x]


@compiled
def _is_on_a_slope(
    sensor_m: Reals, y: int, x: int, axis: tuple[int, int], resolution: Resolution
) -> bool:
    """Whether inverse depth goes on changing alike along the axis, as a plane's does."""
    stride = resolution.stride_px
    needed_px = max(_SLOPE_SENSOR_PX * resolution.magnification, _SLOPE_STRIDES * stride)
    before, before_m = _neighbour(sensor_m, y, x, -axis[0], -axis[1], resolution)
    after, after_m = _neighbour(sensor_m, y, x, axis[0], axis[1], resolution)
    gradient = (1 / after_m - 1 / before_m) / (before + after)
    run_px = 0
    for sign in (1, -1):
        down, right, row, column = sign * axis[0], sign * axis[1], y, x
        while run_px < needed_px or (row, column) == (y, x):
            away, next_m = _neighbour(sensor_m, row, column, down, right, resolution)
            if not away:  # It may well go on out of sight.
                run_px += 2 * stride
                break
            ratio = sign * (1 / next_m - 1 / sensor_m[row, column]) / (away * gradient)
            if not 1 / _STEP_RATIO < ratio < _STEP_RATIO:
                if (row, column) == (y, x):
                    return False
                break
            row, column, run_px = row + away * down, column + away * right, run_px + away
    return run_px >= needed_px - 1


@compiled
def _is_a_speck(sensor_m: Reals, y: int, x: int, resolution: Resolution) -> bool:
    away, own_m = _LOOK_STRIDES * resolution.stride_px, sensor_m[y, x]
    for down, right in DIRECTIONS:
        other_m = depth_at(sensor_m, y + away * down, x + away * right)
        if abs(other_m - own_m) < _edge_m(resolution, own_m):
            return False
    return True
