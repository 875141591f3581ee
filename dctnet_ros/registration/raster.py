"""Fills batches of quadrilaterals into a z-buffer.

A pixel belongs to the quadrilateral that holds its centre, and two that share an edge neither
overlap nor leave a gap. All but the writing is done without branches, for a whole batch at once.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.jit import compiled

Real = np.float32
Reals = NDArray[np.float32]
Ints = NDArray[np.int32]
Point: TypeAlias = tuple[Real, Real]

EMPTY = np.int32(0x7FFFFFFF)
"""The key that every other key beats."""
BATCH = 64
_ROWS_A_PASS = 2

Quads: TypeAlias = Any
_QUADS = np.dtype(
    [
        ("u", Real, (4, BATCH)),  # Top left, top right, bottom left, bottom right.
        ("v", Real, (4, BATCH)),
        ("key", np.int32, (BATCH,)),
        ("missed", np.int32, (BATCH,)),
        ("span_first", np.uint32, (_ROWS_A_PASS, BATCH)),
        ("span_last", np.uint32, (_ROWS_A_PASS, BATCH)),
        ("span_key", np.int32, (_ROWS_A_PASS, BATCH)),
        ("top", np.intp),  # The z-buffer's rows that are in use. The others hold anything.
        ("bottom", np.intp),
    ],
    align=True,
)
"""One record, so that the compiler knows that its arrays don't overlap."""
_CACHE_LINE = 64


def new_quads() -> Quads:
    """For drawing into one z-buffer, which need not be cleared."""
    memory = np.zeros(_QUADS.itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(1, _QUADS, memory.data, -memory.ctypes.data % _CACHE_LINE)[0]


@compiled
def fill_quads(
    quads: Quads, count: int, max_size_px: Real, z_buffer: Ints, width: int, height: int
) -> bool:
    """Draw `count` quads into the flat `z_buffer`; the lowest key wins. Says if any are `missed`.

    A quad is missed if it is in view but covers no pixel. It is left out if a corner is NaN or it
    is larger than `max_size_px`.
    """
    row, tallest, any_missed = 0, 1, False
    while row < tallest:
        top, tallest, bottom, any_missed = _cut_spans(quads, count, max_size_px, row, width, height)
        if top < bottom and (top < quads.top or bottom > quads.bottom):
            _clear_rows(quads, top, bottom, width, z_buffer)
        for each in range(min(tallest - row, _ROWS_A_PASS)):
            for i in range(count):
                first, last = quads.span_first[each, i], quads.span_last[each, i]
                key = quads.span_key[each, i]
                ends = min(z_buffer[first], key), min(z_buffer[last], key)
                z_buffer[first], z_buffer[last] = ends
                between = np.uint32(first + np.uint32(1))
                while between < last:
                    z_buffer[between] = min(z_buffer[between], key)
                    between = np.uint32(between + np.uint32(1))
        row += _ROWS_A_PASS
    return any_missed


@compiled
def _clear_rows(quads: Quads, top: int, bottom: int, width: int, z_buffer: Ints) -> None:
    """Clearing each row only as it is first needed brings it into the processor's cache."""
    if quads.top == quads.bottom:
        quads.top = quads.bottom = top
    z_buffer[top * width : quads.top * width] = EMPTY
    z_buffer[quads.bottom * width : bottom * width] = EMPTY
    quads.top, quads.bottom = min(quads.top, top), max(quads.bottom, bottom)


@compiled
def _cut_spans(
    quads: Quads, count: int, max_size_px: Real, row: int, width: int, height: int
) -> tuple[int, int, int, bool]:
    """The pixels that each quad covers in its rows from the `row`-th on.

    Returns the batch's top row, its tallest quad's rows, its end row, and if any quad is missed.
    """
    u, v = quads.u, quads.v
    highest, tallest, lowest, any_missed = np.int32(height), np.int32(0), np.int32(0), np.int32(0)
    for i in range(count):
        a, b, c, d = (u[0, i], v[0, i]), (u[1, i], v[1, i]), (u[2, i], v[2, i]), (u[3, i], v[3, i])
        key, missed = quads.key[i], (quads.missed[i] != 0) | (row == 0)
        diagonals = abs(a[0] - d[0]) + abs(a[1] - d[1]) + abs(b[0] - c[0]) + abs(b[1] - c[1])
        left, right = _extent(a[0], b[0], c[0], d[0])
        top, bottom = _extent(a[1], b[1], c[1], d[1])
        drawn = (diagonals < Real(4) * max_size_px) & (key != EMPTY)
        drawn &= (right > Real(-1)) & (left < Real(width))
        drawn &= (bottom > Real(-1)) & (top < Real(height))
        top, bottom = _next_pixel(top, height), _next_pixel(bottom, height) if drawn else Real(0)
        highest = min(highest, np.int32(top) if drawn else np.int32(height))
        lowest, tallest = max(lowest, np.int32(bottom)), max(tallest, np.int32(bottom - top))
        for each in range(_ROWS_A_PASS):
            y = top + Real(row + each)
            # Neighbours walk a shared edge in the same direction, so they round alike.
            span = _widen((Real(np.inf), Real(-np.inf)), a, b, y)
            left, right = _widen(_widen(_widen(span, c, d, y), a, c, y), b, d, y)
            left, right = _next_pixel(left, width), _next_pixel(right, width)
            covers = (y < bottom) & (left < right)
            # An empty span writes too, to no effect. Each has its own place, so that none waits.
            start, idle = np.int32(y) * width, min(np.int32(i), np.int32(width * height - 1))
            quads.span_first[each, i] = np.int32(start + np.int32(left)) if covers else idle
            quads.span_last[each, i] = np.int32(start + np.int32(right) - 1) if covers else idle
            quads.span_key[each, i] = key if covers else EMPTY
            missed &= not covers
        quads.missed[i] = missed & drawn
        any_missed = max(any_missed, np.int32(missed & drawn))
    return int(highest), int(tallest), int(lowest), any_missed != 0


@compiled
def _widen(span: Point, start: Point, end: Point, y: Real) -> Point:
    """`span` widened to where the edge crosses the row `y`, if it does."""
    crosses = (start[1] <= y) != (end[1] <= y)
    x = start[0] + (y - start[1]) * ((end[0] - start[0]) / (end[1] - start[1]))
    return _lower(x, span[0]) if crosses else span[0], _higher(x, span[1]) if crosses else span[1]


@compiled
def _extent(a: Real, b: Real, c: Real, d: Real) -> Point:
    return _lower(_lower(a, b), _lower(c, d)), _higher(_higher(a, b), _higher(c, d))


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
