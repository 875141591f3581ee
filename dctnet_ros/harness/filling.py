"""Gives every unknown pixel the value of the nearest known one, by exact Euclidean distance."""

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.jit import compiled

Depth = NDArray[np.float32]
NO_ROW = 30_000  # Farther than any image is tall.


def fill_nearest(depth_m: Depth) -> Depth:
    """A filled copy, or NaN if nothing is known. Ties go to the left, then to the top."""
    depth_m = np.ascontiguousarray(depth_m)
    filled = depth_m.copy()
    _fill_rows(depth_m, _nearest_rows(depth_m), filled)
    return filled


@compiled
def _nearest_rows(depth: Depth) -> NDArray[np.int16]:
    """For each pixel, how many rows away the nearest known pixel of its column is."""
    height, width = depth.shape
    steps = np.empty((height, width), np.int16)
    run = np.full(width, NO_ROW, np.int16)
    for y in range(height):
        for x in range(width):
            known = (depth[y, x] > 0) & (depth[y, x] < np.inf)
            run[x] = 0 if known else min(run[x] + 1, NO_ROW)
            steps[y, x] = -run[x]
    run[:] = NO_ROW
    for y in range(height - 1, -1, -1):
        for x in range(width):
            above = steps[y, x]
            run[x] = 0 if above == 0 else min(run[x] + 1, NO_ROW)
            steps[y, x] = run[x] if run[x] < -above else above
    return steps


@compiled
def _fill_rows(depth: Depth, steps: NDArray[np.int16], filled: Depth) -> None:
    height, width = depth.shape
    columns = np.empty(width, np.int64)
    takeovers = np.empty(width, np.float64)
    for y in range(height):
        row, stop = steps[y], 0
        while stop < width:
            start = stop
            while stop < width and row[stop] != 0:
                stop += 1
            if stop > start:  # No column beyond a gap's known ends can be nearer than they are.
                count = _envelope(row, max(start - 1, 0), min(stop + 1, width), columns, takeovers)
                k = 0
                for x in range(start, stop):
                    while k + 1 < count and takeovers[k + 1] < x:
                        k += 1
                    filled[y, x] = depth[y + row[columns[k]], columns[k]] if count else np.nan
            stop += 1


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
        if abs(row[x]) == NO_ROW:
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
