"""A few samples, spread over the image, that tell how a frame differs from its history.

Part of that is the error of the camera's step, which is taken out. The rest is the sensor's noise.
One image can't tell this: a stereo camera's errors are smooth swells that change every frame.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.jit import compiled
from dctnet_ros.motion.fitting import add_products, clamp, median_size, solve
from dctnet_ros.motion.history import EXCESS, FRAMES, ROWS, Way, recall
from dctnet_ros.motion.pyramid import Image, Real

FEWEST = 36
_PROBES = 1500
_SLOPE_PX = 2
_MOST_SLOPE, _MOST_BEND = Real(0.1), Real(0.03)
_NOISY_SLOPE = Real(0.15)
"""Below this share of a kink a slope may be noise, which would make up a shift."""
_USUAL_OVER_MEDIAN = Real(3)
_USUAL_SHIFT_PX = 0.5

# The rows of a table of probes, after the eight terms of the drift.
_TARGET, DEPTH, REST, _OWN_NOISE, _WEIGHT = range(8, 13)

_NOISE_BANDS = 6
CURVE = 3, _NOISE_BANDS
"""The shape of a curve of noise: rising depths, the deviation at each, and its slope from there."""
_DEVIATION_OVER_MEDIAN = 1.4826
_STEEPEST_NOISE_LAW = 1.5
"""As a share of depth, no sensor's noise grows faster than depth to this power."""
_NOISE_GROWTH = 1.1
"""The most that the estimate may rise in a frame, so that a change can't pass for noise."""

Ramps: TypeAlias = tuple[tuple[Real, ...], tuple[Real, ...], Real]


def stride_for(samples: int) -> int:
    return max(1, round(float(samples / _PROBES) ** 0.5))


@compiled
def take(
    depth_m: Image, rays: Image, stride: int, way: Way, history: Image
) -> tuple[Image, NDArray[np.intp]]:
    """A table of the probes that have a history, and their indices among all of them."""
    height, width = depth_m.shape
    rows, columns = (height - 1) // stride + 1, (width - 1) // stride + 1
    table, places = np.empty((_WEIGHT + 1, rows * columns), Real), np.empty(rows * columns, np.intp)
    found, work = np.empty((ROWS, places.size), Real), np.empty((3, places.size), np.int32)
    for row in range(rows):
        for column in range(columns):
            i, y, x = row * columns + column, row * stride, column * stride
            table[DEPTH, i], table[1, i], table[2, i] = depth_m[y, x], rays[0, y, x], rays[1, y, x]
    recall(table[DEPTH], table[1], table[2], way, history, found, work)
    count = 0
    for row in range(rows):
        for column in range(columns):
            i, y, x = row * columns + column, row * stride, column * stride
            own_m, near = depth_m[y, x], Real(1) / depth_m[y, x]
            right = down = noise = Real(0)
            if min(x, y, width - 1 - x, height - 1 - y) >= _SLOPE_PX:
                right = _slope(depth_m[y, x - _SLOPE_PX] * near, depth_m[y, x + _SLOPE_PX] * near)
                down = _slope(depth_m[y - _SLOPE_PX, x] * near, depth_m[y + _SLOPE_PX, x] * near)
                if max(abs(right), abs(down)) < _NOISY_SLOPE * way.kink:
                    right = down = Real(0)
                noise = _own_noise(depth_m, y, x, way.kink)
            terms = Real(1), Real(y), Real(x), near, right, down, right * near, down * near
            for term in range(_TARGET):
                table[term, count] = terms[term]
            table[_TARGET, count], table[_OWN_NOISE, count] = found[EXCESS, i] - noise, noise
            table[DEPTH, count], places[count] = own_m, i
            count += found[FRAMES, i] > 0
    return table, places[:count]


@compiled
def _slope(before: Real, after: Real) -> Real:
    """The share by which depth grows in a pixel, or 0 at an edge."""
    slope = (after - before) * Real(0.5 / _SLOPE_PX)
    is_smooth = (abs(after + before - Real(2)) < _MOST_BEND) & (abs(slope) < _MOST_SLOPE)
    return slope if is_smooth else Real(0)


