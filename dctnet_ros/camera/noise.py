"""How noisy a depth sensor is, judged from one of its images.

Inverse depth is linear across a plane, so a sample's distance from the line through two
neighbours is noise, unless an edge or a curve lies between them. Those are left out as outliers.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.jit import compiled

Reals = NDArray[np.float32]

MOST_NOISE = 0.1

_SITES = 512
_TRIES_PER_SITE = 32  # A projected lidar scan covers few of the pixels.
_WIDEST_GAP_PX = 16
_LAGS_ACROSS = 80
_LAG_RATIO = 3
_SHORT, _USUAL, _LONG, _DEPTH, _STEP = range(5)  # The columns of a table of samples.
_SHORTEST_LAG_PX = 3
_SPREAD = (0.7548776662, 0.5698402910)  # Multiples of these cover a square evenly, on no grid.
_LEAST = 1e-4
_COARSEST_STEP = 0.03  # A larger step between two levels is an edge, not quantisation.
_SURELY_NOISE = 0.15  # The share of residuals, smallest first, that the estimate starts from.
_OUTLIER_DEVIATIONS = 2.5
_TRIMMED_DEVIATION = 0.94  # What that cut leaves of a normal distribution's deviation.
_FEWEST = 12
_FEWEST_IN_A_GROUP = 48
_DISTINCT_RANGES = 1.3
_FARTHEST = 8  # Times the median depth. Beyond that, a stereo camera reports a few coarse levels.
_MOST_GROWTH = 4  # Times stereo's. Anything that grows faster with distance is clutter.


class Noise(NamedTuple):
    """The standard deviation of a measurement, as a share of its depth."""

    share: float
    share_per_m: float = 0.0
    """What each metre of distance adds. A stereo camera's noise is nearly all of this kind."""
    fine: float = 1.0
    """The part of it that shows between nearby pixels. The rest is slow waves."""

    def at(self, depth_m: Reals) -> Reals:
        depths_m = np.asarray(depth_m, np.float32, order="C")
        shares = _shares(depths_m.reshape(-1), np.float32(self.share), np.float32(self.share_per_m))
        return shares.reshape(depths_m.shape)


@compiled
def _shares(depths_m: Reals, share: np.float32, share_per_m: np.float32) -> Reals:
    shares = np.empty(depths_m.size, np.float32)
    for i in range(shares.size):
        shares[i] = np.minimum(share + share_per_m * depths_m[i], np.float32(MOST_NOISE))
    return shares


