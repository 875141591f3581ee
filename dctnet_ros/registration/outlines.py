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
_STEP_SIDES_PX = 2.5 * np.reshape([-2, -1, 1, 2], (-1, 1, 1))
"""Where, across a step, its two surfaces are read."""
_RIM_SIDES_PX = _STEP_SIDES_PX[1::-1] / 2
_MIN_STEP, _CLEAR_STEP = 0.04, 0.2
_MIN_SLOPE = 0.6 * _MIN_STEP
"""What the blur leaves of the least step, across two pixels."""

_ROUNDNESS = 2.0
"""A rim lies this many times further back than its last two samples differ: 2.4 on a circle."""

_FOLD_BLUR_PX = 1.5
_FOLD_SIDES_PX = 4.0 * np.reshape([0, -1, 1, -1.5, 1.5], (-1, 1, 1))
_MIN_FOLD, _CLEAR_FOLD = 0.7, 1.5
"""Changes in the tangent of a surface's slant."""
_FOLD_OVER_SIDES = 4.0
"""How much more a fold bends than the surfaces beside it."""

_MAX_STEP_POINTS, _MAX_FOLD_POINTS = 1000, 200
_MAX_CRESTS = 30_000
"""OpenCV samples at most 32767 in a row."""


class Outlines(NamedTuple):
    """N points, in pixels of the sensor's image."""

    pixels: Floats
    normals: Floats
    """Unit vectors across the outline: at a step, from the foreground to the background."""
    depths_m: Floats
    """Of the foreground. NaN if it has a hole there."""
    weights: Floats
    """Up to 1. A taller step or a sharper fold is more likely to be real, and to show in colour."""
    is_step: NDArray[np.bool_]
    growths: Floats
    """How far each moves along its normal when near surfaces spread by 1 over far ones."""

    def only(self, indices: NDArray[np.intp]) -> "Outlines":
        return Outlines._make([each.take(indices, axis=0) for each in self])


def joined(*parts: Outlines) -> Outlines:
    return Outlines._make(np.concatenate(each) for each in zip(*parts, strict=True))


