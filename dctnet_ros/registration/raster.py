"""Fills a row of quadrilaterals into a z-buffer.

A pixel belongs to the quadrilateral that holds its centre, and two that share an edge neither
overlap nor leave a gap. Each pass runs along the whole row, so that the compiler vectorises it.
"""

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.jit import compiled

Real = np.float32
Reals = NDArray[np.float32]
Ints = NDArray[np.int32]

EMPTY = np.int32(0x7FFFFFFF)
"""The key that every other key beats."""


@compiled
def fill_quads(u: Reals, v: Reals, keys: Ints, max_size_px: Real, z_buffer: Ints) -> Ints:
    """Draw N quads; the lowest key wins. Returns how many pixels each covers.

    `u` and `v` are 4×N: top left, top right, bottom left, bottom right. A quad is left out if a
    corner is NaN, it is out of view or it is larger than `max_size_px`: then its count is -1.
    """
    height, width = z_buffer.shape
    first_rows, end_rows = np.empty(keys.size, Real), np.empty(keys.size, Real)
    covered = np.empty(keys.size, np.int32)
    starts, lengths = np.empty(keys.size, np.uint32), np.empty(keys.size, np.uint32)
    tallest = np.int32(0)
    for i in range(keys.size):
        diagonals = abs(u[0, i] - u[3, i]) + abs(v[0, i] - v[3, i])
        diagonals += abs(u[1, i] - u[2, i]) + abs(v[1, i] - v[2, i])
        drawn = (diagonals < Real(4) * max_size_px) & (keys[i] != EMPTY)
        top = _lower(_lower(v[0, i], v[1, i]), _lower(v[2, i], v[3, i]))
        bottom = _higher(_higher(v[0, i], v[1, i]), _higher(v[2, i], v[3, i]))
        left = _lower(_lower(u[0, i], u[1, i]), _lower(u[2, i], u[3, i]))
        right = _higher(_higher(u[0, i], u[1, i]), _higher(u[2, i], u[3, i]))
        drawn &= (
            (right > Real(-1)) & (left < Real(width)) & (bottom > Real(-1)) & (top < Real(height))
        )
        first_rows[i] = _next_pixel(top, height)
        end_rows[i] = _next_pixel(bottom, height) if drawn else Real(0)
        covered[i] = 0 if drawn else -1
        tallest = max(tallest, np.int32(end_rows[i] - first_rows[i]))
    pixels = z_buffer.reshape(-1)
    for row in range(tallest):
        _cut_spans(u, v, first_rows, end_rows, Real(row), width, starts, lengths)
        _fill_spans(starts, lengths, keys, pixels)
        for i in range(keys.size):
            covered[i] += lengths[i]
    return covered


@compiled
def _cut_spans(
    u: Reals,
    v: Reals,
    first_rows: Reals,
    end_rows: Reals,
    row: Real,
    width: int,
    starts: NDArray[np.uint32],
    lengths: NDArray[np.uint32],
) -> None:
    """The run of pixels that each quad covers in its `row`-th pixel row."""
    for i in range(starts.size):
        y = first_rows[i] + row
        a, b, c, d = (u[0, i], v[0, i]), (u[1, i], v[1, i]), (u[2, i], v[2, i]), (u[3, i], v[3, i])
        # Neighbours walk a shared edge in the same direction, so they round alike.
        span = _widen((Real(np.inf), Real(-np.inf)), a, b, y)
        left, right = _widen(_widen(_widen(span, c, d, y), a, c, y), b, d, y)
        left, right = _next_pixel(left, width), _next_pixel(right, width)
        starts[i] = np.int32(y) * np.int32(width) + np.int32(left)
        lengths[i] = np.int32(right - left if (y < end_rows[i]) & (left < right) else Real(0))


@compiled
def _fill_spans(
    starts: NDArray[np.uint32], lengths: NDArray[np.uint32], keys: Ints, pixels: Ints
) -> None:
    for i in range(keys.size):
        at, end = starts[i], starts[i] + lengths[i]
        while at < end:
            pixels[at] = min(pixels[at], keys[i])
            at += np.uint32(1)


@compiled
def _widen(
    span: tuple[Real, Real], start: tuple[Real, Real], end: tuple[Real, Real], y: Real
) -> tuple[Real, Real]:
    """`span` widened to where the edge crosses the row `y`, if it does."""
    crosses = (start[1] <= y) != (end[1] <= y)
    x = start[0] + (y - start[1]) * (end[0] - start[0]) / (end[1] - start[1])
    return _lower(x, span[0]) if crosses else span[0], _higher(x, span[1]) if crosses else span[1]


@compiled
def _next_pixel(position: Real, size: int) -> Real:
    """The first pixel centre at or after `position`, within 0…size. 0 for NaN."""
    return Real(np.ceil(_lower(_higher(position, Real(0)), Real(size))))


@compiled
def _lower(a: Real, b: Real) -> Real:
    return a if a < b else b


@compiled
def _higher(a: Real, b: Real) -> Real:
    return a if a > b else b
