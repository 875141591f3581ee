"""Nothing is invented: each answer lies on a surface that the sensor measured nearby."""

import numpy as np

from dctnet_ros.guard.labels import EDGE_REMOVED
from dctnet_ros.guard.resolution import (
    RIGHT_WITHIN,
    UNKNOWN,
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
    rings,
    tolerance,
)
from dctnet_ros.guard.survey import ABSENT, EDGE, LEVEL, MIXED, SLOPE, SPECK
from dctnet_ros.jit import compiled

DOUBTFUL = Real(0.5)
"""An answer that moves a depth edge needs this share of the confidence that noise allows."""
AS_MEASURED = Real(0.6)
"""The chance that a measurement is right where the network disagrees, noise apart."""
_SNAP_TOLERANCES = 4  # An answer this close to a surface is moved onto it.
_HELD_TOLERANCES = 3
_NEARBY = rings(3)
_ADJACENT = len(rings(1))


@compiled
def remove_invented(
    sensor_m: Reals,
    kinds: Bytes,
    pixels: Pixels,
    resolution: Resolution,
    depth_m: Reals,
    labels: Bytes,
    confidence: Reals,
) -> None:
    """An answer without support gives way to the pixel's measurement, or to unknown."""
    pitch, last_pixel, surface_m = resolution.pitch_px, 0, UNKNOWN
    for pixel in pixels:
        y, x = place_of(pixel, kinds.shape[1])
        own_m, answer_m, kind = sensor_m[y, x], depth_m[y, x], kinds[y, x]
        chance = chance_within_noise(resolution, own_m)
        limit_m = min(own_m, abs(answer_m)) * tolerance(resolution, own_m)
        is_noisy = kind == LEVEL and tolerance(resolution, own_m) > RIGHT_WITHIN
        if is_noisy and abs(answer_m - own_m) < _HELD_TOLERANCES * limit_m:
            # Holding the answer within bounds gives a noisy wall neither holes nor cliffs.
            farthest_m = own_m + own_m * most_behind(resolution, own_m)
            depth_m[y, x] = min(max(answer_m, own_m - limit_m), farthest_m)
            continue
        is_as_measured = kind != MIXED and abs(answer_m - own_m) < limit_m
        doubted = kind >= EDGE and confidence[y, x] < DOUBTFUL * chance and not is_as_measured
        is_twin = pixel == last_pixel + 1 and sensor_m[y, x - 1] == own_m and x % pitch > 0
        if not (is_twin and abs(answer_m - surface_m) < limit_m):
            surface_m = _closest_surface(sensor_m, kinds, y, x, answer_m, limit_m, pitch)
        last_pixel = pixel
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
    sensor_m: Reals, kinds: Bytes, y: int, x: int, answer_m: Real, limit_m: Real, pitch_px: int
) -> Real:
    """The depth most like the answer within three sensor pixels, or the first within the limit."""
    closest_m = Real(np.inf)
    slope_is_nearer = slope_is_farther = False
    for i in range(len(_NEARBY)):
        row, column = y + pitch_px * _NEARBY[i, 0], x + pitch_px * _NEARBY[i, 1]
        kind, other_m = at(kinds, row, column, ABSENT), depth_at(sensor_m, row, column)
        would_grow = (kind == SPECK) & (other_m != sensor_m[y, x])
        if (kind == ABSENT) | (kind == MIXED) | would_grow:
            continue
        if abs(answer_m - other_m) < limit_m:
            return other_m
        closest_m = other_m if abs(answer_m - other_m) < abs(answer_m - closest_m) else closest_m
        if i < _ADJACENT and kind == SLOPE and kinds[y, x] == SLOPE:
            step = abs(1 / other_m - 1 / sensor_m[y, x])
            if abs(1 / answer_m - 1 / sensor_m[y, x]) < step / 2:
                return answer_m  # The slope passes through that depth within this measurement.
        slope_is_nearer |= (kind == SLOPE) & (other_m < answer_m)
        slope_is_farther |= (kind == SLOPE) & (other_m > answer_m)
    return answer_m if slope_is_nearer & slope_is_farther else closest_m
