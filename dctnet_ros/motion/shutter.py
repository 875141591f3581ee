"""Measures how long a depth sensor with a rolling shutter takes to read its rows.

When the camera's speed changes, two such images are skewed differently, and no rigid motion lays
one on the other. Each such pair is fitted with a motion and a readout time, and the pairs vote.
"""

from typing import NamedTuple

import cv2
import numpy as np

from dctnet_ros.camera.lens import Camera, Floats
from dctnet_ros.motion.pyramid import Level
from dctnet_ros.motion.trajectory import Trajectory, rotation_matrix

_LEAST_JERK_PX, _VOTES_TO_DOUBLE_IT = 0.2, 15
"""A pair votes if the image's travel in a frame changes this much between its two images. The
bar rises with every vote, so the work soon ends."""
_LONGEST_STEP_S = 0.11
"""Frames that are farther apart don't show how fast the camera moved during each."""
_INSTANT_S = 1e-3

_STRIDE = 2
_MIN_POINTS = 100
_ITERATIONS = 6
_SLACK_PX, _NOISY_SLOPE, _OUTLIER_DEVIATIONS = 0.3, 1.5, 2.0
_PRIOR_PRECISION = np.diag(np.array([*[0.03] * 6, 0.1]) ** -2)
"""Of a change in the motion's six numbers, and then in the readout."""

_FEWEST_VOTES = 5
_ERROR_OVER_FORMAL, _LEAST_ERROR_S = 2.0, 0.01
"""A vote's error: neighbouring pixels err alike, and the speeds are only estimates."""
_STANDARD_ERRORS = 4.0


class Pair(NamedTuple):
    """Two consecutive depth images."""

    later: Level
    earlier: Level
    later_s: float
    earlier_s: float
    step: Floats
    noise: float
    """As a share of depth."""


class Shutter:
    def __init__(self, color: Camera) -> None:
        self.readout_s = 0.0
        """From the top of the colour camera's view to its bottom. 0 unless the votes are clear."""
        self._views_per_slope = color.focal_px / color.height
        self._waiting: Pair | None = None
        self._votes: list[tuple[float, float]] = []

    def observe(self, pair: Pair, path: Trajectory) -> None:
        """A pair waits for the next: the speed at a frame shows in the steps on both its sides."""
        ready, self._waiting = self._waiting, pair
        if not ready or ready.later_s != pair.earlier_s:
            return
        step_s = ready.later_s - ready.earlier_s
        later, earlier = (
            path.between(time_s, time_s + _INSTANT_S) / _INSTANT_S
            for time_s in (ready.later_s, ready.earlier_s)
        )
        jerk_px = np.linalg.norm((later - earlier)[:3]) * step_s * ready.later.lens[0]
        least_px = _LEAST_JERK_PX * 2 ** (len(self._votes) / _VOTES_TO_DOUBLE_IT)
        if jerk_px < least_px or step_s > _LONGEST_STEP_S:
            return
        if vote := self._fit(ready, later, earlier):
            self._votes.append(vote)
            self.readout_s = _verdict_s(*np.transpose(self._votes))

    def _fit(self, pair: Pair, later: Floats, earlier: Floats) -> tuple[float, float] | None:
        """The readout that suits a pair, given the velocity at each image; and its error."""
        points_m, normals, variances = _surface(pair.later, pair.noise)
        if len(points_m) < _MIN_POINTS:
            return None
        before_m = points_m @ rotation_matrix(pair.step[:3]).T + pair.step[3:]
        skews_m_s = self._skews_m_s(points_m, later) - self._skews_m_s(before_m, earlier)
        rates = np.column_stack(
            [np.cross(points_m, normals), normals, (normals * skews_m_s).sum(axis=1)]
        )
        fitted = np.append(pair.step, self.readout_s)
        for _ in range(_ITERATIONS):
            moved_m = points_m @ rotation_matrix(fitted[:3]).T + fitted[3:6] + fitted[6] * skews_m_s
            misses = _misses(pair.earlier, moved_m)
            weights = variances / (variances + (misses / _OUTLIER_DEVIATIONS) ** 2) ** 2
            is_seen = np.isfinite(weights)
            weighted = rates.T * np.where(is_seen, weights, 0)
            covariance = np.linalg.inv(weighted @ rates + _PRIOR_PRECISION)
            fitted -= covariance @ (weighted @ np.where(is_seen, misses, 0))
        return fitted[6], np.hypot(_ERROR_OVER_FORMAL * covariance[6, 6] ** 0.5, _LEAST_ERROR_S)

    def _skews_m_s(self, points_m: Floats, velocity: Floats) -> Floats:
        """How each second of readout moves points, from their row's instant to the middle one's."""
        shares = self._views_per_slope * points_m[:, 1:2] / points_m[:, 2:]
        return np.asarray(shares * (np.cross(velocity[:3], points_m) + velocity[3:]))


def _surface(level: Level, noise: float) -> tuple[Floats, Floats, Floats]:
    """Some points; how a move of each changes its miss; and that miss's variance."""
    (fx, fy, cx, cy), inverse = level.lens, level.inverse_depth
    across, down = (cv2.Sobel(inverse, -1, *axis, ksize=1, scale=0.5) for axis in ((1, 0), (0, 1)))
    is_known = np.isfinite(inverse + across + down)[::_STRIDE, ::_STRIDE]
    v, u = _STRIDE * np.array(is_known.nonzero())
    q, across, down = inverse[v, u], across[v, u], down[v, u]
    x, y, slopes = (u - cx) / fx, (v - cy) / fy, np.hypot(across, down)
    gains = q * (slopes > _NOISY_SLOPE * noise * q)
    a, b = across * fx * gains, down * fy * gains
    points_m = np.column_stack([x / q, y / q, 1 / q])
    normals = np.column_stack([a, b, q * q - a * x - b * y])
    return points_m, normals, (noise * q) ** 2 + (_SLACK_PX * slopes) ** 2


def _misses(level: Level, points_m: Floats) -> Floats:
    """The inverse depth that is seen where each point lies, less its own. NaN where none is."""
    (fx, fy, cx, cy), (x, y, z) = level.lens, points_m.T
    u, v = (np.array([each], np.float32) for each in (x / z * fx + cx, y / z * fy + cy))
    seen = cv2.remap(level.inverse_depth, u, v, cv2.INTER_LINEAR, None, cv2.BORDER_CONSTANT, np.nan)
    return np.asarray(seen[0] - 1 / z)


def _verdict_s(readouts_s: Floats, errors_s: Floats) -> float:
    """Their mean, if it is plainly above 0 both by their errors and by their scatter."""
    if len(readouts_s) < _FEWEST_VOTES:
        return 0.0
    weights = errors_s**-2
    mean_s = np.average(readouts_s, weights=weights)
    scatter = weights @ (readouts_s - mean_s) ** 2 / (len(weights) - 1)
    error_s = np.sqrt(max(float(scatter), 1) / weights.sum())
    return float(mean_s) if mean_s > _STANDARD_ERRORS * error_s else 0.0
