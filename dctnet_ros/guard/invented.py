"""Nothing is invented: each answer lies on a surface that the sensor measured nearby."""

import numpy as np

from dctnet_ros.guard.hints import Hints, recall, remember
from dctnet_ros.guard.labels import EDGE_REMOVED
from dctnet_ros.guard.resolution import (
    RIGHT_WITHIN,
    Bytes,
    Pixels,
    Real,
    Reals,
    Resolution,
    at,
    chance_within_noise,
    depth_at,
    most_behind,
    place_of,
    tolerance,
)
from dctnet_ros.guard.survey import ABSENT, EDGE, LEVEL, MIXED, SLOPE, SPECK
from dctnet_ros.jit import compiled

DOUBTFUL = Real(0.5)
"""An answer that moves a depth edge needs this share of the confidence that noise allows."""
AS_MEASURED = Real(0.6)
"""The chance that a measurement is right where the network disagrees, noise apart."""
_SNAP_TOLERANCES = Real(4)  # An answer this close to a surface is moved onto it.
_HELD_TOLERANCES = Real(3)
_NEARBY_SENSOR_PX = 3


@compiled
def remove_invented(
    sensor_m: Reals,
    kinds: Bytes,
    pixels: Pixels,
    resolution: Resolution,
    hints: Hints,
    depth_m: Reals,
    labels: Bytes,
    confidence: Reals,
) -> None:
    """An answer without support gives way to the pixel's measurement, or to unknown."""
    pitch = resolution.pitch_px
    for pixel in pixels:
        y, x = place_of(pixel, kinds.shape[1])
        own_m, answer_m, kind = sensor_m[y, x], depth_m[y, x], kinds[y, x]
        limit_m = min(own_m, abs(answer_m)) * tolerance(resolution, own_m)
        is_noisy = kind == LEVEL and tolerance(resolution, own_m) > RIGHT_WITHIN
        if is_noisy and abs(answer_m - own_m) < _HELD_TOLERANCES * limit_m:
            # Holding the answer within bounds gives a noisy wall neither holes nor cliffs.
            farthest_m = own_m + own_m * most_behind(resolution, own_m)
            depth_m[y, x] = min(max(answer_m, own_m - limit_m), farthest_m)
            continue
        if (kind != MIXED) & (abs(answer_m - own_m) < limit_m):
            continue
        chance = chance_within_noise(resolution, own_m)
        doubted = (kind >= EDGE) & (confidence[y, x] < DOUBTFUL * chance)
        surface_m = own_m
        if not doubted:
            if recall(hints, y, x, _NEARBY_SENSOR_PX * pitch, answer_m, limit_m)[0]:
                continue
            surface_m = _closest_surface(sensor_m, kinds, y, x, answer_m, limit_m, pitch, hints)
        off_m = abs(answer_m - surface_m)
        is_near_both = abs(answer_m - own_m) < limit_m and off_m < 2 * limit_m  # A rounded rim.
        if doubted or (kind == MIXED and not off_m < _SNAP_TOLERANCES * limit_m):
            depth_m[y, x], labels[y, x], confidence[y, x] = np.nan, EDGE_REMOVED, 0
        elif not (off_m < limit_m or is_near_both):
            surface_m = surface_m if off_m < _SNAP_TOLERANCES * limit_m else own_m
            # The answer fades into the measurement, so that no cliff opens here.
            kept_m = max(0, 2 * limit_m - abs(answer_m - surface_m))
            depth_m[y, x] = surface_m + (kept_m if answer_m > surface_m else -kept_m)
            confidence[y, x] = AS_MEASURED * chance


@compiled
def _closest_surface(
    sensor_m: Reals,
    kinds: Bytes,
    y: int,
    x: int,
    answer_m: Real,
    limit_m: Real,
    pitch_px: int,
    hints: Hints,
) -> Real:
    """The depth most like the answer within three sensor pixels, or the first within the limit."""
    closest_m, least_m, sees_a_slope = Real(np.inf), _SNAP_TOLERANCES * limit_m, False
    # What lies ahead comes first, since it serves longest as a hint.
    for down in range(_NEARBY_SENSOR_PX, -_NEARBY_SENSOR_PX - 1, -1):
        for right in range(_NEARBY_SENSOR_PX, -_NEARBY_SENSOR_PX - 1, -1):
            row, column = y + pitch_px * down, x + pitch_px * right
            kind, other_m = at(kinds, row, column, ABSENT), depth_at(sensor_m, row, column)
            sees_a_slope |= kind == SLOPE
            off_m = abs(answer_m - other_m)
            if not off_m < least_m:
                continue
            would_grow = (kind == SPECK) & (other_m != sensor_m[y, x])
            if (kind == ABSENT) | (kind == MIXED) | would_grow:
                continue
            if off_m < limit_m:
                if kind != SPECK:
                    remember(hints, x, row, column, other_m, 0)
                return other_m
            closest_m, least_m = other_m, off_m
    is_on_it = sees_a_slope and _is_on_the_slope(sensor_m, kinds, y, x, answer_m, pitch_px)
    return answer_m if is_on_it else closest_m


@compiled
def _is_on_the_slope(
    sensor_m: Reals, kinds: Bytes, y: int, x: int, answer_m: Real, pitch_px: int
) -> bool:
    """Whether a slope nearby passes through that depth."""
    is_nearer = is_farther = False
    for down in range(-_NEARBY_SENSOR_PX, _NEARBY_SENSOR_PX + 1):
        for right in range(-_NEARBY_SENSOR_PX, _NEARBY_SENSOR_PX + 1):
            row, column = y + pitch_px * down, x + pitch_px * right
            if at(kinds, row, column, ABSENT) != SLOPE:
                continue
            own_m, other_m = sensor_m[y, x], sensor_m[row, column]
            is_adjacent = kinds[y, x] == SLOPE and max(abs(down), abs(right)) == 1
            if is_adjacent and abs(1 / answer_m - 1 / own_m) < abs(1 / other_m - 1 / own_m) / 2:
                return True  # It does so within this very measurement.
            is_nearer |= other_m < answer_m
            is_farther |= other_m > answer_m
    return is_nearer and is_farther
