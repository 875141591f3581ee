"""Rigid motion over time.

A motion is six numbers: a rotation vector in radians, then a translation in metres. It is the
camera's later pose in its earlier frame, so X_earlier = R·X_later + t.
"""

from bisect import bisect

import cv2
import numpy as np

from dctnet_ros.camera.lens import Floats

_STEPS_KEPT = 32
_MAX_EXTRAPOLATION = 2.0
_SAMPLES = 0.125, 0.375, 0.625, 0.875


def rotation_matrix(rotation: Floats) -> Floats:
    return np.asarray(cv2.Rodrigues(rotation)[0], np.float64)


def as_matrix(motion: Floats) -> Floats:
    """4×4."""
    matrix = np.zeros((4, 4))
    matrix[:3, :3], matrix[:3, 3], matrix[3, 3] = rotation_matrix(motion[:3]), motion[3:], 1
    return matrix


class Trajectory:
    """One camera's recent velocity: linear between frames' midpoints, and a little past them."""

    def __init__(self) -> None:
        self._times_s: list[float] = []
        self._velocities = np.zeros((0, 6))

    def __bool__(self) -> bool:
        return bool(self._times_s)

    def add(self, start_s: float, end_s: float, motion: Floats) -> None:
        self._times_s = [*self._times_s, (start_s + end_s) / 2][-_STEPS_KEPT:]
        self._velocities = np.vstack([self._velocities, motion / (end_s - start_s)])[-_STEPS_KEPT:]

    @property
    def velocity(self) -> Floats:
        """The latest."""
        return self._velocities[-1] if self else np.zeros(6)

    def between(self, start_s: float, end_s: float) -> Floats:
        """The motion from one time to another, which may be earlier."""
        span_s, times_s = end_s - start_s, self._times_s
        if len(times_s) < 2:
            return self.velocity * span_s
        shares = [0.0] * len(times_s)
        for time_s in (start_s + sample * span_s for sample in _SAMPLES):
            later = bisect(times_s, time_s, 1, len(times_s) - 1)
            share = (time_s - times_s[later - 1]) / (times_s[later] - times_s[later - 1])
            share = min(max(share, 0.0), _MAX_EXTRAPOLATION)
            shares[later - 1] += 1 - share
            shares[later] += share
        return np.asarray(shares @ self._velocities) * (span_s / len(_SAMPLES))
