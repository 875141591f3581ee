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
from dctnet_ros.jit import compiled
from dctnet_ros.registration.holes import Depth, fill_nearest

Scores = dict[str, float]
Mask = NDArray[np.uint8]

SURFACE_TOLERANCE = 0.02  # A point this close to a true depth in its 5×5 window is on a surface.
EDGE_STEP = 0.05  # Neighbours whose depths differ by this share meet at an edge.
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
        float, _column_sums(depth_m, filled_m, truth_m, near_edge).sum(axis=1, dtype=np.float64)
    )
    if not known:
        return {}
    scores = {
        "rmse_mm": 1000 * math.sqrt(squared / known),
        "mae_mm": 1000 * absolute / known,
        "floating_pct": 100 * _count_floating(depth_m, truth_m) / max(answered, 1),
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
    if not (measured := np.count_nonzero(both)):
        return {}
    with np.errstate(invalid="ignore"):
        close = both & (np.abs(depth_m - measured_m) <= SURFACE_TOLERANCE * measured_m)
    return {"measurement_agreement_pct": 100 * float(np.count_nonzero(close) / measured)}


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


@compiled
def depth_edges(depth_m: Depth) -> Mask:
    """1 where depth steps between a known pixel and its known neighbour to the right or below."""
    height, width = depth_m.shape
    edges = np.zeros((height, width), np.uint8)
    for y in range(height):
        row, below, marks = depth_m[y], depth_m[min(y + 1, height - 1)], edges[y]
        for x in range(width):
            marks[x] = _steps(row[x], below[x])
        for x in range(width - 1):
            marks[x] |= _steps(row[x], row[x + 1])
    return edges


@compiled
def _steps(a: float, b: float) -> bool:
    gap, share = abs(a - b), np.float32(EDGE_STEP)
    return bool(_is_depth(a) & _is_depth(b) & ((gap > share * a) | (gap > share * b)))


@compiled
def _column_sums(depth: Depth, filled: Depth, truth: Depth, near_edge: Mask) -> Depth:
    """Summing by column lets the compiler vectorise, and keeps each float32 sum short."""
    sums = np.zeros((6, truth.shape[1]), np.float32)
    known, answered, edges = sums[0], sums[1], sums[2]
    absolute, squared, edge_squared = sums[3], sums[4], sums[5]
    zero, error = np.float32(0), np.empty(truth.shape[1], np.float32)
    for y in range(truth.shape[0]):
        depth_row, filled_row, truth_row, edge_row = depth[y], filled[y], truth[y], near_edge[y]
        for x in range(error.size):
            answer = filled_row[x] if filled_row[x] > 0 else zero
            error[x] = abs(answer - truth_row[x]) if _is_depth(truth_row[x]) else zero
        for x in range(error.size):
            is_true = _is_depth(truth_row[x])
            known[x] += np.float32(is_true)
            answered[x] += np.float32(is_true & _is_depth(depth_row[x]))
            edges[x] += np.float32(is_true & (edge_row[x] > 0))
        for x in range(error.size):
            absolute[x] += error[x]
            squared[x] += error[x] * error[x]
            edge_squared[x] += error[x] * error[x] if edge_row[x] else zero
    return sums


@compiled
def _count_floating(depth: Depth, truth: Depth) -> int:
    count, suspect = 0, np.empty(truth.shape[1], np.bool_)
    for y in range(truth.shape[0]):
        depth_row, truth_row = depth[y], truth[y]
        for x in range(suspect.size):
            value, true = depth_row[x], truth_row[x]
            suspect[x] = _is_depth(value) & _is_depth(true) & (not _is_near(value, true))
        for column in np.flatnonzero(suspect):
            count += not _on_surface(depth_row[column], truth, y, int(column))
    return count


@compiled
def _on_surface(value: float, truth: Depth, y: int, x: int) -> bool:
    for row in range(max(y - 2, 0), min(y + 3, truth.shape[0])):
        for column in range(max(x - 2, 0), min(x + 3, truth.shape[1])):
            if _is_near(value, truth[row, column]) & _is_depth(truth[row, column]):
                return True
    return False


@compiled
def _is_near(value: float, true: float) -> bool:
    return bool(abs(value - true) <= np.float32(SURFACE_TOLERANCE) * true)


@compiled
def _is_depth(value: float) -> bool:
    return bool((value > np.float32(0)) & (value < np.float32(np.inf)))
