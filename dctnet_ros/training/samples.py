"""One training example: the graph's inputs by name, with `truth_m` and `weight`."""

import numpy as np

from dctnet_ros.camera.arrays import is_known
from dctnet_ros.camera.noise import Noise
from dctnet_ros.registration.holes import fill_holes
from dctnet_ros.runtime.inference import graph_inputs
from dctnet_ros.simulation.fields import Image, Rng

Sample = dict[str, Image]
Window = tuple[slice, slice]

ORDINARY_WEIGHT = 4
"""A pixel's `weight` is uint8: this for most, and 0 where the truth is unknown."""
REACH = 2.0
"""Sensor pixels from a measurement beyond which a pixel counts for little."""


def make_sample(
    rgb: Image, sensor_m: Image, truth_m: Image, noise: Noise, magnification: float, gain: float
) -> Sample:
    """From images on one grid, with depth filled as the pipeline fills it."""
    filled = fill_holes(np.ascontiguousarray(sensor_m, np.float32))
    known = is_known(truth_m) & (not filled.is_empty)
    within_reach = filled.within(REACH * magnification)
    images = np.ascontiguousarray(rgb), filled.depth_m, filled.measured
    inputs = graph_inputs(*images, noise, magnification, gain, dense=True)._asdict()
    return {
        **{
            name: part if np.ndim(part) else np.array(part, np.float32)
            for name, part in inputs.items()
        },
        "truth_m": np.where(known, truth_m, filled.depth_m).astype(np.float32),
        "weight": known * np.where(within_reach, np.uint8(ORDINARY_WEIGHT), np.uint8(1)),
    }


def draw_window(rng: Rng, shape: tuple[int, ...], size: int, step: int = 1) -> Window:
    """A square whose corner is at a multiple of `step`."""
    top, left = (step * int(rng.integers((side - size) // step + 1)) for side in shape[:2])
    return slice(top, top + size), slice(left, left + size)


def cropped(sample: Sample, window: Window) -> Sample:
    """What is known of the whole frame stays known."""
    return {name: part[window].copy() if part.ndim else part for name, part in sample.items()}
