"""Cuts a frame into overlapping tiles of one size, so that each core can work alone.

The size follows from the window alone and is compiled once. Where the tiles lie follows the frame.
"""

import math
from functools import lru_cache
from itertools import pairwise, product
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.registration.holes import Depth
from dctnet_ros.registration.resampling import Window
from dctnet_ros.registration.thin import SAME_SURFACE

_LEAST_PIXELS, _MOST_PIXELS = 100_000, 260_000
"""A window smaller than the first stays whole, and no tile is larger than the second."""
_LEAST_SIDE = 160
"""A narrower tile would be nearly all margin."""
_MOST_ACROSS = 32
_FADE_PX = 16


class Span(NamedTuple):
    """A tile along one axis."""

    seen: slice
    answered: slice
    """The part whose answer is kept. The rest only gives it its surroundings."""

    @property
    def kept(self) -> slice:
        """`answered`, counted from the tile's own start."""
        return slice(self.answered.start - self.seen.start, self.answered.stop - self.seen.start)


def cut(
    measured: NDArray[np.uint8], window: Window, margin_px: int, multiple: int
) -> list[tuple[Span, Span]]:
    """The rows and columns of tiles that answer for every measurement, and usually the window."""
    usual = np.maximum(measured[window].shape, np.minimum(measured.shape, _LEAST_SIDE))
    sides = _tile_sides(*usual.tolist(), margin_px, multiple)
    left, top, width, height = cv2.boundingRect(measured)
    wanted = (top, top + height), (left, left + width)
    rows, columns = (
        _spans(*ends, side, whole, margin_px, multiple)
        for ends, side, whole in zip(wanted, sides, measured.shape, strict=True)
    )
    return list(product(rows, columns))


def fade_seams(whole_m: Depth, tile_m: Depth, rows: Span, columns: Span) -> None:
    """Leads over to a tile's answer from its earlier neighbours', where both show one surface."""
    for span, along, whole, tile in (
        (rows, columns, whole_m, tile_m),
        (columns, rows, whole_m.T, tile_m.T),
    ):
        if width := min(span.kept.start, _FADE_PX):
            before = whole[span.answered.start - width : span.answered.start, along.answered]
            change = tile[span.kept.start - width : span.kept.start, along.kept] - before
            ramp = np.linspace(0, 1, width + 2, dtype=np.float32)[1:-1, None]
            before += change * ramp * (np.abs(change) < (SAME_SURFACE - 1) * before)


@lru_cache(maxsize=4)
def _tile_sides(height: int, width: int, margin_px: int, multiple: int) -> tuple[int, int]:
    """Of the even number of tiles that covers the window with the least work."""

    def side(whole: int, count: int) -> int:
        return math.ceil((whole + 2 * margin_px * (count - 1)) / count / multiple) * multiple

    if height * width < _LEAST_PIXELS:
        return side(height, 1), side(width, 1)
    options = (
        (down * across, side(height, down), side(width, across))
        for down, across in product(range(1, _MOST_ACROSS), repeat=2)
        if down * across % 2 == 0
    )
    fitting = (option for option in options if math.prod(option[1:]) <= _MOST_PIXELS)
    return min(fitting, key=math.prod)[1:]


def _spans(start: int, stop: int, side: int, whole: int, margin_px: int, step: int) -> list[Span]:
    """Tiles begin at multiples of `step`, so cells lie as they would in the whole frame."""
    stride = max(side - 2 * margin_px, step)
    start -= start % step
    count = 1 + max(math.ceil((stop - start - side) / stride), 0)
    length = side + (count - 1) * stride
    # What is left over goes to both ends, where holes may be filled.
    start -= (length - (stop - start)) // (2 * step) * step
    start = max(min(start, whole + -whole % step - length), 0)
    starts = range(start, start + count * stride, stride)
    seams = [start, *(later + (side - stride) // 2 for later in starts[1:]), start + length]
    return [
        Span(slice(first, first + side), slice(since, min(until, whole)))
        for first, (since, until) in zip(starts, pairwise(seams), strict=True)
    ]