class Relief:
    """Smooth log depth. A hole at a step is mostly a shadow, so it joins the background."""

    def __init__(self, depth_m: Image, camera: Camera) -> None:
        self.stride = -(-max(depth_m.shape) // _WIDEST_PX)
        self._focal_px = camera.focal_px / self.stride
        self._measured_m = np.array(depth_m[:: self.stride, :: self.stride], np.float32, order="C")
        bridged_m, width = np.empty_like(self._measured_m), self._measured_m.shape[1]
        spans = np.full(bridged_m.size, max(3, int(_WIDEST_HOLE * width)), np.uint8)
        _bridge(self._measured_m.reshape(-1), width, spans, bridged_m.reshape(-1))
        self._log = cv2.GaussianBlur(np.log(bridged_m, out=bridged_m), (5, 5), _BLUR_PX)

    def at(self, pixels: Floats) -> Floats:
        return _sample(self._log, pixels / self.stride)

    def steps(self) -> Outlines:
        across, down = (cv2.Sobel(self._log, -1, *axis, ksize=1) for axis in ((1, 0), (0, 1)))
        pixels, normals = _crests(across, down, cv2.magnitude(across, down), _MIN_SLOPE)
        far_in, inside, outside, far_out = _sample(self._log, pixels + _STEP_SIDES_PX * normals)
        # A slanted surface rises as much beside the crest as across it.
        slant = 2 * np.maximum(np.maximum(inside - far_in, far_out - outside), 0)
        step = outside - inside - slant
        is_step = step > np.maximum(slant, _MIN_STEP)
        kept, weights = _thinned(step / _CLEAR_STEP, is_step, _MAX_STEP_POINTS)
        pixels, normals = pixels[kept], normals[kept]
        depths_m = self._rim_depths_m(pixels, normals)
        ones = np.ones(len(kept))
        return Outlines(pixels * self.stride, normals, depths_m, weights, ones > 0, ones)

    def _rim_depths_m(self, pixels: Floats, normals: Floats) -> Floats:
        """A round object's rim is farther than any sample of it, and that changes its parallax."""
        inward = pixels + _RIM_SIDES_PX * normals
        outer_m, inner_m = _sample(self._measured_m, inward, cv2.INTER_NEAREST)
        with np.errstate(invalid="ignore"):
            is_one_surface = np.abs(outer_m - inner_m) < _MIN_STEP * inner_m
            rim_m = outer_m + _ROUNDNESS * (outer_m - inner_m)
        return np.asarray(np.where(is_one_surface, rim_m, np.fmin(outer_m, inner_m)))

    def folds(self) -> Outlines:
        """Where two planes meet. Bare rooms have little else."""
        shrink = 2 if max(self._log.shape) > _WIDEST_PX // 2 else 1
        # Inverse depth is linear across a plane.
        inverse = cv2.GaussianBlur(np.exp(-self._log[::shrink, ::shrink]), (0, 0), _FOLD_BLUR_PX)
        across, down = np.zeros_like(inverse), np.zeros_like(inverse)
        _bends(inverse, np.float32(self._focal_px / shrink * _FOLD_BLUR_PX * 3), across, down)
        bends = cv2.magnitude(across, down)
        pixels, normals = _crests(across, down, bends, _MIN_FOLD)
        sides = _sample(bends, pixels + _FOLD_SIDES_PX * normals)
        is_fold = sides[0] > _FOLD_OVER_SIDES * sides[1:].max(axis=0)
        kept, weights = _thinned(sides[0] / _CLEAR_FOLD, is_fold, _MAX_FOLD_POINTS)
        pixels, normals = pixels[kept], normals[kept]
        middle, before, after = _sample(inverse, pixels + _FOLD_SIDES_PX[:3] * normals)
        before, after = before - middle, after - middle
        growths = (np.abs(before) - np.abs(after)) / (before + after + 1e-12)
        pixels *= shrink * self.stride
        return Outlines(pixels, normals, 1 / middle, weights, weights < 0, growths)


def _thinned(
    weights: Floats, is_candidate: NDArray[np.bool_], most: int
) -> tuple[NDArray[np.intp], Floats]:
    """At most `most` indices, each kept with a chance that follows its weight; and new weights."""
    weights = np.where(is_candidate, np.minimum(weights, 1), 0)
    spacing = max(weights.sum() / most, 1e-9)
    counts = np.floor(weights.cumsum() / spacing)
    kept = 1 + (counts[1:] > counts[:-1]).nonzero()[0]
    return kept, np.maximum(weights[kept], spacing)


def _sample(image: Image, pixels: Floats, method: int = cv2.INTER_LINEAR) -> Floats:
    """The values at …×2 `pixels`, and NaN outside the image."""
    if not pixels.size:
        return np.zeros(pixels.shape[:-1])
    places = np.fmin(np.fmax(pixels, -2), 2 * _WIDEST_PX).astype(np.float32)
    places = places.reshape(-1, *places.shape[-2:])
    values = cv2.remap(image, places, None, method, None, cv2.BORDER_CONSTANT, np.nan)
    return np.asarray(values, np.float64).reshape(pixels.shape[:-1])


def _crests(across: Image, down: Image, lengths: Image, least: float) -> tuple[Floats, Floats]:
    """Where a field of vectors is longest along their own direction, and that direction."""
    pixels, normals = np.empty((2, min(across.size // 8, _MAX_CRESTS), 2))
    count = _find_crests(across, down, lengths, np.float32(least), pixels, normals)
    return pixels[:count], normals[:count]


@compiled
def _bridge(measured_m: Image, width: int, spans: NDArray[np.uint8], bridged_m: Image) -> None:
    """Each hole is bridged the shorter way, by row or by column. `spans` is the longest allowed."""
    is_known = np.empty(spans.size, np.bool_)
    for at in range(spans.size):
        is_known[at] = (measured_m[at] > 0) & (measured_m[at] < np.inf)
        bridged_m[at] = measured_m[at] if is_known[at] else np.float32(np.nan)
    for step in 1, width:
        is_next_known = is_known[step:]
        for first in range(is_next_known.size):
            if is_known[first] > is_next_known[first]:
                end = (first // width + 1) * width if step == 1 else spans.size
                last, span = first + step, 1
                while last < end and not is_known[last]:
                    last, span = last + step, span + 1
                if last < end:
                    one_m, other_m = measured_m[first], measured_m[last]
                    rise = (other_m - one_m) / span
                    is_flat = abs(rise) < _STEEPEST_SURFACE * other_m
                    for i in range(1, span):
                        hole = first + i * step
                        if span < spans[hole]:
                            spans[hole] = span
                            bridged_m[hole] = one_m + rise * i if is_flat else max(one_m, other_m)


@compiled
def _bends(inverse: Image, scale: np.float32, across: Image, down: Image) -> None:
    """At each pixel, a vector across the strongest bend, as long as that is relative to depth."""
    two, quarter, tiny = np.float32(2), np.float32(0.25), np.float32(1e-30)
    for y in range(1, len(inverse) - 1):
        above, line, below = inverse[y - 1], inverse[y], inverse[y + 1]
        rights, lowers = across[y], down[y]
        for x in range(line.size - 2):
            middle = line[x + 1]
            xx, yy = (
                line[x] + line[x + 2] - two * middle,
                above[x + 1] + below[x + 1] - two * middle,
            )
            xy = (below[x + 2] - below[x] - above[x + 2] + above[x]) * quarter
            right, lower = (xx, xy) if abs(xx) > abs(yy) else (xy, yy)
            share = (xx * xx + two * xy * xy + yy * yy) / (right * right + lower * lower + tiny)
            gain = scale / middle * np.sqrt(share)
            rights[x + 1], lowers[x + 1] = gain * right, gain * lower


@compiled
def _find_crests(
    across: Image, down: Image, lengths: Image, least: np.float32, pixels: Floats, normals: Floats
) -> int:
    count = 0
    for y in range(2, len(lengths) - 2):
        line = lengths[y]
        for x in range(2, line.size - 2):
            top = line[x]
            if top > least and count < len(pixels):
                right = int(abs(across[y, x]) >= abs(down[y, x]))
                before, after = lengths[y - 1 + right, x - right], lengths[y + 1 - right, x + right]
                if top >= before and top > after:
                    peak = (after - before) / (2 * (2 * top - before - after))
                    pixels[count, 0], pixels[count, 1] = x + right * peak, y + (1 - right) * peak
                    normals[count, 0], normals[count, 1] = across[y, x] / top, down[y, x] / top
                    count += 1
    return count
