"""Finds where surfaces end or fold in a depth image, to a fraction of a pixel."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.lens import Camera, Floats
from dctnet_ros.jit import compiled
from dctnet_ros.motion.pyramid import Image

_WIDEST_PX = 400
"""A wider image is thinned: real sensors' edges are no sharper than that."""
_WIDEST_HOLE = 0.1
"""As a share of the image's width."""
_STEEPEST_SURFACE = 0.012
"""A hole whose ends differ by less than this share of depth for each pixel lies in one surface."""

_BLUR_PX = 1.0
_SIDE_PX = 2.5
"""How far to each side of a step its two surfaces are read."""
_MIN_STEP, _CLEAR_STEP = 0.04, 0.2
_MIN_SLOPE = 0.3 * _MIN_STEP
"""What the blur leaves of the least step, for each pixel."""

_ROUNDNESS = 2.0
"""A rim lies this many times further back than its last two samples differ: 2.4 on a circle."""

_FOLD_BLUR_PX = 1.5
_FOLD_SIDE_PX = 4.0
_MIN_FOLD, _CLEAR_FOLD = 0.7, 1.5
"""Changes in the tangent of a surface's slant."""
_FOLD_OVER_SIDES = 4.0
"""How much more a fold bends than the surfaces beside it."""

_MAX_STEP_POINTS, _MAX_FOLD_POINTS = 400, 200


class Outlines(NamedTuple):
    """N points, in pixels of the sensor's image."""

    pixels: Floats
    normals: Floats
    """Unit vectors across the outline: at a step, from the foreground to the background."""
    depths_m: Floats
    """Of the foreground."""
    weights: Floats
    """Up to 1. A taller step or a sharper fold is more likely to be real, and to show in colour."""
    is_step: NDArray[np.bool_]

    def only(self, kept: NDArray[np.bool_] | NDArray[np.intp]) -> "Outlines":
        return Outlines._make(each[kept] for each in self)


def joined(*parts: Outlines) -> Outlines:
    return Outlines._make(np.concatenate(each) for each in zip(*parts, strict=True))


class Relief:
    """Smooth log depth. A hole at a step is mostly a shadow, so it joins the background."""

    def __init__(self, depth_m: Image, camera: Camera) -> None:
        self.stride = -(-max(depth_m.shape) // _WIDEST_PX)
        self._focal_px = camera.focal_px / self.stride
        self._measured_m = np.ascontiguousarray(depth_m[:: self.stride, :: self.stride])
        self._log = cv2.GaussianBlur(np.log(_bridge(self._measured_m)), (5, 5), _BLUR_PX)

    def at(self, pixels: Floats) -> Floats:
        return _sample(self._log, pixels / self.stride)

    def steps(self) -> Outlines:
        across, down = (cv2.Sobel(self._log, -1, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1)))
        pixels, normals = _crests(across, down, _MIN_SLOPE)
        sides = pixels + np.multiply.outer([-2, -1, 1, 2], _SIDE_PX * normals)
        far_in, inside, outside, far_out = _sample(self._log, sides)
        # A slanted surface rises as much beside the crest as across it.
        step = outside - inside - 2 * np.maximum(inside - far_in, far_out - outside).clip(0)
        depths_m = self._rim_depths_m(pixels, normals)
        found = Outlines(pixels * self.stride, normals, depths_m, step / _CLEAR_STEP, step > 0)
        return _best(found.only(np.isfinite(depths_m) & (step > _MIN_STEP)), _MAX_STEP_POINTS)

    def _rim_depths_m(self, pixels: Floats, normals: Floats) -> Floats:
        """A round object's rim is farther than any sample of it, and that changes its parallax."""
        inward = pixels - np.multiply.outer([_SIDE_PX / 2, _SIDE_PX], normals)
        outer_m, inner_m = _sample(self._measured_m, inward, cv2.INTER_NEAREST)
        with np.errstate(invalid="ignore"):
            is_one_surface = np.abs(outer_m - inner_m) < _MIN_STEP * inner_m
            rim_m = outer_m + _ROUNDNESS * (outer_m - inner_m)
        return np.asarray(np.where(is_one_surface, rim_m, np.fmin(outer_m, inner_m)))

    def folds(self) -> Outlines:
        """Where two planes meet. No sensor draws these too fat, and bare rooms have little else."""
        shrink = 2 if max(self._log.shape) > _WIDEST_PX // 2 else 1
        # Inverse depth is linear across a plane.
        inverse = cv2.GaussianBlur(np.exp(-self._log), (0, 0), _FOLD_BLUR_PX * shrink)
        inverse = np.ascontiguousarray(inverse[::shrink, ::shrink])
        per_bend = self._focal_px / shrink * _FOLD_BLUR_PX * 3
        across, down = _bends(inverse, per_bend)
        pixels, normals = _crests(across, down, _MIN_FOLD)
        sides = pixels + np.multiply.outer([0, -1, 1, -1.5, 1.5], _FOLD_SIDE_PX * normals)
        fold, *beside = _sample(cv2.magnitude(across, down), sides)
        depths_m = 1 / _sample(inverse, pixels)
        found = Outlines(
            pixels * shrink * self.stride, normals, depths_m, fold / _CLEAR_FOLD, fold < 0
        )
        return _best(found.only(fold > _FOLD_OVER_SIDES * np.max(beside, axis=0)), _MAX_FOLD_POINTS)


