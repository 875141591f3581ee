"""The motion under which small images best match earlier ones.

This is direct image alignment: brightness, and inverse depth, are compared pixel by pixel. Slopes
of depth hold the motion on blank walls and in the dark, and pixels that disagree, such as a passing
person's, lose their say.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.lens import Floats
from dctnet_ros.jit import compiled, compiled_sums
from dctnet_ros.motion.fitting import add_products, clamp, solve
from dctnet_ros.motion.pyramid import DEPTH, GREY, Image, Level, Real

# By level, from the finest.
_CELLS = 2, 1, 1
"""One pixel is used from each block of this size."""
_SLACKS_PX = 0.15, 0.3, 0.3
"""How far from its place a pixel may be and still count in full."""
_NEARNESS_POWERS = 2, 4, 4
"""What moves by itself is mostly near, so a near pixel's say falls with this power of depth."""
_PRIORS_PX = 0.2, 0.3, 0.5
"""How far the motion is expected to be from its anchor."""

_ITERATIONS = 8
_CONVERGED_PX = 0.03
_GREY_NOISE = Real(2)
_OUTLIER_DEVIATIONS = Real(2)
"""A pixel that is this far off keeps a quarter of its weight."""
_TELLING_SLOPE = Real(3)
"""A pixel tells of sideways motion if its neighbours differ by this many deviations of noise."""
_NOISY_SLOPE = Real(1.5)
_LEAST_SLOPE_KEPT = Real(0.5)
_AGREEING_PX, _AGREEING_DEVIATIONS = Real(0.4), Real(3)

# The rows of a table of points. The first six are the residual's derivatives by the motion.
_RESIDUAL, _X, _Y, _Z, _VALUE, _SLOPE, _NOISE, _SAY = range(6, 14)
_U, _V, _INVERSE, _SEEN, _SEEN_SLOPE, _WEIGHT, _ROWS = range(14, 21)

Paces = tuple[float, float]
"""For depth and brightness: its motion as a share of the one that is sought. 0 leaves it out."""


class Match(NamedTuple):
    """Counts of pixels."""

    compared: int
    agreeing: int
    telling: int
    telling_and_agreeing: int


class Matcher:
    """Two frames, at each level of their pyramids."""

    def __init__(
        self,
        later: list[Level],
        earlier: list[Level],
        background_m: float,
        depth_noise: float,
        color_viewpoint_m: Floats,
    ) -> None:
        """`depth_noise` is a share of depth."""
        self._origins: Floats = np.zeros((2, 3))
        self._origins[GREY] = color_viewpoint_m
        self._exposure = 1.0
        self._levels = []
        scene = self._origins, Real(depth_noise), Real(background_m)
        for level, (new, old) in enumerate(zip(later, earlier, strict=True)):
            cell, power = _CELLS[level], _NEARNESS_POWERS[level]
            points = _choose_points(new.images, new.lens, cell, power, *scene)
            self._levels.append((*points, old.images, old.lens, Real(_SLACKS_PX[level])))
        self.scale = float(later[0].lens[0]) * np.repeat([1, 1 / background_m], 3)
        """How many pixels of the finest level each of a motion's numbers moves the image by."""

    def fit(self, level: int, paces: Paces, start: Floats, anchor: Floats) -> tuple[Floats, Match]:
        """What the images can't tell goes to `anchor`."""
        motion = start.copy()
        self._exposure, counts = self._improve(level, paces, motion, anchor, _ITERATIONS)
        return motion, Match._make(counts.tolist())

    def match(self, level: int, paces: Paces, motion: Floats) -> Match:
        return Match._make(self._improve(level, paces, motion.copy(), motion, 1)[1].tolist())

    def _improve(
        self, level: int, paces: Paces, motion: Floats, anchor: Floats, iterations: int
    ) -> tuple[float, NDArray[np.intp]]:
        prior = anchor, self.scale / 2**level, _PRIORS_PX[level]
        arguments = *prior, *self._levels[level], self._origins, paces, self._exposure
        return _gauss_newton(motion, iterations, *arguments)


