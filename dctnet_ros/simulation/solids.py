"""Casts rays at many boxes, cylinders and ellipsoids. The world's y points down."""

import math
from enum import IntEnum
from itertools import product
from typing import NamedTuple

import numpy as np

from dctnet_ros.jit import compiled
from dctnet_ros.simulation.fields import Image

_CORNERS = np.array(list(product((-1.0, 1.0), repeat=3)))


class Form(IntEnum):
    """The value is how many of the solid's axes, from the first, are round."""

    BOX = 0
    CYLINDER = 2
    ELLIPSOID = 3


class Part(NamedTuple):
    form: Form
    centre: Image
    half_axes: Image
    """3×3. Each column runs from the centre to a face."""
    material: int = 0


class Eye(NamedTuple):
    """A pinhole camera with a square image."""

    position: Image
    axes: Image
    """3×3. The columns point right, down and ahead."""
    focal_px: float
    size: int

    def projection(self) -> Image:
        """The 3×4 matrix from the world to pixels, times depth."""
        middle = (self.size - 1) / 2
        lens = np.array([[self.focal_px, 0, middle], [0, self.focal_px, middle], [0, 0, 1]])
        return np.asarray(lens @ self.axes.T @ np.c_[np.eye(3), -self.position])


class Hits(NamedTuple):
    depth: Image
    """Infinite where a ray meets nothing."""
    part: Image


class Solids:
    def __init__(self, parts: list[Part]) -> None:
        self._forms, self._centres, self._half_axes, self.materials = map(
            np.array, zip(*parts, strict=True)
        )
        self._to_unit = np.linalg.inv(self._half_axes)

    def seen_by(self, eye: Eye) -> Hits:
        projection = eye.projection()
        corners = self._centres[:, None] + _CORNERS @ self._half_axes.transpose(0, 2, 1)
        corners = corners @ projection[:, :3].T + projection[:, 3]
        pixels = corners[..., :2] / corners[..., 2:]
        bounds = np.hstack([pixels.min(1), pixels.max(1) + 1])
        bounds[(corners[..., 2] <= 0).any(1)] = 0, 0, eye.size, eye.size
        origins = np.einsum("nij,nj->ni", self._to_unit, eye.position - self._centres)
        rays = self._to_unit @ np.linalg.inv(projection[:, :3])
        shape = eye.size, eye.size
        hits = Hits(np.full(shape, np.inf, np.float32), np.zeros(shape, np.int32))
        _cast(self._forms, origins, rays, bounds.clip(0, eye.size).astype(np.intp), *hits)
        return hits

    def normals(self, hits: Hits, points: Image, bevel: float) -> Image:
        """At H×W×3 `points`. They turn within `bevel` of a corner, as if it were rounded."""
        lengths = np.linalg.norm(self._half_axes, axis=1)
        shapes = self._forms, self._centres, self._to_unit, lengths
        return _normals(*shapes, (bevel / lengths).clip(None, 0.5), hits.part, points)


@compiled
def _cast(
    forms: Image, origins: Image, rays: Image, bounds: Image, depth: Image, which: Image
) -> None:
    """In each part's own frame, where it spans ±1. `rays` takes (x, y, 1) to a direction."""
    for part in range(len(forms)):
        left, top, right, bottom = bounds[part]
        for y in range(top, bottom):
            for x in range(left, right):
                enter, leave, a, b, c = -np.inf, np.inf, 0.0, 0.0, -1.0
                for axis in range(3):
                    start = origins[part, axis]
                    step = rays[part, axis, 0] * x + rays[part, axis, 1] * y + rays[part, axis, 2]
                    if axis < forms[part]:
                        a, b, c = a + step * step, b + step * start, c + start * start
                    else:
                        per_step = 1 / step
                        middle, half = -start * per_step, abs(per_step)
                        enter, leave = max(enter, middle - half), min(leave, middle + half)
                if b * b < a * c:
                    continue
                if a:
                    half = math.sqrt(b * b - a * c)
                    enter, leave = max(enter, (-b - half) / a), min(leave, (half - b) / a)
                if 0 < enter <= min(leave, depth[y, x]):
                    depth[y, x], which[y, x] = enter, part


@compiled
def _normals(
    forms: Image,
    centres: Image,
    to_unit: Image,
    lengths: Image,
    bevels: Image,
    which: Image,
    points: Image,
) -> Image:
    normals, unit = np.zeros_like(points), np.empty(3)
    for y, x in np.ndindex(which.shape):
        part, radius = which[y, x], 0.0
        for axis in range(3):
            unit[axis] = 0
            for i in range(3):
                unit[axis] += to_unit[part, axis, i] * (points[y, x, i] - centres[part, i])
            radius += unit[axis] ** 2 * (axis < forms[part])
        for axis in range(3):
            outward = radius if axis < forms[part] else abs(unit[axis])
            share = max(0, bevels[part, axis] + outward - 1) / bevels[part, axis] * unit[axis]
            for i in range(3):
                normals[y, x, i] += share * to_unit[part, axis, i] * lengths[part, axis]
        length = math.sqrt(normals[y, x, 0] ** 2 + normals[y, x, 1] ** 2 + normals[y, x, 2] ** 2)
        for i in range(3):
            normals[y, x, i] /= length + 1e-20
    return normals
