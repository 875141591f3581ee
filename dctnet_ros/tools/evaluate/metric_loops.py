"""The per-pixel loops behind the metrics."""

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.jit import compiled
from dctnet_ros.registration.holes import Depth

Mask = NDArray[np.uint8]

SURFACE_TOLERANCE = 0.02  # A point this close to a true depth in its 5×5 window is on a surface.
EDGE_STEP = 0.05  # Neighbours whose depths differ by this share meet at an edge.


@compiled
def depth_edges(depth_m: Depth) -> Mask:
    """1 where depth steps between a known pixel and its known neighbour to the right or below."""
    height, width = depth_m.shape
    edges = np.zeros((height, width), np.uint8)
    for y in range(height):
        row, below, marks = depth_m[y], depth_m[min(y + 1, height - 1)], edges[y]
        for x in range(width):
            marks[x] = _steps(row[x], below[x])
        for x in range(width - 1):
            marks[x] |= _steps(row[x], row[x + 1])
    return edges


@compiled
def _steps(a: float, b: float) -> bool:
    gap, share = abs(a - b), np.float32(EDGE_STEP)
    return bool(_is_depth(a) & _is_depth(b) & ((gap > share * a) | (gap > share * b)))


@compiled
def column_sums(depth: Depth, filled: Depth, truth: Depth, near_edge: Mask) -> Depth:
    """Summing by column lets the compiler vectorise, and keeps each float32 sum short."""
    sums = np.zeros((6, truth.shape[1]), np.float32)
    known, answered, edges = sums[0], sums[1], sums[2]
    absolute, squared, edge_squared = sums[3], sums[4], sums[5]
    zero, error = np.float32(0), np.empty(truth.shape[1], np.float32)
    for y in range(truth.shape[0]):
        depth_row, filled_row, truth_row, edge_row = depth[y], filled[y], truth[y], near_edge[y]
        for x in range(error.size):
            answer = filled_row[x] if filled_row[x] > 0 else zero
            error[x] = abs(answer - truth_row[x]) if _is_depth(truth_row[x]) else zero
        for x in range(error.size):
            is_true = _is_depth(truth_row[x])
            known[x] += np.float32(is_true)
            answered[x] += np.float32(is_true & _is_depth(depth_row[x]))
            edges[x] += np.float32(is_true & (edge_row[x] > 0))
        for x in range(error.size):
            absolute[x] += error[x]
            squared[x] += error[x] * error[x]
            edge_squared[x] += error[x] * error[x] if edge_row[x] else zero
    return sums


@compiled
def count_floating(depth: Depth, truth: Depth) -> int:
    count, suspect = 0, np.empty(truth.shape[1], np.bool_)
    for y in range(truth.shape[0]):
        depth_row, truth_row = depth[y], truth[y]
        for x in range(suspect.size):
            value, true = depth_row[x], truth_row[x]
            suspect[x] = _is_depth(value) & _is_depth(true) & (not _is_near(value, true))
        for column in np.flatnonzero(suspect):
            count += not _on_surface(depth_row[column], truth, y, int(column))
    return count


@compiled
def _on_surface(value: float, truth: Depth, y: int, x: int) -> bool:
    for row in range(max(y - 2, 0), min(y + 3, truth.shape[0])):
        for column in range(max(x - 2, 0), min(x + 3, truth.shape[1])):
            if _is_near(value, truth[row, column]) & _is_depth(truth[row, column]):
                return True
    return False


@compiled
def _is_near(value: float, true: float) -> bool:
    return bool(abs(value - true) <= np.float32(SURFACE_TOLERANCE) * true)


@compiled
def _is_depth(value: float) -> bool:
    return bool((value > np.float32(0)) & (value < np.float32(np.inf)))