@compiled
def _choose_points(
    images: Image,
    lens: tuple[Real, ...],
    cell: int,
    nearness_power: int,
    origins: Floats,
    depth_noise: Real,
    background_m: Real,
) -> tuple[Image, NDArray[np.intp]]:
    """A table of points for each image, and how many each has."""
    _, height, width = images.shape
    tables = np.empty((2, _ROWS, (height // cell + 1) * (width // cell + 1)), Real)
    sizes = np.empty(2, np.intp)
    fx, fy, cx, cy = lens
    for cue in range(2):
        points, is_depth = tables[cue], cue == DEPTH
        least = Real(0) if is_depth else _GREY_NOISE * _GREY_NOISE
        sizes[cue] = _steepest(images[cue], images[DEPTH], cell, least, points)
        ox, oy, oz = Real(origins[cue, 0]), Real(origins[cue, 1]), Real(origins[cue, 2])
        for i in range(sizes[cue]):
            q, across, down = points[_INVERSE, i], points[3, i], points[4, i]
            z, slope = Real(1) / q, np.sqrt(across * across + down * down)
            x, y = (points[_U, i] - cx) * z / fx, (points[_V, i] - cy) * z / fy
            noise, say = depth_noise * q if is_depth else _GREY_NOISE, Real(1)
            for _ in range(nearness_power):
                say *= min(z / background_m, Real(1))
            points[_X, i], points[_Y, i], points[_Z, i] = x, y, z
            points[_SLOPE, i], points[_NOISE, i], points[_SAY, i] = slope, noise, say
            # A slope that is mere noise would make up motion along a bare wall.
            gain = q if slope > _NOISY_SLOPE * noise else Real(0)
            a, b = across * fx * gain, down * fy * gain
            c = -(a * x + b * y) * q + (q * q if is_depth else Real(0))
            x, y, z = x + ox, y + oy, z + oz
            points[0, i], points[1, i], points[2, i] = y * c - z * b, z * a - x * c, x * b - y * a
            points[3, i], points[4, i], points[5, i] = a, b, c
    return tables, sizes


@compiled
def _steepest(image: Image, inverse_depth: Image, cell: int, least: Real, points: Image) -> int:
    """Notes each cell's steepest pixel, if its slope's square reaches `least`. Gives the count."""
    height, width = image.shape
    count, one = 0, np.uint64(1)
    for top in range(1, height - cell, cell):
        for left in range(1, width - cell, cell):
            steepest, u, v, across, down = Real(-1), one, one, Real(0), Real(0)
            for i in range(cell):
                for j in range(cell):
                    row, column = np.uint64(top + i), np.uint64(left + j)
                    du = Real(0.5) * (image[row, column + one] - image[row, column - one])
                    dv = Real(0.5) * (image[row + one, column] - image[row - one, column])
                    known = (inverse_depth[row, column] > 0) & (image[row, column] >= 0)
                    if (du * du + dv * dv > steepest) & known:
                        steepest, u, v, across, down = du * du + dv * dv, column, row, du, dv
            at = np.uint64(count)
            points[_U, at], points[_V, at], points[3, at], points[4, at] = u, v, across, down
            points[_INVERSE, at], points[_VALUE, at] = inverse_depth[v, u], image[v, u]
            count += int(steepest >= least)
    return count


@compiled
def _gauss_newton(
    motion: Floats,
    iterations: int,
    anchor: Floats,
    scale: Floats,
    prior_px: float,
    tables: Image,
    sizes: NDArray[np.intp],
    earlier: Image,
    lens: tuple[Real, ...],
    slack_px: Real,
    origins: Floats,
    paces: Paces,
    exposure: float,
) -> tuple[float, NDArray[np.intp]]:
    """Improves `motion`. Gives the earlier brightness over the later, and a `Match`'s fields."""
    equations, counts = np.empty((6, 7)), np.empty(4, np.intp)
    own, pose = np.empty((6, 7)), np.empty((3, 4), Real)
    for _ in range(iterations):
        equations.fill(0)
        counts.fill(0)
        for a in range(6):
            equations[a, a] = (scale[a] / prior_px) ** 2
            equations[a, 6] = equations[a, a] * (motion[a] - anchor[a])
        for cue in range(2):
            points, size, pace = tables[cue], sizes[cue], paces[cue]
            if not pace:
                continue
            _set_pose(motion, pace, origins[cue], pose)
            _look_up(points, size, pose, lens, earlier[cue])
            gain = _weigh(points, size, slack_px, cue == DEPTH, Real(exposure), counts)
            exposure = exposure if cue == DEPTH else gain
            own.fill(0)
            add_products(points, points[_WEIGHT], size, own)
            for a in range(6):
                for b in range(7):
                    equations[a, b] += own[a, b] * (pace if b == 6 else pace * pace)
        solve(equations)
        change_px = 0.0
        for a in range(6):
            motion[a] -= equations[a, 6]
            change_px = max(change_px, abs(equations[a, 6] * scale[a]))
        if change_px < _CONVERGED_PX:
            break
    return exposure, counts


@compiled
def _set_pose(motion: Floats, pace: float, origin: Floats, pose: Image) -> None:
    """That share of a motion as a 3×4 matrix, for a camera at `origin`. Rodrigues' formula."""
    axis = pace * motion[0], pace * motion[1], pace * motion[2]
    angle = np.sqrt(axis[0] * axis[0] + axis[1] * axis[1] + axis[2] * axis[2]) + 1e-12
    cosine, sine, versine = np.cos(angle), np.sin(angle), 2 * (np.sin(angle / 2) / angle) ** 2
    for a in range(3):
        b, c = (a + 1) % 3, (a + 2) % 3
        pose[a, a] = versine * axis[a] * axis[a] + cosine
        pose[a, b] = versine * axis[a] * axis[b] - sine / angle * axis[c]
        pose[a, c] = versine * axis[a] * axis[c] + sine / angle * axis[b]
        turned = pose[a, 0] * origin[0] + pose[a, 1] * origin[1] + pose[a, 2] * origin[2]
        pose[a, 3] = pace * motion[3 + a] + turned - origin[a]


@compiled
def _look_up(points: Image, size: int, pose: Image, lens: tuple[Real, ...], earlier: Image) -> None:
    """What the earlier image shows where each point was, or NaN."""
    fx, fy, cx, cy = lens
    height, width = earlier.shape
    (r00, r01, r02, t0), (r10, r11, r12, t1), (r20, r21, r22, t2) = pose[0], pose[1], pose[2]
    xs, ys, zs = points[_X], points[_Y], points[_Z]
    us, vs, inverses = points[_U], points[_V], points[_INVERSE]
    for i in range(size):
        x, y, z = xs[i], ys[i], zs[i]
        q = inverses[i] = Real(1) / (r20 * x + r21 * y + r22 * z + t2)
        u = (r00 * x + r01 * y + r02 * z + t0) * q * fx + cx
        v = vs[i] = (r10 * x + r11 * y + r12 * z + t1) * q * fy + cy
        is_inside = (q > 0) & (u >= 0) & (u < Real(width - 1)) & (v >= 0) & (v < Real(height - 1))
        us[i] = u if is_inside else Real(-1)
    one = np.uint64(1)
    for i in range(size):
        seen = slope = Real(np.nan)
        if us[i] >= 0:
            left, top = np.uint64(np.int32(us[i])), np.uint64(np.int32(vs[i]))
            u, v = us[i] - np.floor(us[i]), vs[i] - np.floor(vs[i])
            across, lower = earlier[top, left + one] - earlier[top, left], earlier[top + one, left]
            upper = earlier[top, left] + u * across
            down = lower + u * (earlier[top + one, left + one] - lower) - upper
            seen, slope = upper + v * down, abs(across) + abs(down)
        points[_SEEN, i], points[_SEEN_SLOPE, i] = seen, slope


@compiled_sums
def _weigh(
    points: Image,
    size: int,
    slack_px: Real,
    is_depth: bool,
    exposure: Real,
    counts: NDArray[np.intp],
) -> float:
    """Sets residuals and weights, and adds to `counts`. Gives what was seen over what is."""
    seens, seen_slopes, says = points[_SEEN], points[_SEEN_SLOPE], points[_SAY]
    slopes, noises, residuals = points[_SLOPE], points[_NOISE], points[_RESIDUAL]
    values, weights = points[_INVERSE if is_depth else _VALUE], points[_WEIGHT]
    gain = Real(1) if is_depth else exposure
    for i in range(size):
        seen, slope, noise = seens[i], slopes[i], noises[i]
        residual, slack = seen - gain * values[i], slack_px * slope
        variance, off = noise * noise + slack * slack, residual / _OUTLIER_DEVIATIONS
        # An edge that has just appeared has no earlier place to be pulled to.
        kept = clamp(seen_slopes[i] / (_LEAST_SLOPE_KEPT * slope), Real(0), Real(1))
        share = (kept if slope > _TELLING_SLOPE * noise else Real(1)) / (variance + off * off)
        weight = says[i] * variance * share * share
        residuals[i], weights[i] = (residual, weight) if seen >= 0 else (Real(0), Real(0))
    seen_total = own_total = compared = agreeing = telling = both = Real(0)
    for i in range(size):
        seen, slope, noise, weight, value = seens[i], slopes[i], noises[i], weights[i], values[i]
        counted = Real(1) if seen >= 0 else Real(0)
        limit = max(_AGREEING_DEVIATIONS * noise, _AGREEING_PX * slope)
        agrees = counted if abs(residuals[i]) < limit else Real(0)
        tells = counted if slope > _TELLING_SLOPE * noise else Real(0)
        seen_total += weight * seen if seen >= 0 else Real(0)
        own_total += weight * value
        compared, agreeing = compared + counted, agreeing + agrees
        telling, both = telling + tells, both + tells * agrees
    for field, count in enumerate((compared, agreeing, telling, both)):
        counts[field] += int(count)
    return (float(seen_total) + 1e-9) / (float(own_total) + 1e-9)