@compiled
def _own_noise(depth_m: Image, y: int, x: int, kink: Real) -> Real:
    """The share by which a sample is farther than the plane through its smooth neighbours.

    Without this, the noise of so few probes would bend the whole of history.
    """
    total, count, own_m = Real(0), Real(1), depth_m[y, x]
    for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        bend = own_m / depth_m[y + down, x + right] + own_m / depth_m[y - down, x - right] - Real(2)
        if abs(bend) < kink + kink:
            total, count = total + bend, count + Real(2)
    return total / count


@compiled
def fit_drift(table: Image, count: int) -> tuple[tuple[Real, ...], tuple[Real, ...]]:
    """What an error in the camera's step adds to the excess. `REST` is left without it.

    One part is linear in the row, the column and inverse depth. The other is a shift of the image,
    which shows on slanted surfaces.
    """
    for i in range(count):  # The step is nearly right, so what agrees with it is the scene at rest.
        table[REST, i] = table[_TARGET, i]
    for _ in range(2):
        median, equations = median_size(table[REST, :count]), np.zeros((_TARGET, _TARGET + 1))
        for i in range(count):
            table[_WEIGHT, i] = abs(table[REST, i]) <= _USUAL_OVER_MEDIAN * median
        add_products(table, table[_WEIGHT], count, equations)
        for term in range(_TARGET):  # The ridge settles what the scene can't tell.
            ridge = 1.0 if term < 4 else (_DEVIATION_OVER_MEDIAN * median / _USUAL_SHIFT_PX) ** 2
            equations[term, term] += ridge + 1e-5 * equations[term, term] + 1e-9
        solve(equations)
        for i in range(count):
            table[REST, i] = table[_TARGET, i]
        for term in range(_TARGET):
            factor = Real(equations[term, _TARGET])
            for i in range(count):
                table[REST, i] -= factor * table[term, i]
    for i in range(count):
        table[REST, i] += table[_OWN_NOISE, i]
    f = equations[:, _TARGET]
    drift = Real(f[0]), Real(f[1]), Real(f[2]), Real(f[3])
    return drift, (Real(f[4]), Real(f[5]), Real(f[6]), Real(f[7]))


@compiled
def update_noise(
    curve: Image, table: Image, order: NDArray[np.intp], least: tuple[Real, Real]
) -> None:
    """From `REST`, in the `order` of rising depth. `least` is a share, and a share per metre."""
    size, before, is_known = order.size // _NOISE_BANDS, as_ramps(curve), curve[1, 0] > 0
    band, medians = np.empty(size, Real), np.empty(_NOISE_BANDS)
    for k in range(_NOISE_BANDS):
        for i in range(size):
            band[i] = table[REST, order[k * size + i]]
        curve[0, k], medians[k] = table[DEPTH, order[k * size + size // 2]], median_size(band)
    for k in range(_NOISE_BANDS):
        deviation = _NOISE_GROWTH * deviation_at(before, curve[0, k]) if is_known else np.inf
        # A band that disagrees more than the others' noise can explain holds something moving.
        for other in range(_NOISE_BANDS):
            growth = max(curve[0, k] / curve[0, other], 1.0) ** _STEEPEST_NOISE_LAW
            deviation = min(deviation, growth * _DEVIATION_OVER_MEDIAN * medians[other])
        curve[1, k] = max(deviation, least[0] + least[1] * curve[0, k])
    for k in range(_NOISE_BANDS - 1):
        span_m = curve[0, k + 1] - curve[0, k]
        curve[2, k] = (curve[1, k + 1] - curve[1, k]) / span_m if span_m > 0 else 0


@compiled
def as_ramps(curve: Image) -> Ramps:
    """As plain numbers, which a loop keeps in registers."""
    c = curve
    knots_m = c[0, 0], c[0, 1], c[0, 2], c[0, 3], c[0, 4], c[0, 5]
    return knots_m, (c[2, 0], c[2, 1], c[2, 2], c[2, 3], c[2, 4]), c[1, 0]


@compiled
def deviation_at(ramps: Ramps, depth_m: Real) -> Real:
    """`np.interp` as a sum of ramps, which the compiler vectorises."""
    knots_m, slopes, deviation = ramps
    for k in range(_NOISE_BANDS - 1):
        deviation += slopes[k] * (clamp(depth_m, knots_m[k], knots_m[k + 1]) - knots_m[k])
    return deviation
