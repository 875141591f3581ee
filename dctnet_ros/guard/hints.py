"""Spares most searches: what was found for the pixel above or on the left often serves again."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.guard.resolution import Real
from dctnet_ros.jit import compiled

Hints: TypeAlias = NDArray[np.void]
"""The latest hint of each column of the image: a place, the depth there, and a note."""

_HINT = np.dtype([("row", "u2"), ("column", "u2"), ("depth_m", "f4"), ("note", "u4")])
_NONE = np.array([(0, 0, np.nan, 0)], _HINT)


def no_hints(width: int) -> Hints:
    return _NONE.repeat(width + 1)


@compiled
def remember(hints: Hints, x: int, row: int, column: int, depth_m: Real, note: int) -> None:
    hint = hints[np.uint64(x + 1)]
    hint["row"], hint["column"], hint["depth_m"], hint["note"] = row, column, depth_m, note


@compiled
def recall(
    hints: Hints, y: int, x: int, reach_px: int, depth_m: Real, limit_m: Real
) -> tuple[bool, int, int, int]:
    """Whether a hint in reach has that depth; its place, or else the pixel's; its note or 0."""
    for slot in (np.uint64(x + 1), np.uint64(x)):
        hint = hints[slot]
        row, column, note = int(hint["row"]), int(hint["column"]), int(hint["note"])
        is_near = (abs(row - y) <= reach_px) & (abs(column - x) <= reach_px)
        if is_near & (abs(hint["depth_m"] - depth_m) <= limit_m):
            remember(hints, x, row, column, hint["depth_m"], note)
            return True, row, column, note
    return False, y, x, 0