def _best(outlines: Outlines, most: int) -> Outlines:
    """At most `most` points, each kept with a chance that follows its weight."""
    weights = np.minimum(outlines.weights, 1)
    spacing = max(weights.sum() / most, 1e-9)
    kept = np.diff(np.cumsum(weights) // spacing, prepend=0) > 0
    return outlines._replace(weights=np.maximum(weights, spacing)).only(kept)


def _sample(image: Image, pixels: Floats, method: int = cv2.INTER_LINEAR) -> Floats:
    """The values at …×2 `pixels`, and NaN outside the image."""
    if not pixels.size:
        return np.zeros(pixels.shape[:-1])
    places = np.nan_to_num(pixels, nan=-2).clip(-2, 2 * _WIDEST_PX).astype(np.float32)
    places = places.reshape(-1, *places.shape[-2:])
    values = cv2.remap(image, places, None, method, None, cv2.BORDER_CONSTANT, np.nan)
    return np.asarray(values, np.float64).reshape(pixels.shape[:-1])


@compiled
def _bridge(depth_m: Image) -> Image:
    """Each hole is bridged the shorter way: along its row, or along its column."""
    height, width = depth_m.shape
    bridged = np.full((height, width), np.nan, np.float32)
    spans = np.full(depth_m.size, max(3, int(_WIDEST_HOLE * width)), np.int32)
    source, target = depth_m.reshape(-1), bridged.reshape(-1)
    for lines, line_step, length, step in ((height, width, width, 1), (width, 1, height, width)):
        for line in range(lines):
            first, last, last_m = line * line_step, length, np.float32(0)
            for i in range(length):
                z = source[first + i * step]
                if 0 < z < np.inf:
                    target[first + i * step] = z
                    for hole in range(last + 1, i):
                        at, span = first + hole * step, i - last
                        if span < spans[at]:
                            rise = (z - last_m) / span
                            is_flat = abs(rise) < _STEEPEST_SURFACE * z
                            spans[at] = span
                            target[at] = z - rise * (i - hole) if is_flat else max(z, last_m)
                    last, last_m = i, z
    return bridged


@compiled
def _bends(inverse: Image, scale: float) -> tuple[Image, Image]:
    """At each pixel, a vector across the strongest bend, as long as that is relative to depth."""
    height, width = inverse.shape
    across, down = np.zeros((height, width), np.float32), np.zeros((height, width), np.float32)
    for y in range(1, height - 1):
        above, line, below = inverse[y - 1], inverse[y], inverse[y + 1]
        for x in range(1, width - 1):
            xx, yy = line[x - 1] + line[x + 1] - 2 * line[x], above[x] + below[x] - 2 * line[x]
            xy = (below[x + 1] - below[x - 1] - above[x + 1] + above[x - 1]) / 4
            right, lower = (xx, xy) if abs(xx) > abs(yy) else (xy, yy)
            gain = (
                scale
                / line[x]
                * np.sqrt((xx * xx + 2 * xy * xy + yy * yy) / (right**2 + lower**2 + 1e-30))
            )
            across[y, x], down[y, x] = gain * right, gain * lower
    return across, down


@compiled
def _crests(across: Image, down: Image, least: float) -> tuple[Floats, Floats]:
    """Where a field of vectors is longest along their own direction, and that direction."""
    height, width = across.shape
    lengths = np.sqrt(across * across + down * down)
    most, count = min(across.size // 8, 30_000), 0  # OpenCV samples at most 32767 in a row.
    pixels, normals = np.empty((most, 2)), np.empty((most, 2))
    for y in range(2, height - 2):
        for x in range(2, width - 2):
            top = lengths[y, x]
            if top > least and count < most:
                right = int(abs(across[y, x]) >= abs(down[y, x]))
                before, after = lengths[y - 1 + right, x - right], lengths[y + 1 - right, x + right]
                if top >= before and top > after:
                    peak = (after - before) / (2 * (2 * top - before - after))
                    pixels[count, 0], pixels[count, 1] = x + right * peak, y + (1 - right) * peak
                    normals[count, 0], normals[count, 1] = across[y, x] / top, down[y, x] / top
                    count += 1
    return pixels[:count], normals[:count]
