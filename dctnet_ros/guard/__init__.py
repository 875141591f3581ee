"""Decides which pixels of a network's answer are safe to plan on, and says why."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.guard.floating import remove_floating
from dctnet_ros.guard.labels import Label, label
from dctnet_ros.guard.limits import Limits
from dctnet_ros.guard.obstacles import restore_thin_obstacles
from dctnet_ros.model.signature import Answer
from dctnet_ros.registration.holes import Depth, Filled
from dctnet_ros.registration.registrar import RegisteredPair

__all__ = ["Label", "guard"]


class Guarded(NamedTuple):
    depth_m: Depth
    labels: NDArray[np.uint8]
    confidence: NDArray[np.float32]


def guard(
    answer: Answer, pair: RegisteredPair, filled: Filled, limits: Limits, dense: bool
) -> Guarded:
    """Depth that is NaN wherever it can't be trusted, and each pixel's `Label`."""
    refined_m = np.where(
        dense | (answer.confidence >= limits.min_confidence), answer.refined_m, -answer.refined_m
    )
    if dense:
        anywhere = np.full(refined_m.shape, not filled.is_empty)
        return Guarded(
            *label(refined_m, pair.depth_m, filled.measured, anywhere), answer.confidence
        )
    fillable = filled.within(limits.fill_reach * max(pair.magnification, 1))
    if pair.in_view is not None:
        fillable &= pair.in_view
    depth_m, labels = label(refined_m, pair.depth_m, filled.measured, fillable)
    stride = max(2, math.ceil(pair.magnification))
    remove_floating(refined_m, stride, depth_m, labels)
    restore_thin_obstacles(filled.depth_m, filled.measured, stride, depth_m, labels)
    return Guarded(depth_m, labels, answer.confidence * np.isfinite(depth_m))
