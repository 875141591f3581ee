"""How well one small image matches an earlier one under a motion, and how to do better.

This is direct image alignment: brightness, or inverse depth, is compared pixel by pixel. Slopes of
depth hold the motion on blank walls and in the dark, and pixels that disagree, such as a passing
person's, lose their say.
"""

from typing import NamedTuple

import numpy as np

from dctnet_ros.camera.lens import Floats
from dctnet_ros.jit import compiled
from dctnet_ros.motion.pyramid import Image, Level
from dctnet_ros.motion.trajectory import rotation_matrix

# By level, from the finest.
_CELLS = 2, 1, 1
"""One pixel is used from each block of this size."""
_SLACKS_PX = 0.15, 0.3, 0.3
"""How far from its place a pixel may be and still count in full."""
_NEARNESS_POWERS = 2, 4, 4
"""What moves by itself is mostly near, so a near pixel's say falls with this power of depth."""

_GREY_NOISE = 2.0
_OUTLIER_DEVIATIONS = 2.0
"""A pixel that is this far off keeps a quarter of its weight."""
_TELLING_SLOPE = 3.0
"""A pixel tells of sideways motion if its neighbours differ by this many deviations of noise."""
_NOISY_SLOPE = 1.5
_LEAST_SLOPE_KEPT = 0.5
_AGREEING_PX, _AGREEING_DEVIATIONS = 0.4, 3.0

# The columns of a table of points. The first six are the residual's derivatives by the motion.
_RESIDUAL, _X, _Y, _Z, _VALUE, _SLOPE, _NOISE = range(6, 13)


class Match(NamedTuple):
    equations: Floats
    """7×7: the weighted sum of [J r]ᵀ[J r]."""
    compared: int
    agreeing: int
    telling: int
    telling_and_agreeing: int


class Cue:
    """The depth, or the brightness, of two frames, at each level of their pyramids."""

    def __init__(
        self,
        later: list[Level],
        earlier: list[Level],
        background_m: float,
        depth_noise: float = 0.0,
        viewpoint_m: Floats | None = None,
    ) -> None:
        """Give `depth_noise` as a share of depth, or the `viewpoint_m` that sees brightness."""
        self._is_depth = viewpoint_m is None
        self._origin = np.zeros(3) if viewpoint_m is None else viewpoint_m
        self._exposure = 1.0
        self._levels = []
        for new, old, cell, power in zip(later, earlier, _CELLS, _NEARNESS_POWERS, strict=True):
            image, target = (
                each.inverse_depth if self._is_depth else each.grey for each in (new, old)
            )
            points = _choose_points(
                image, new.inverse_depth, new.lens, cell, self._origin, depth_noise
            )
            say = np.minimum(points[:, _Z] / background_m, 1) ** power
            self._levels.append((points, say, target, new.lens))

    def match(self, level: int, motion: Floats, learn_exposure: bool = True) -> Match:
        R = rotation_matrix(motion[:3])
        t = motion[3:] + R @ self._origin - self._origin
        exposure, *match = _compare(
            *self._levels[level], R, t, _SLACKS_PX[level], self._exposure, self._is_depth
        )
        if learn_exposure:
            self._exposure = exposure
        return Match._make(match)


