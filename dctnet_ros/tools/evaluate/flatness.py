"""Finds flat surfaces in a sensor's depth, and scores how flat each method leaves them."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import is_known
from dctnet_ros.camera.lens import Camera, Floats
from dctnet_ros.registration.holes import Depth
from dctnet_ros.registration.registrar import RegisteredPair
from dctnet_ros.tools.evaluate.metrics import Scores

MOST_PATCHES = 6
ASSUMED_FOCAL_WIDTHS = 0.8
"""Without a calibration: a lens that sees 64° across."""

_SIDES = (1 / 3, 1 / 4, 1 / 6)  # Of the image's shorter side, with the margin.
_MARGIN = 0.1  # Keeps a patch on its surface when a method aligns depth differently.
_FEWEST_SENSOR_PX = 8
_PROBES_A_SIDE = 32
_LEAST_KNOWN = 0.9
# A patch's relief is the RMS of its distance from a plane, as a share of its depth.
_ALWAYS_FLAT_RELIEF, _NEVER_FLAT_RELIEF = 0.002, 0.04
_MOST_RELIEF_OVER_NOISE = 2.5
_MOST_PEAK_OVER_RELIEF = 4.5
_MOST_POINTS = 2500
_OUTLIER_DEVIATIONS = 3


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @property
    def window(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def overlaps(self, other: "Box") -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom


class Plane(NamedTuple):
    centre_m: Floats
    normal: Floats
    rms_m: float


class Patch:
    """A flat part of the image. A large one is scored on a fixed random sample of its pixels."""

    def __init__(self, box: Box, camera: Camera, most_points: int = _MOST_POINTS) -> None:
        self.box = box
        width, height = box.right - box.left, box.bottom - box.top
        count = min(width * height, most_points)
        rows, columns = divmod(np.random.default_rng(0).choice(width * height, count, False), width)
        # Each pixel, then its neighbours to the right and left, below and above.
        columns = (box.left + columns + np.c_[[0, 1, -1, 0, 0]]).clip(0, camera.width - 1)
        rows = (box.top + rows + np.c_[[0, 0, 0, 1, -1]]).clip(0, camera.height - 1)
        self._pixels = rows * camera.width + columns
        self._rays = np.moveaxis(rays_of(camera, np.stack([columns, rows], axis=-1)), 2, 1).copy()

    def plane(self, depth_m: Depth) -> Plane | None:
        """The best plane through the points, without outliers. None if most are unknown."""
        return _best_plane(self._points(depth_m)[0])

    def score(self, depth_m: Depth) -> Scores:
        points, right, left, below, above = self._points(depth_m)
        if (plane := _best_plane(points)) is None:
            return {}
        cosines = np.abs(facing(right - left, below - above, plane.normal))
        if not (cosines := cosines[np.isfinite(cosines)]).size:
            return {}
        error_deg = np.degrees(np.arccos(min(float(np.median(cosines)), 1.0)))
        return {"plane_rms_mm": 1e3 * plane.rms_m, "normal_error_deg": float(error_deg)}

    def _points(self, depth_m: Depth) -> Floats:
        """5×3×N. NumPy is several times faster along the last axis than across it."""
        values_m = depth_m.take(self._pixels)
        return np.asarray(self._rays * np.where(is_known(values_m), values_m, np.nan)[:, None])


def facing(one: NDArray[Any], other: NDArray[Any], direction: NDArray[Any]) -> NDArray[Any]:
    """The cosine between `direction` and the normal of two tangents, which are each 3×…."""
    x, y, z = (one[i - 2] * other[i - 1] - one[i - 1] * other[i - 2] for i in range(3))
    along = x * direction[0] + y * direction[1] + z * direction[2]
    with np.errstate(invalid="ignore"):
        return np.asarray(along / np.sqrt(x * x + y * y + z * z))


def _best_plane(points: Floats) -> Plane | None:
    known = inliers = points.compress(np.isfinite(points[0]), axis=1)
    if 2 * known.size < points.size:
        return None
    for _ in range(3):
        centre = inliers.mean(axis=1, keepdims=True)
        offsets = inliers - centre
        variances, axes = np.linalg.eigh(offsets @ offsets.T / offsets.shape[1])
        normal, rms_m = axes[:, 0], math.sqrt(max(variances[0], 0))
        distances_m = np.abs(normal @ (known - centre))
        inliers = known.compress(distances_m <= _OUTLIER_DEVIATIONS * rms_m + 1e-9, axis=1)
    return Plane(centre[:, 0], normal, rms_m)


def assumed_lens(width: int, height: int, focal_px: float | None = None) -> Camera:
    focal_px = focal_px or ASSUMED_FOCAL_WIDTHS * max(width, height)
    matrix = [focal_px, 0, (width - 1) / 2, 0, focal_px, (height - 1) / 2, 0, 0, 1]
    return Camera(width, height, matrix)


def lens_of(pair: RegisteredPair) -> Camera:
    return pair.camera or assumed_lens(*pair.depth_m.shape[::-1])


def rays_of(camera: Camera, pixels: NDArray[np.number]) -> Floats:
    """…×3: the points at a depth of 1."""
    return np.concatenate([camera.unproject(pixels), np.ones((*pixels.shape[:-1], 1))], axis=-1)


def find_patches(pair: RegisteredPair) -> list[Patch]:
    """Squares that don't overlap, in which the sensor's depth is a plane but for its noise."""
    boxes: list[Box] = []
    for share in _SIDES:
        side = round(share * min(pair.depth_m.shape))
        if side >= _FEWEST_SENSOR_PX * max(pair.magnification, 1) and len(boxes) < MOST_PATCHES:
            for _, box in sorted(_flat_boxes(pair, side)):
                if len(boxes) < MOST_PATCHES and not any(map(box.overlaps, boxes)):
                    boxes.append(box)
    camera = lens_of(pair)
    return [Patch(box, camera) for box in boxes]


def flatness(patches: Sequence[Patch], depths_m: dict[str, Depth]) -> dict[str, Scores]:
    """Each method's median over the patches that every method answers."""
    scored = [{name: patch.score(each) for name, each in depths_m.items()} for patch in patches]
    scored = [scores for scores in scored if all(scores.values())]
    keys = ("plane_rms_mm", "normal_error_deg") if scored else ()
    return {
        name: {key: float(np.median([scores[name][key] for scores in scored])) for key in keys}
        for name in depths_m
    }


