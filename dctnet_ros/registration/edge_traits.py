"""What a frame's depth edges show of its sensor, and of how well colour lines up with it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.jit import compiled
from dctnet_ros.registration.holes import Depth

_EDGE = 0.04
"""The least step that counts, as a share of depth. Noise adds to it."""
_NOISE_WIDTHS = 5
_REACH = 2
"""Steps to either side of an edge that are looked at."""
_UNABATED = 0.9
"""An edge's outermost steps are lower than this share of its steepest."""
_LINES = 96
_FLAT_LEVELS = 4
"""A change of colour this small from pixel to pixel is the camera's noise."""
_USUAL = np.array([0.75, 0.375, 0.0])
_USUAL_EDGES = 8
"""A frame with few edges is taken to be usual, with the weight of this many."""


class EdgeTraits(NamedTuple):
    """Means over the edges. A step is a sensor pixel, or two pixels if that is more."""

    edge_sharpness: float
    """The share of an edge's height that its steepest step takes: 1 unless the sensor blurs."""
    edge_agreement: float
    """The share of the nearby change of colour that falls on that step: 0.2 by chance."""
    edge_overhang: float
    """The share on the near side less that on the far: above 0 if the sensor fattens objects."""


def edge_traits(
    rgb: NDArray[np.uint8], depth_m: Depth, magnification: float, noise: float
) -> EdgeTraits:
    """`depth_m` has its holes filled."""
    step_px, least = max(2, round(magnification)), 1 + _EDGE + _NOISE_WIDTHS * noise
    sums = np.r_[_USUAL, 1] * _USUAL_EDGES
    _sum_along_rows(rgb, depth_m, step_px, least, sums)
    _sum_along_rows(rgb.transpose(1, 0, 2), depth_m.T, step_px, least, sums)
    return EdgeTraits(*(sums[:3] / sums[3]).tolist())


@compiled
def _sum_along_rows(
    rgb: NDArray[np.uint8], depth_m: Depth, step: int, least: float, sums: NDArray[np.float64]
) -> None:
    height, width = depth_m.shape
    margin = (_REACH + 1) * step
    for y in range(step // 2, height, max(step, height // _LINES)):
        line = depth_m[y]
        for x in range(margin, width - margin):
            before, after = line[x - 1], line[x]
            if max(before, after) > min(before, after) * (1 + (least - 1) / 4):
                _add_edge(rgb[y], line, x, step, least, sums)


@compiled
def _add_edge(
    rgb: NDArray[np.uint8], line: Depth, x: int, step: int, least: float, sums: NDArray[np.float64]
) -> None:
    """Counts the step from x − 1 to x, if it is the steepest of an edge."""
    first, last = line[x - 1 - _REACH * step], line[x + _REACH * step]
    if max(first, last) < min(first, last) * least:
        return
    steepest, total = abs(line[x] - line[x - 1]), 0.0
    for at in range(x - _REACH * step, x + _REACH * step + 1):
        change = abs(line[at] - line[at - 1])
        if change > steepest:
            return
        total += change
    if steepest < total / (2 * _REACH):  # It is a slope.
        return
    rise = line[x] - line[x - 1]
    leading, trailing = (
        line[x - 1 - (_REACH - 1) * step] - first,
        last - line[x + (_REACH - 1) * step],
    )
    if max(leading / rise, trailing / rise) > _UNABATED:  # A slope begins or ends here.
        return
    on_edge = before = after = 0.0
    for offset in range(-_REACH * step - step // 2, _REACH * step + step // 2 + 1):
        change = float(_FLAT_LEVELS**2)
        for channel in range(3):
            change += (float(rgb[x + offset, channel]) - float(rgb[x + offset - 1, channel])) ** 2
        central = min(max(step / 2 + 0.5 - abs(offset), 0.0), 1.0)
        on_edge += central * change
        before += (1 - central) * change * (offset < 0)
        after += (1 - central) * change * (offset > 0)
    colour = on_edge + before + after
    sums[0] += steepest / total
    sums[1] += on_edge / colour
    sums[2] += (before - after if first < last else after - before) / colour
    sums[3] += 1