def estimate_noise(depth_m: Reals) -> Noise:
    """Counts correlated noise and quantisation too. Takes the image on the sensor's own grid."""
    side = max(depth_m.shape)
    lag_px = max(1, min(side // 10, _SHORTEST_LAG_PX), side // _LAGS_ACROSS)
    lags_px = max(1, lag_px // _LAG_RATIO), lag_px, lag_px * _LAG_RATIO
    samples = _sample(np.ascontiguousarray(depth_m), lags_px)
    if len(samples) < _FEWEST:
        return Noise(_LEAST)
    short, usual, long = _deviations(samples, _SHORT, _USUAL, _LONG)
    # Residuals also grow with the lag on curved things, but only waves make them grow at both.
    waves = max(1.0, min(usual / short, long / usual, _LAG_RATIO))
    share, per_m = _growth(samples) or (usual, 0.0)
    return Noise(waves * share, waves * per_m, 1 / waves)


def _growth(samples: Reals) -> tuple[float, float] | None:
    """The line through the near samples' noise and the far ones', if the scene has both."""
    samples = samples.take(samples[:, _DEPTH].argsort(), axis=0)
    depths_m = samples[:, _DEPTH]
    count = depths_m.searchsorted(_FARTHEST * depths_m[len(samples) // 2])
    samples, depths_m, strays = samples[:count], depths_m[:count], count // 30
    middle = depths_m.searchsorted(np.sqrt(depths_m[strays] * depths_m[-1 - strays]))
    near, far = samples[:middle], samples[middle:]
    if min(len(near), len(far)) < _FEWEST_IN_A_GROUP:
        return None
    near_m, far_m = (float(group[len(group) // 2, _DEPTH]) for group in (near, far))
    near_share, far_share = *_deviations(near, _USUAL), *_deviations(far, _USUAL)
    if far_m < _DISTINCT_RANGES * near_m or far_share / near_share > _MOST_GROWTH * far_m / near_m:
        return None
    per_m = min(max((far_share - near_share) / (far_m - near_m), 0), far_share / far_m)
    return max(far_share - per_m * far_m, _LEAST), per_m


def _deviations(samples: Reals, *columns: int) -> list[float]:
    steps = np.sort(samples[:, _STEP][samples[:, _STEP] > 0])
    step = float(steps[len(steps) // 2]) if len(steps) >= _FEWEST // 2 else 0.0
    return [_deviation(np.sort(samples[:, column]), step) for column in columns]


@compiled
def _deviation(residuals: Reals, step: float) -> float:
    """Takes in sorted residuals until the next is an outlier to those before it."""
    absent = 0
    while absent < residuals.size and not residuals[absent] >= 0:
        absent += 1
    count = residuals.size - absent
    if count < _FEWEST:
        return _LEAST
    start = max(int(_SURELY_NOISE * count), min(count // 2, _FEWEST_IN_A_GROUP))
    total, taken = 0.0, 0
    for residual in residuals[absent:]:
        square = np.float64(residual) ** 2
        is_outlier = square * taken > _OUTLIER_DEVIATIONS**2 * total and square > step**2
        if (taken > start and is_outlier) or square != square:
            break
        total, taken = total + square, taken + 1
    deviation = (total / taken) ** 0.5 / _TRIMMED_DEVIATION
    return float(min(max(deviation, step / 12**0.5, _LEAST), MOST_NOISE))


@compiled
def _sample(depth_m: Reals, lags_px: tuple[int, int, int]) -> Reals:
    """A row for each site and axis: residuals or -1, depth, and the quantisation step or 0."""
    height, width = depth_m.shape
    samples = np.empty((2 * _SITES, 5), np.float32)
    count = 0
    for site in range(min(_SITES * _TRIES_PER_SITE, depth_m.size)):
        along = site * _SPREAD[0], site * _SPREAD[1]
        y, x = int((along[0] - int(along[0])) * height), int((along[1] - int(along[1])) * width)
        if depth_m.size <= _SITES:
            y, x = divmod(site, width)
        own_m = depth_m[y, x]
        for down in range(2 if 0 < own_m < np.inf else 0):
            right = 1 - down
            for column, lag_px in enumerate(lags_px):
                before, before_m = _next_sample(depth_m, y, x, -down, -right, lag_px)
                after, after_m = _next_sample(depth_m, y, x, down, right, lag_px)
                weight = after / (before + after)
                residual = abs(weight * own_m / before_m + (1 - weight) * own_m / after_m - 1)
                residual /= np.sqrt(1 + weight**2 + (1 - weight) ** 2)
                samples[count, column] = residual if before and after else -1
            if samples[count, _SHORT] >= 0:
                a_m, b_m = depth_m[y - down, x - right], depth_m[y + down, x + right]
                step = abs(a_m - b_m) / own_m if (a_m == own_m) != (b_m == own_m) else 0
                samples[count, _DEPTH] = own_m
                samples[count, _STEP] = step if step < _COARSEST_STEP else 0
                count += 1
        if count >= len(samples) - 1:
            break
    return samples[:count]


@compiled
def _next_sample(
    depth_m: Reals, y: int, x: int, down: int, right: int, lag_px: int
) -> tuple[int, np.float32]:
    """How far away the first measurement at `lag_px` or beyond is, or 0; and its depth."""
    for away in range(lag_px, lag_px + _WIDEST_GAP_PX):
        row, column = y + away * down, x + away * right
        if not (0 <= row < depth_m.shape[0] and 0 <= column < depth_m.shape[1]):
            break
        if 0 < depth_m[row, column] < np.inf:
            return away, depth_m[row, column]
    return 0, np.float32(0)