def _flat_boxes(pair: RegisteredPair, side: int) -> Iterator[tuple[float, Box]]:
    """Each with how near it comes to being refused, from 0 to 1. A plane is linear in 1/depth."""
    height, width = pair.depth_m.shape
    steps = np.linspace(0, side - 1, min(side, _PROBES_A_SIDE)).astype(int)
    rows, columns = (each.ravel() for each in np.meshgrid(steps, steps))
    basis = np.array([rows / side, columns / side, np.ones(rows.size)])
    probes = rows * width + columns
    margin = round(_MARGIN * side)
    for top, left in product(*(range(0, each - side + 1, side // 2) for each in (height, width))):
        probes_m = pair.depth_m.take(probes + (top * width + left))
        known = is_known(probes_m)
        if np.count_nonzero(known) < _LEAST_KNOWN * known.size:
            continue
        inverse, fitted = 1 / probes_m[known], basis.compress(known, axis=1)
        plane = np.linalg.solve(fitted @ fitted.T, fitted @ inverse)
        distances = np.abs(plane @ fitted / inverse - 1)
        relief = math.sqrt(distances @ distances / distances.size)
        if relief > _NEVER_FLAT_RELIEF or distances.max() > _MOST_PEAK_OVER_RELIEF * relief + 1e-6:
            continue
        noise = float(pair.noise.at(1 / inverse).mean())
        allowed = max(_MOST_RELIEF_OVER_NOISE * noise, _ALWAYS_FLAT_RELIEF)
        if relief <= allowed:
            far = side - margin
            yield relief / allowed, Box(left + margin, top + margin, left + far, top + far)