@compiled
def _choose_points(
    image: Image,
    inverse_depth: Image,
    lens: tuple[float, float, float, float],
    cell: int,
    origin: Floats,
    depth_noise: float,
) -> Floats:
    """Each cell's steepest pixel. A `depth_noise` of 0 says that `image` is brightness."""
    fx, fy, cx, cy = lens
    height, width = image.shape
    points = np.empty(((height // cell + 1) * (width // cell + 1), _NOISE + 1))
    count = 0
    for top in range(1, height - cell, cell):
        for left in range(1, width - cell, cell):
            steepest, u, v, across, down = -1.0, 0, 0, 0.0, 0.0
            for row in range(top, top + cell):
                for column in range(left, left + cell):
                    du = 0.5 * (image[row, column + 1] - image[row, column - 1])
                    dv = 0.5 * (image[row + 1, column] - image[row - 1, column])
                    known = inverse_depth[row, column] > 0 and image[row, column] >= 0
                    if du * du + dv * dv > steepest and known:
                        steepest, u, v, across, down = du * du + dv * dv, column, row, du, dv
            if steepest < (0 if depth_noise else _GREY_NOISE**2):
                continue
            q, point = np.float64(inverse_depth[v, u]), points[count]
            x, y, z = (u - cx) / fx / q, (v - cy) / fy / q, 1 / q
            point[_X], point[_Y], point[_Z], point[_VALUE] = x, y, z, image[v, u]
            point[_SLOPE] = np.sqrt(steepest)
            point[_NOISE] = depth_noise * q if depth_noise else _GREY_NOISE
            # A slope that is mere noise would make up motion along a bare wall.
            gain = q if point[_SLOPE] > _NOISY_SLOPE * point[_NOISE] else 0.0
            a, b = across * fx * gain, down * fy * gain
            c = -(a * x + b * y) * q + (q * q if depth_noise else 0.0)
            x, y, z = x + origin[0], y + origin[1], z + origin[2]
            point[0], point[1], point[2] = y * c - z * b, z * a - x * c, x * b - y * a
            point[3], point[4], point[5] = a, b, c
            count += 1
    return points[:count]


@compiled
def _compare(
    points: Floats,
    say: Floats,
    earlier: Image,
    lens: tuple[float, float, float, float],
    R: Floats,
    t: Floats,
    slack_px: float,
    exposure: float,
    is_depth: bool,
) -> tuple[float, Floats, int, int, int, int]:
    """The earlier image's brightness over the later one's, then the fields of a `Match`."""
    fx, fy, cx, cy = lens
    height, width = earlier.shape
    equations = np.zeros((7, 7))
    seen_total = own_total = 1e-9
    compared = agreeing = telling = telling_and_agreeing = 0
    for i in range(len(points)):
        x, y, z = points[i, _X], points[i, _Y], points[i, _Z]
        q = 1 / (R[2, 0] * x + R[2, 1] * y + R[2, 2] * z + t[2])
        u = (R[0, 0] * x + R[0, 1] * y + R[0, 2] * z + t[0]) * q * fx + cx
        v = (R[1, 0] * x + R[1, 1] * y + R[1, 2] * z + t[1]) * q * fy + cy
        if not (q > 0 and 0 <= u < width - 1 and 0 <= v < height - 1):
            continue
        left, top = int(u), int(v)
        u, v = u - left, v - top
        upper = (1 - u) * earlier[top, left] + u * earlier[top, left + 1]
        lower = (1 - u) * earlier[top + 1, left] + u * earlier[top + 1, left + 1]
        seen = (1 - v) * upper + v * lower
        if not seen >= 0:
            continue
        residual = seen - (q if is_depth else exposure * points[i, _VALUE])
        slope, noise = points[i, _SLOPE], points[i, _NOISE]
        variance = noise * noise + (slack_px * slope) ** 2
        weight = say[i] * variance / (variance + (residual / _OUTLIER_DEVIATIONS) ** 2) ** 2
        tells = slope > _TELLING_SLOPE * noise
        if tells:  # An edge that has just appeared has no earlier place to be pulled to.
            across = earlier[top, left + 1] - earlier[top, left]
            earlier_slope = abs(across) + abs(lower - upper)
            weight *= min(earlier_slope / (_LEAST_SLOPE_KEPT * slope), 1.0) ** 2
        seen_total, own_total = seen_total + weight * seen, own_total + weight * points[i, _VALUE]
        points[i, _RESIDUAL] = residual
        for a in range(6):
            weighted = weight * points[i, a]
            for b in range(a, 7):
                equations[a, b] += weighted * points[i, b]
        agrees = abs(residual) < max(_AGREEING_DEVIATIONS * noise, _AGREEING_PX * slope)
        compared, agreeing = compared + 1, agreeing + agrees
        telling, telling_and_agreeing = telling + tells, telling_and_agreeing + (tells and agrees)
    for a in range(7):
        for b in range(a):
            equations[a, b] = equations[b, a]
    return seen_total / own_total, equations, compared, agreeing, telling, telling_and_agreeing
