"""How noisy a depth sensor is, judged from one of its images."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_LAG_PX = 3
_SAMPLES = 4096
_LEAST = 1e-4
_MEDIAN_OF_SECOND_DIFFERENCE = 0.6745 * 6**0.5
"""For noise of unit deviation."""


class Noise(NamedTuple):
    """The standard deviation of a measurement, as a share of its depth."""

    share: float

    def at(self, depth_m: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.full_like(depth_m, self.share)


def estimate_noise(depth_m: NDArray[np.float32]) -> Noise:
    """From the bends of inverse depth, which a plane does not have. Takes the sensor's own grid."""
    lag = max(1, min(_LAG_PX, depth_m.shape[1] // 16))
    step = max(1, int((depth_m.size / _SAMPLES) ** 0.5))
    rows = depth_m[::step]
    left, middle, right = rows[:, : -2 * lag], rows[:, lag:-lag], rows[:, 2 * lag :]
    with np.errstate(all="ignore"):
        bends = np.abs(middle[:, ::step] * (1 / left[:, ::step] + 1 / right[:, ::step]) - 2)
    bends = bends[np.isfinite(bends)]
    typical = float(np.median(bends)) if bends.size else 0.0
    return Noise(max(typical / _MEDIAN_OF_SECOND_DIFFERENCE, _LEAST))
