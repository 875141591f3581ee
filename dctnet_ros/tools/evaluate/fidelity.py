"""Holds an output against what the sensor measured: what it erased, and what it left in mid-air.

These need no truth. Both images are on the output's grid, and NaN where unknown.
"""

import math

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import is_known
from dctnet_ros.camera.noise import Noise
from dctnet_ros.jit import compiled
from dctnet_ros.registration.holes import Depth, fill_holes
from dctnet_ros.tools.evaluate.metrics import SURFACE_TOLERANCE, Scores

_REACH_SENSOR_PX = 2
_ERASED_BEHIND = 1.03
_FOUND_WITHIN = 0.015
_NOISE_DEVIATIONS = 4
_SLOPE_SENSOR_PX = 3
"""A slope that goes on for this far each way is a surface. A shorter one is a smeared edge."""


class SensorFrame:
    """One frame of the sensor."""

    def __init__(self, depth_m: Depth, magnification: float, noise: Noise) -> None:
        self._known = is_known(depth_m)
        self._depth_m = np.where(self._known, depth_m, np.float32(np.nan))
        self._reach = math.ceil(_REACH_SENSOR_PX * magnification)
        self._stride = max(int(magnification), 1)
        filled_m = fill_holes(depth_m).depth_m
        self._noise = noise.at(filled_m) * np.float32(_NOISE_DEVIATIONS)
        least = np.maximum(self._noise, np.float32(SURFACE_TOLERANCE))
        step = math.ceil(magnification)
        padded = np.pad(np.reciprocal(filled_m), _SLOPE_SENSOR_PX * step, constant_values=np.nan)
        self._thickness = least + _slopes(padded, least, 0, step) + _slopes(padded, least, step, 0)
        """The share by which a point may differ from each measurement and be on its surface."""

    def score(self, depth_m: Depth) -> Scores:
        if not self._known.any():
            return {}
        erased, measured = self.erased(depth_m), int(self._known.sum())
        is_beyond_noise = depth_m[erased] > self._depth_m[erased] * (1 + self._noise[erased])
        return {
            "flying_pct": 100
            * int(self.flying(depth_m).sum())
            / max(int(is_known(depth_m).sum()), 1),
            "erased_pct": 100 * is_beyond_noise.size / measured,
            "erased_beyond_noise_pct": 100 * int(is_beyond_noise.sum()) / measured,
        }

    def erased(self, depth_m: Depth) -> NDArray[np.bool_]:
        """Measurements that the output puts farther away, and has nowhere nearby."""
        return _erased(np.ascontiguousarray(depth_m), self._depth_m, self._reach)

    def flying(self, depth_m: Depth) -> NDArray[np.bool_]:
        """Answers near measurements that lie on none of the surfaces measured there."""
        answers_m = np.where(is_known(depth_m), depth_m, np.float32(np.nan))
        return _flying(answers_m, self._depth_m, self._thickness, self._reach, self._stride)


@compiled
def _erased(output: Depth, measured: Depth, reach: int) -> NDArray[np.bool_]:
    height, width = output.shape
    erased = np.zeros((height, width), np.bool_)
    for y in range(height):
        for x in range(width):
            if output[y, x] > np.float32(_ERASED_BEHIND) * measured[y, x]:
                near = output[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1]
                erased[y, x] = not _holds(near, measured[y, x])
    return erased


@compiled
def _holds(window: Depth, value: float) -> bool:
    for y in range(window.shape[0]):
        for x in range(window.shape[1]):
            if abs(window[y, x] - value) <= _FOUND_WITHIN * value:
                return True
    return False


@compiled
def _slopes(inverse: Depth, least: Depth, down: int, across: int) -> Depth:
    """The share by which the surface changes in a step. −Inf for a mixed pixel, which has none.

    It is the least of several steps each way, and 0 unless they all go in one direction.
    `inverse` is 1/depth, with a border of NaN for those steps.
    """
    slopes, zero, infinity = np.empty_like(least), np.float32(0), np.float32(np.inf)
    border, width = _SLOPE_SENSOR_PX * (down + across), least.shape[1]
    changes = np.empty((2 * _SLOPE_SENSOR_PX, width), np.float32)
    for y in range(least.shape[0]):
        for index, change in enumerate(changes):
            row = border + y + (index - _SLOPE_SENSOR_PX) * down
            column = border + (index - _SLOPE_SENSOR_PX) * across
            start, end = inverse[row, column:], inverse[row + down, column + across :]
            for x in range(width):
                change[x] = end[x] - start[x]
        own, least_row, slopes_row = inverse[border + y, border:], least[y], slopes[y]
        for x in range(width):
            lowest, highest = infinity, -infinity
            for index in range(2 * _SLOPE_SENSOR_PX):
                value = changes[index, x]
                lowest = value if value < lowest else lowest
                highest = value if value > highest else highest
            before, after = changes[_SLOPE_SENSOR_PX - 1, x], changes[_SLOPE_SENSOR_PX, x]
            near = min(abs(before), abs(after)) / own[x]
            slope = max(lowest, -highest, zero) / own[x]
            slope = -infinity if near > least_row[x] + slope + slope else slope
            slopes_row[x] = slope if before * after > zero else zero
    return slopes


@compiled
def _flying(
    output: Depth, measured: Depth, thickness: Depth, reach: int, stride: int
) -> NDArray[np.bool_]:
    height, width = output.shape
    flying = np.zeros((height, width), np.bool_)
    for y in range(height):
        for x in range(width):
            value, own = output[y, x], measured[y, x]
            if np.isnan(value) or abs(value - own) <= thickness[y, x] * own:
                continue
            is_near = is_on = False
            for row in range(max(y - reach, 0), min(y + reach + 1, height), stride):
                for column in range(max(x - reach, 0), min(x + reach + 1, width), stride):
                    other = measured[row, column]
                    is_near |= other > 0
                    is_on |= abs(value - other) <= thickness[row, column] * other
            flying[y, x] = is_near and not is_on
    return flying
