"""How finely the sensor tells places and depths apart. The guard's tolerances follow from it."""

import math
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.noise import MOST_NOISE
from dctnet_ros.jit import compiled
from dctnet_ros.registration.registrar import RegisteredPair

Real = np.float32
Reals: TypeAlias = NDArray[np.float32]
Bytes: TypeAlias = NDArray[np.uint8]
Flags: TypeAlias = NDArray[np.bool_]
Pixels: TypeAlias = NDArray[np.intp]
"""Indices into a flattened image."""
Scalar = TypeVar("Scalar", np.float32, np.uint8)

UNKNOWN = Real(np.nan)
RIGHT_WITHIN = Real(0.02)
"""A depth this close to the truth is right, and two depths this close lie on one surface."""
_DEVIATIONS = Real(4)
_BEHIND = Real(0.028)  # A little under 3 %, so that the rule outlasts rounding to millimetres.
_BEHIND_FUSED = Real(0.0158)  # Fusion may have used up the rest, by moving the measurement.
_BEHIND_DEVIATIONS = Real(2)
_HALF_NORMAL_WIDTH = Real(1.25)  # Deviations that would hold all of it at its peak density.

DIRECTIONS = ((0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, -1), (1, -1), (-1, 1))
"""Down and right. Each even entry and the next are the two ends of one axis."""


class Resolution(NamedTuple):
    magnification: float
    pitch_px: int
    """A step that skips no sensor pixel."""
    stride_px: int
    """A step that surely leaves a sensor pixel, even one that a driver's alignment has doubled."""
    span_px: int
    """Equal measurements that are fewer pixels apart than this are taken for one footprint."""
    behind: Real
    noise: Real
    noise_per_m: Real
    fine: Real
    """As in `Noise`."""


def resolution_of(pair: RegisteredPair) -> Resolution:
    size = float(pair.magnification)
    pitch_px, stride_px = max(1, int(size + 0.02)), max(2, math.ceil(size - 0.02))  # 3.99 is 4.
    span_px = stride_px if pitch_px > 1 else 1
    behind = _BEHIND if pair.noise_left == 1 else _BEHIND_FUSED
    return Resolution(size, pitch_px, stride_px, span_px, behind, *map(Real, pair.noise))


@compiled
def deviation(resolution: Resolution, depth_m: Real) -> Real:
    return min(Real(resolution.noise + resolution.noise_per_m * depth_m), Real(MOST_NOISE))


@compiled
def tolerance(resolution: Resolution, depth_m: Real) -> Real:
    """How far a surface may lie from its measurement, as a share of depth."""
    return max(RIGHT_WITHIN, _DEVIATIONS * deviation(resolution, depth_m))


@compiled
def most_behind(resolution: Resolution, depth_m: Real) -> Real:
    """An answer that is a greater share behind its measurement says that the space is free."""
    return max(
        resolution.behind, _BEHIND_DEVIATIONS * resolution.fine * deviation(resolution, depth_m)
    )


@compiled
def least_step(resolution: Resolution, depth_m: Real) -> Real:
    """The smallest difference between nearby measurements that noise does not explain."""
    return max(RIGHT_WITHIN, _DEVIATIONS * resolution.fine * deviation(resolution, depth_m))


@compiled
def chance_within_noise(resolution: Resolution, depth_m: Real) -> Real:
    """Roughly the chance that noise leaves a single measurement right."""
    return min(Real(1), RIGHT_WITHIN / (_HALF_NORMAL_WIDTH * deviation(resolution, depth_m)))


@compiled
def is_inside(image: NDArray[Scalar], y: int, x: int) -> np.bool_:
    """Unsigned indices need one comparison each, and no test for counting from the end."""
    return (np.uint64(y) < np.uint64(image.shape[0])) & (np.uint64(x) < np.uint64(image.shape[1]))


@compiled
def at(image: NDArray[Scalar], y: int, x: int, outside: Scalar) -> Scalar:
    value: Scalar = image[np.uint64(y), np.uint64(x)] if is_inside(image, y, x) else outside
    return value


@compiled
def depth_at(depth_m: Reals, y: int, x: int) -> Real:
    return at(depth_m, y, x, UNKNOWN)


@compiled
def place_of(pixel: int, width: int) -> tuple[int, int]:
    y = np.uint32(np.uint32(pixel) // np.uint32(width))
    return int(np.int64(y)), int(np.int64(np.uint32(pixel - y * width)))


@compiled
def is_depth(value_m: Real) -> np.bool_:
    return (value_m > Real(0)) & (value_m < Real(np.inf))
