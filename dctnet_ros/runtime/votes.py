"""How the four samples around a pixel vote on its depth, when an answer is enlarged."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.jit import compiled
from dctnet_ros.registration.holes import Depth

Colours: TypeAlias = NDArray[np.uint8]
Pixel: TypeAlias = tuple[int, int]

_ALIKE_LEVELS = np.float32(16)  # Colours this far apart, over all channels, halve the say.
_REACH = np.float32(1.5)  # In samples. Past 1, colour can choose a side anywhere between them.
_LEAST_TRUST = np.float32(0.01)


@compiled
def corners(image: Depth, y: int, x: int) -> tuple[np.float32, ...]:
    return image[y, x], image[y, x + 1], image[y + 1, x], image[y + 1, x + 1]


@compiled
def rise_of_slope(depth_m: Depth, y: int, x: int) -> np.float32:
    """How much of the range of `corners` is that of a slope, which goes on to both sides."""
    bottom, right = depth_m.shape[0] - 1, depth_m.shape[1] - 1
    before_m, after_m = depth_m[y, max(x - 1, 0)], depth_m[y, min(x + 2, right)]
    above_m, below_m = depth_m[max(y - 1, 0), x], depth_m[min(y + 2, bottom), x]
    own_m, beside_m, under_m, _ = corners(depth_m, y, x)
    across_m = shared_rise(before_m, own_m, beside_m, after_m)
    return across_m + shared_rise(above_m, own_m, under_m, below_m)


@compiled
def shared_rise(a: np.float32, b: np.float32, c: np.float32, d: np.float32) -> np.float32:
    """The least of the three steps, with the middle one doubled. 0 unless all go one way."""
    middle = np.float32(2) * (c - b)
    rising, falling = min(b - a, middle, d - c), -max(b - a, middle, d - c)
    return max(rising, falling, np.float32(0))


@compiled
def difference(rgb: Colours, pixel: Pixel, other_rgb: Colours, other: Pixel) -> np.int64:
    """In levels, over all channels. It is 0 between empty images."""
    levels = np.int64(0)
    for channel in range(3 if rgb.size else 0):
        own = np.int64(rgb[pixel[0], pixel[1], channel])
        levels += abs(own - np.int64(other_rgb[other[0], other[1], channel]))
    return levels


@compiled
def say_of(place: tuple[float, float], levels: np.int64, chance: np.float32) -> np.float32:
    """A sample counts for more the nearer it is, the more alike in colour, and the surer."""
    nearness = (_REACH - abs(np.float32(place[0]))) * (_REACH - abs(np.float32(place[1])))
    unlikeness = np.float32(levels) / _ALIKE_LEVELS
    return nearness * (chance * chance + _LEAST_TRUST) / (np.float32(1) + unlikeness * unlikeness)


@compiled
def closest(options_m: tuple[np.float32, ...], to_m: np.float32) -> np.float32:
    best_m = options_m[0]
    for option_m in options_m:
        best_m = option_m if abs(option_m - to_m) < abs(best_m - to_m) else best_m
    return best_m
