"""Gives every unknown pixel the value of the nearest known one, by exact Euclidean distance."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.jit import compiled

Depth: TypeAlias = NDArray[np.float32]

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
    known = (depth_m > _NEAREST_M) & (depth_m < _FARTHEST_M)
    steps = _nearest_rows(known)
    measured, squared_px = known.view(np.uint8), np.zeros(depth_m.shape, np.uint16)
    if (steps[0] < -_NO_ROW).all():
        return Filled(np.ones_like(depth_m), measured, squared_px + FAR_SQUARED_PX, is_empty=True)
    filled_m = depth_m.copy()
    gap_ends = np.flatnonzero(np.diff(known, prepend=True, append=True))
    _fill_rows(depth_m, steps, gap_ends, filled_m, squared_px)
    return Filled(filled_m, measured, squared_px, is_empty=False)


def fill_nearest(depth_m: Depth) -> Depth:
    """A filled copy, or NaN if nothing is known."""
    filled = fill_holes(depth_m)
    return np.full_like(depth_m, np.nan) if filled.is_empty else filled.depth_m


@compiled
def _nearest_rows(known: NDArray[np.bool_]) -> NDArray[np.int16]:
    """For each pixel, how many rows away the nearest known pixel of its column is."""
    height, width = known.shape
    steps = np.empty((height, width), np.int16)
    above = np.full(width, -_NO_ROW, np.int16)
    for y in range(height):
        line, flags = steps[y], known[y]
        for x in range(width):
            through_above = np.int16(above[x] - 1)
            line[x] = np.int16(0) if flags[x] else through_above
        above = line
    for y in range(height - 2, -1, -1):
        line, below = steps[y], steps[y + 1]
        for x in range(width):
            own, through_below = line[x], np.int16(below[x] + 1)
            line[x] = through_below if abs(through_below) < abs(own) else own
    return steps


@compiled
def _fill_rows(
    depth: Depth,
    steps: NDArray[np.int16],
    gap_ends: NDArray[np.intp],
    filled: Depth,
    squared_px: NDArray[np.uint16],
) -> None:
    """`gap_ends` holds each gap's start and stop, in an image that is one column wider."""
    width = depth.shape[1]
    columns = np.empty(width, np.int64)
    takeovers = np.empty(width, np.float64)
    for gap in range(0, len(gap_ends), 2):
        y, start = divmod(gap_ends[gap], width + 1)
        row, stop = steps[y], gap_ends[gap + 1] - y * (width + 1)
        # No column beyond a gap's known ends can be nearer than they are.
        count = _envelope(row, max(start - 1, 0), min(stop + 1, width), columns, takeovers)
        k = 0
        for x in range(start, stop):
            while k + 1 < count and takeovers[k + 1] < x:
                k += 1
            down, across = row[columns[k]], columns[k] - x
            filled[y, x] = depth[y + down, x + across]
            squared_px[y, x] = min(down * down + across * across, FAR_SQUARED_PX)


@compiled
def _envelope(
    row: NDArray[np.int16],
    start: int,
    stop: int,
    columns: NDArray[np.int64],
    takeovers: NDArray[np.float64],
) -> int:
    """The columns that are nearest somewhere, and from where: the lower envelope of parabolas."""
    count = 0
    for x in range(start, stop):
        if row[x] < -_NO_ROW:
            continue
        takeover = -np.inf
        while count:
            last = columns[count - 1]
            rise = (x * x + float(row[x]) ** 2) - (last * last + float(row[last]) ** 2)
            takeover = rise / (2 * (x - last))
            if takeover > takeovers[count - 1]:
                break
            count -= 1
        columns[count], takeovers[count] = x, takeover
        count += 1
    return count
