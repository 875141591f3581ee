"""Carries the surfaces around a wide hole into it, as far as colour agrees that they go on.

From each pixel, eight rays run out to the hole's rim. The surface that a ray meets is carried
back to the pixel as a plane. The sums are in nearness, the inverse of depth, in which planes are
linear.
"""

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.guard.resolution import (
    DIRECTIONS,
    UNKNOWN,
    Bytes,
    Pixels,
    Real,
    Reals,
    Resolution,
    at,
    depth_at,
    place_of,
    tolerance,
)
from dctnet_ros.jit import compiled

_AWAY, _AT_RIM, _AT_PIXEL, _MISMATCH, _CONFIDENCE = range(5)  # The columns of `rays`.
_MATCHING_LEVELS = Real(14)  # Two colours match within this many levels of 255,
_MATCHING_SHARE = Real(0.15)  # and this share of the brightest channel.
_CLOSE_MATCH = 0.25  # A mismatch this small is no more than the camera's noise.
_NARROW_STRIDES = 5
_SHADOW_RATIO = 1.1  # What casts a shadow is at least this many times as near.
_BRIDGED, _ONE_SIDED = 0.97, 0.85  # The chance of being right, if the rim is.


@compiled
def mismatch(rgb: Bytes, y: int, x: int, row: int, column: int) -> float:
    """How unlike two pixels' colours are, in the worst channel. Under 1 is a match."""
    difference = brightest = 0
    for channel in range(3):
        own = int(np.int64(rgb[np.uint64(y), np.uint64(x), channel]))
        other = int(np.int64(rgb[np.uint64(row), np.uint64(column), channel]))
        difference, brightest = max(difference, abs(own - other)), max(brightest, own, other)
    return float(Real(difference) / (_MATCHING_LEVELS + _MATCHING_SHARE * Real(brightest)))


@compiled
def carry_surfaces(
    pixels: Pixels,
    longest_px: int,
    rgb: Bytes,
    rim_m: Reals,
    rim_confidence: Reals,
    squared_px: NDArray[np.uint16],
    resolution: Resolution,
) -> tuple[Reals, Reals]:
    """Depth or NaN for each of the `pixels`, and its confidence. `rim_m` is NaN in holes."""
    depths_m, chances = np.empty(pixels.size, Real), np.empty(pixels.size, Real)
    rays = np.empty((len(DIRECTIONS), 5), Real)
    for i in range(pixels.size):
        y, x = place_of(pixels[i], rim_m.shape[1])
        for ray in range(len(DIRECTIONS)):
            down, right = DIRECTIONS[ray]
            away = _distance_to_rim(rim_m, squared_px, y, x, down, right, longest_px)
            away, at_rim, at_pixel = _plane(rim_m, y, x, down, right, away, resolution)
            row, column = y + away * down, x + away * right
            rays[ray, _AWAY], rays[ray, _AT_RIM], rays[ray, _AT_PIXEL] = away, at_rim, at_pixel
            rays[ray, _MISMATCH] = mismatch(rgb, y, x, row, column)
            rays[ray, _CONFIDENCE] = rim_confidence[row, column]
        nearness, chances[i] = _bridged(rays, resolution)
        if not nearness:
            _match_along_rays(rays, rgb, y, x, resolution.pitch_px)
            nearness, chances[i] = _one_sided(rays, rim_m, y, x, resolution)
        depths_m[i] = 1 / nearness if nearness else UNKNOWN
    return depths_m, chances


@compiled
def _distance_to_rim(
    rim_m: Reals,
    squared_px: NDArray[np.uint16],
    y: int,
    x: int,
    down: int,
    right: int,
    longest_px: int,
) -> int:
    """0 if there is none. Each step is as long as the distance to the nearest measurement."""
    away, row, column = 0, y, x
    while away <= longest_px and np.isnan(at(rim_m, row, column, Real(0))):
        away += max(1, int(np.sqrt(squared_px[row, column] / (down * down + right * right))))
        row, column = y + away * down, x + away * right
    return away if depth_at(rim_m, row, column) > 0 else 0


