"""One training example: the graph's inputs, with the truth."""

from typing import NamedTuple

import numpy as np

from dctnet_ros.registration.holes import fill_holes
from dctnet_ros.simulation.fields import Image, Rng


class Sample(NamedTuple):
    rgb: Image
    depth_m: Image
    measured: Image
    magnification: np.float32
    lambda_gain: np.float32
    truth_m: Image
    weight: Image
    """uint8: how much each pixel counts; `ORDINARY_WEIGHT` for most, 0 where truth is unknown."""


ORDINARY_WEIGHT = 4
REACH = 2.0
"""Sensor pixels from a measurement beyond which a pixel counts for little."""


def make_sample(
    rgb: Image, sensor_m: Image, truth_m: Image, magnification: float, lambda_gain: float
) -> Sample:
    """From images on the output grid, with depth filled as the pipeline fills it."""
    filled = fill_holes(np.ascontiguousarray(sensor_m, np.float32))
    known = np.isfinite(truth_m) & (truth_m > 0) & (not filled.is_empty)
    within_reach = filled.within(REACH * magnification)
    weight = known * np.where(within_reach, np.uint8(ORDINARY_WEIGHT), np.uint8(1))
    truth_m = np.where(known, truth_m, filled.depth_m).astype(np.float32)
    scalars = np.float32(magnification), np.float32(lambda_gain)
    return Sample(np.ascontiguousarray(rgb), *filled[:2], *scalars, truth_m, weight)


def draw_window(rng: Rng, shape: tuple[int, ...], size: int) -> tuple[slice, slice]:
    top, left = (int(rng.integers(side - size + 1)) for side in shape[:2])
    return slice(top, top + size), slice(left, left + size)
