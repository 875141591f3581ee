"""Gives every unknown pixel the value of the nearest known one, by exact Euclidean distance."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.jit import compiled
from dctnet_ros.parallel import PIXELS_A_BAND, in_bands
from dctnet_ros.registration.runs import find_runs, row_of_flags

Depth: TypeAlias = NDArray[np.float32]
Index = np.uint64  # Numba looks out for negative indices unless they are unsigned.

FAR_SQUARED_PX = 65_535
_NO_ROW = 16_384  # Farther than any image is tall.
_NEAREST_M, _FARTHEST_M = np.float32(1e-6), np.float32(1e9)


class Filled(NamedTuple):
    depth_m: Depth
    """Finite and positive everywhere, as the networks need; 1 m if nothing was measured."""
    measured: NDArray[np.uint8]
    squared_px: NDArray[np.uint16]
    """The squared distance to the nearest measured pixel, up to `FAR_SQUARED_PX`."""
    is_empty: bool

    def within(self, reach_px: float) -> NDArray[np.bool_]:
        return self.squared_px <= squared(reach_px)


def squared(reach_px: float) -> np.uint16:
    """A reach in the units of `Filled.squared_px`."""
    return np.uint16(min(reach_px**2, FAR_SQUARED_PX - 1))


def fill_holes(depth_m: Depth) -> Filled:
    """Ties go to the left, then to the top."""
    depth_m = np.ascontiguousarray(depth_m)
    filled_m, measured = np.empty_like(depth_m), np.empty(depth_m.shape, np.uint8)
    steps, bands = np.empty(depth_m.shape, np.int16), depth_m.size // PIXELS_A_BAND
    in_bands(_find_nearest_rows, depth_m.shape[1], depth_m, filled_m, measured, steps, most=bands)
    squared_px = steps.view(np.uint16)
    columns = np.flatnonzero(steps[0] >= -_NO_ROW)
    if columns.size:
        scene = columns[0], columns[-1] + 1, measured, depth_m, filled_m, steps
        in_bands(_fill_rows, len(steps), *scene, most=bands)
    else:
        filled_m[:], squared_px[:] = 1, FAR_SQUARED_PX
    return Filled(filled_m, measured, squared_px, is_empty=not columns.size)


def fill_nearest(depth_m: Depth) -> Depth:
    """A filled copy, or NaN if nothing is known."""
    filled = fill_holes(depth_m)
    return np.full_like(depth_m, np.nan) if filled.is_empty else filled.depth_m


@compiled
def _find_nearest_rows(
    left: int,
    right: int,
    depth_m: Depth,
    copy_m: Depth,
    measured: NDArray[np.uint8],
    steps: NDArray[np.int16],
) -> None:
    """Writes a copy, where it is known, and how many rows away the nearest known pixel is."""
    carried = np.full(right - left, -_NO_ROW, np.int16)
    for y in range(len(depth_m)):
        depths_m, copies_m = depth_m[y, left:], copy_m[y, left:]
        flags, line = measured[y, left:], steps[y, left:]
        for x in range(carried.size):
            z, through_above = depths_m[x], np.int16(carried[x] - 1)
            copies_m[x] = z
            flags[x] = known = (z > _NEAREST_M) & (z < _FARTHEST_M)
            line[x] = carried[x] = np.int16(0) if known else through_above
    for y in range(len(depth_m) - 2, -1, -1):
        line = steps[y, left:]
        for x in range(carried.size):
            own, through_below = line[x], np.int16(carried[x] + 1)
            line[x] = carried[x] = through_below if abs(through_below) < abs(own) else own


@compiled
def _fill_rows(
    start: int,
    stop: int,
    left: int,
    right: int,
    measured: NDArray[np.uint8],
    depth_m: Depth,
    filled_m: Depth,
    steps: NDArray[np.int16],
) -> None:
    """Turns `steps` into squared distances. All that is known is from column `left` to `right`."""
    width = depth_m.shape[1]
    is_hole, ends = row_of_flags(width)
    hull, takes_over = np.empty((width, 2), np.int64), np.zeros(width + 1, np.uint32)
    squared_steps, values_m = np.empty(width, np.int64), np.empty(width, np.float32)
    for y in range(start, stop):
        row, flags, line_m = steps[y], measured[y], filled_m[y]
        for x in range(width):
            is_hole[x] = flags[x] == 0
        for gap in range(find_runs(is_hole, ends)):
            first, end = ends[2 * gap], ends[2 * gap + 1]
            # No column beyond a gap's known ends can be nearer than they are.
            count = _lower_hull(row, max(first - 1, left), min(end + 1, right), hull)
            for k in range(count):
                column, at = Index(hull[k, 0]), first
                if k:
                    rise, run = hull[k, 1] - hull[k - 1, 1], hull[k, 0] - hull[k - 1, 0]
                    at = min(max(int(rise / (2 * run) + 1), first), end)
                takes_over[Index(at)] = column
                squared_steps[column] = row[column] * row[column]
                values_m[column] = depth_m[Index(y + row[column]), column]
            nearest = np.uint32(0)
            for pixel in range(Index(first), Index(end)):
                nearest = max(nearest, takes_over[pixel])
                takes_over[pixel], across = 0, np.int64(pixel) - np.int64(nearest)
                line_m[pixel] = values_m[nearest]
                row[pixel] = min(across * across + squared_steps[nearest], FAR_SQUARED_PX)
            takes_over[end] = 0


@compiled
def _lower_hull(row: NDArray[np.int16], start: int, stop: int, hull: NDArray[np.int64]) -> int:
    """The columns that are nearest somewhere: the lower convex hull of all (x, x² + step²)."""
    count = 0
    last_x = last_height = rise = run = np.int64(0)
    for column in range(Index(start), Index(stop)):
        x, step = np.int64(column), np.int64(row[column])
        if step < -_NO_ROW:
            continue
        height = x * x + step * step
        while count > 1 and (height - last_height) * run <= rise * (x - last_x):
            count -= 1
            last_x, last_height = hull[Index(count - 1), 0], hull[Index(count - 1), 1]
            before = Index(max(count - 2, 0))
            run, rise = last_x - hull[before, 0], last_height - hull[before, 1]
        run, rise, last_x, last_height = x - last_x, height - last_height, x, height
        hull[Index(count), 0], hull[Index(count), 1] = x, height
        count += 1
    return count
