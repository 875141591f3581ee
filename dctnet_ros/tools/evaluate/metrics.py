"""Scores of one depth image. Depth is float32 metres; 0, NaN and ±Inf are unknown.

A figure that a frame can't give, such as the error at edges where there are none, is left out.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import is_known, resample
from dctnet_ros.registration.holes import Depth, fill_nearest
from dctnet_ros.tools.evaluate.metric_loops import (
    SURFACE_TOLERANCE,
    Mask,
    column_sums,
    count_floating,
)
from dctnet_ros.tools.evaluate.metric_loops import depth_edges as depth_edges

Scores = dict[str, float]

STILL_LEVELS = 8  # A pixel whose brightness changes by no more than this has not moved.
WINDOW = np.ones((5, 5), np.uint8)


def score(depth_m: Depth, truth_m: Depth) -> Scores:
    """Errors over the pixels with known truth, at the truth's size.

    An unknown answer takes the nearest known one, so that masking buys no accuracy. Where there
    is none at all it counts as zero.
    """
    depth_m, truth_m = resample(depth_m, truth_m.shape), np.ascontiguousarray(truth_m)
    near_edge = np.asarray(cv2.dilate(depth_edges(truth_m), WINDOW), np.uint8)
    filled_m = fill_nearest(depth_m)
    known, answered, edges, absolute, squared, edge_squared = map(
        float, column_sums(depth_m, filled_m, truth_m, near_edge).sum(axis=1, dtype=np.float64)
    )
    if not known:
        return {}
    scores = {
        "rmse_mm": 1000 * math.sqrt(squared / known),
        "mae_mm": 1000 * absolute / known,
        "floating_pct": 100 * count_floating(depth_m, truth_m) / max(answered, 1),
        "coverage_pct": 100 * answered / known,
    }
    if edges:
        scores["edge_rmse_mm"] = 1000 * math.sqrt(edge_squared / edges)
    return scores


def coverage(depth_m: Depth) -> Scores:
    """Without truth: the share of all pixels that have an answer."""
    return {"coverage_pct": 100 * np.count_nonzero(is_known(depth_m)) / depth_m.size}


def measurement_agreement(depth_m: Depth, measured_m: Depth) -> Scores:
    """Of the pixels that were measured and answered, the share where the two agree."""
    both = is_known(depth_m) & is_known(measured_m)
    if not both.any():
        return {}
    close = np.abs(depth_m[both] - measured_m[both]) <= SURFACE_TOLERANCE * measured_m[both]
    return {"measurement_agreement_pct": 100 * float(close.mean())}


def color_edges(rgb: NDArray[np.uint8]) -> Mask:
    """Non-zero within a pixel of an edge in the colour image."""
    edges = cv2.Canny(cv2.GaussianBlur(rgb, (3, 3), 0), 30, 90)
    return np.asarray(cv2.dilate(edges, np.ones((3, 3), np.uint8)))


def outlines(depth_m: Depth) -> Mask:
    """The edges of depth, also across the thin gaps that the guard or the sensor leaves there."""
    near_known = cv2.dilate(is_known(depth_m).view(np.uint8), WINDOW)
    return np.asarray(cv2.bitwise_and(depth_edges(fill_nearest(depth_m)), near_known))


def color_edge_agreement(depth_m: Depth, near_color_edge: Mask) -> Scores:
    """The share of depth edges that lie on colour edges."""
    edges = outlines(depth_m) > 0
    if not edges.any():
        return {}
    return {"color_edge_agreement_pct": 100 * float((near_color_edge[edges] > 0).mean())}


def still_pixels(rgb: NDArray[np.uint8], previous_rgb: NDArray[np.uint8]) -> Mask:
    """Non-zero where colour shows no motion between two frames."""
    change = cv2.cvtColor(cv2.absdiff(rgb, previous_rgb), cv2.COLOR_RGB2GRAY)
    return (change <= STILL_LEVELS).view(np.uint8)


def flicker(values_m: Depth, previous_m: Depth, still: Mask) -> Scores:
    """The mean change between two frames, over the still pixels that are finite in both."""
    change = cv2.absdiff(values_m, previous_m)
    counted = still & np.isfinite(change)
    return {"flicker_mm": 1000 * cv2.mean(change, counted)[0]} if counted.any() else {}


class MeanScores:
    """The running mean of each figure, over the frames that gave it."""

    def __init__(self, frames: Iterable[Mapping[str, float]] = ()) -> None:
        self._sums: dict[str, float] = defaultdict(float)
        self._counts: dict[str, int] = defaultdict(int)
        for scores in frames:
            self.add(scores)

    def add(self, scores: Mapping[str, float]) -> None:
        for key, value in scores.items():
            self._sums[key] += value
            self._counts[key] += 1

    def result(self) -> Scores:
        return {key: round(total / self._counts[key], 3) for key, total in self._sums.items()}
