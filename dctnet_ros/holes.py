"""Fills holes with the nearest measurement, since the networks take no unknown depth."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.jit import compiled

NEAREST_M = 1e-6
FARTHEST_M = 1e9


class Filled(NamedTuple):
    depth_m: NDArray[np.float32]
    """Finite and positive everywhere; 1 m if nothing at all was measured."""
    measured: NDArray[np.uint8]
    distance_px: NDArray[np.float32]
    """To the nearest measured pixel, by steps along rows, columns and diagonals."""


def fill_holes(depth_m: NDArray[np.float32]) -> Filled:
    filled = Filled(
        np.empty_like(depth_m), np.empty(depth_m.shape, np.uint8), np.empty_like(depth_m)
    )
    _split(depth_m.ravel(), *(image.ravel() for image in filled))
    for direction in (1, -1):
        _sweep(filled.depth_m, filled.distance_px, direction)
    return filled


@compiled
def _split(
    source_m: NDArray[np.float32],
    depth_m: NDArray[np.float32],
    measured: NDArray[np.uint8],
    distance_px: NDArray[np.float32],
) -> None:
    for index in range(source_m.size):
        value = source_m[index]
        valid = (value > np.float32(NEAREST_M)) & (value < np.float32(FARTHEST_M))
        measured[index] = valid
        depth_m[index] = value if valid else np.float32(1)
        distance_px[index] = np.float32(0) if valid else np.float32(np.inf)


@compiled
def _sweep(depth_m: NDArray[np.float32], distance_px: NDArray[np.float32], direction: int) -> None:
    """Half of a chamfer distance transform that carries the depth along."""
    height, width = depth_m.shape
    straight, diagonal = np.float32(1), np.float32(2**0.5)
    for step in range(height):
        y = step if direction > 0 else height - 1 - step
        row_m, row_px = depth_m[y], distance_px[y]
        if step > 0:
            last_m, last_px = depth_m[y - direction], distance_px[y - direction]
            _relax(row_m, row_px, last_m, last_px, straight)
            _relax(row_m[1:], row_px[1:], last_m[:-1], last_px[:-1], diagonal)
            _relax(row_m[:-1], row_px[:-1], last_m[1:], last_px[1:], diagonal)
        best_m, best_px = np.float32(1), np.float32(np.inf)
        for along in range(width):
            x = np.uint64(along if direction > 0 else width - 1 - along)
            if row_px[x] > 0 and best_px + straight < row_px[x]:
                row_m[x], row_px[x] = best_m, best_px + straight
            best_m, best_px = row_m[x], row_px[x]


@compiled
def _relax(
    row_m: NDArray[np.float32],
    row_px: NDArray[np.float32],
    from_m: NDArray[np.float32],
    from_px: NDArray[np.float32],
    step_px: np.float32,
) -> None:
    for x in range(row_m.size):
        offered = from_px[x] + step_px
        row_m[x] = from_m[x] if offered < row_px[x] else row_m[x]
        row_px[x] = min(offered, row_px[x])
