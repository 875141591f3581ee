"""Decides which pixels of a network's answer are safe to plan on, and says why."""

import math

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.guard.floating import remove_floating
from dctnet_ros.guard.labels import Label, label
from dctnet_ros.guard.obstacles import restore_thin_obstacles
from dctnet_ros.registration.holes import Depth, Filled
from dctnet_ros.registration.registrar import RegisteredPair

__all__ = ["Label", "guard"]

REACH = 1.0
"""Sensor pixels past a measurement's own footprint that may be filled."""


def guard(
    refined_m: Depth, pair: RegisteredPair, filled: Filled, dense: bool
) -> tuple[Depth, NDArray[np.uint8]]:
    """Depth that is NaN wherever it can't be trusted, and each pixel's `Label`."""
    refined_m = np.ascontiguousarray(refined_m)
    if dense:
        anywhere = np.full(refined_m.shape, not filled.is_empty)
        return label(refined_m, pair.depth_m, filled.measured, anywhere)
    fillable = filled.within(REACH * max(pair.magnification, 1))
    if pair.in_view is not None:
        fillable &= pair.in_view
    depth_m, labels = label(refined_m, pair.depth_m, filled.measured, fillable)
    stride = max(2, math.ceil(pair.magnification))
    remove_floating(refined_m, stride, depth_m, labels)
    restore_thin_obstacles(filled.depth_m, filled.measured, stride, depth_m, labels)
    return depth_m, labels