@compiled
def _plane(
    rim_m: Reals, y: int, x: int, down: int, right: int, away: int, resolution: Resolution
) -> tuple[int, float, float]:
    """How far away a point just inside the rim is, its nearness, and its plane's at the pixel.

    The last is NaN unless the plane is as deep and as broad as it is carried far, so that neither
    a speck nor a thin loop can spread.
    """
    edge = 1 / rim_m[y + away * down, x + away * right]
    inset = resolution.stride_px // 2
    half = max((away + inset + 1) // 2, resolution.stride_px)
    row, column = y + (away + inset + half) * down, x + (away + inset + half) * right
    middle = 1 / depth_at(rim_m, row, column)
    first = 1 / depth_at(rim_m, row - half * down, column - half * right)
    last = 1 / depth_at(rim_m, row + half * down, column + half * right)
    one_side = depth_at(rim_m, row + half * right, column - half * down)
    other_side = depth_at(rim_m, row - half * right, column + half * down)
    gradient = (last - first) / (2 * half)
    bend = abs(first + last - 2 * middle) + abs(first - gradient * inset - edge)
    if bend < first * tolerance(resolution, Real(1 / first)) and one_side + other_side > 0:
        return away + inset, float(first), float(first - gradient * (away + inset))
    return away, float(edge), np.nan


@compiled
def _bridged(rays: Reals, resolution: Resolution) -> tuple[float, float]:
    """Nearness and confidence from the axes that have one plane at both ends, or zeros."""
    total = weights = chances = 0.0
    lowest, highest = np.inf, 0.0
    for a in range(0, len(rays), 2):
        b = a + 1
        gap = rays[a, _AWAY] + rays[b, _AWAY]
        between = (rays[a, _AT_RIM] * rays[b, _AWAY] + rays[b, _AT_RIM] * rays[a, _AWAY]) / gap
        limit = between * tolerance(resolution, Real(1 / between))
        planes, is_level = 0, True
        for end in (a, b):
            planes += abs(rays[end, _AT_PIXEL] - between) < limit
            is_level &= abs(rays[end, _AT_RIM] - between) < limit / 2
        is_a_scan_gap = is_level and gap <= _NARROW_STRIDES * resolution.stride_px  # As in lidar.
        # The less that depth says for it, the more colour must.
        best, worst = (
            min(rays[a, _MISMATCH], rays[b, _MISMATCH]),
            max(rays[a, _MISMATCH], rays[b, _MISMATCH]),
        )
        if (
            (planes == 2 and best < 1)
            or (planes and worst < 1)
            or (is_a_scan_gap and worst < _CLOSE_MATCH)
        ):
            weight = 1 / (rays[a, _AWAY] * rays[b, _AWAY])
            total, weights = total + weight * between, weights + weight
            chances += weight * min(rays[a, _CONFIDENCE], rays[b, _CONFIDENCE])
            lowest, highest = min(lowest, between + limit), max(highest, between - limit)
    if not weights or lowest < highest:
        return 0.0, 0.0
    return total / weights, _BRIDGED * chances / weights


@compiled
def _match_along_rays(rays: Reals, rgb: Bytes, y: int, x: int, pitch_px: int) -> None:
    """Raises each mismatch to the worst on the way, and to infinity where there is no plane."""
    for ray in range(len(rays)):
        down, right = DIRECTIONS[ray]
        worst = rays[ray, _MISMATCH] if rays[ray, _AT_PIXEL] > 0 else np.inf
        away = int(rays[ray, _AWAY]) - pitch_px
        while away > 0 and worst < 1:
            worst = max(worst, mismatch(rgb, y, x, y + away * down, x + away * right))
            away -= pitch_px
        rays[ray, _MISMATCH] = worst


@compiled
def _one_sided(
    rays: Reals, rim_m: Reals, y: int, x: int, resolution: Resolution
) -> tuple[float, float]:
    """The same from the plane that matches best, or from the farthest of those that match alike.

    It must be the background of a shadow, or else be met twice and match closely.
    """
    best = 1.0
    for ray in range(len(rays)):
        best = min(best, rays[ray, _MISMATCH])
    good, farthest = min(best + _CLOSE_MATCH, 1.0), np.inf
    for ray in range(len(rays)):
        farthest = min(farthest, rays[ray, _AT_PIXEL] if rays[ray, _MISMATCH] < good else np.inf)
    limit = farthest * tolerance(resolution, Real(1 / farthest))
    shortest, close_matches, is_in_shadow = -1, 0, False
    for ray in range(len(rays)):
        if rays[ray, _MISMATCH] >= good:
            continue
        nearer_by = rays[ray, _AT_PIXEL] - farthest
        if nearer_by <= limit:
            close_matches += rays[ray, _MISMATCH] < _CLOSE_MATCH
            # A shadow is no wider than what casts it.
            down, right = DIRECTIONS[ray ^ 1]
            across = int(rays[ray ^ 1, _AWAY])
            behind = across + int(across + rays[ray, _AWAY]) // 2
            behind_m = depth_at(rim_m, y + behind * down, x + behind * right)
            caster = farthest * _SHADOW_RATIO
            is_in_shadow |= (rays[ray ^ 1, _AT_RIM] > caster) & (1 / behind_m > caster)
            shortest = ray if shortest < 0 or rays[ray, _AWAY] < rays[shortest, _AWAY] else shortest
        elif rays[ray, _AT_PIXEL] < farthest * _SHADOW_RATIO:
            return 0.0, 0.0
    if is_in_shadow or close_matches >= 2:
        return rays[shortest, _AT_PIXEL], _ONE_SIDED * rays[shortest, _CONFIDENCE]
    return 0.0, 0.0
