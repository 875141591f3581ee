"""Draws each sensor pixel as the quadrilateral that its four corners span in the target image.

Neighbours on one surface share their corners exactly, so a surface has no cracks. Across a depth
edge each keeps its own, so nothing is drawn in between.

The z-buffer holds keys: a float32 depth's bits as an int32, which sorts -Inf < metres < +Inf.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.distortion import Optics, project_fisheye, project_pinhole, project_ray
from dctnet_ros.camera.thin import SAME_SURFACE
from dctnet_ros.jit import compiled

Real = np.float32
Reals = NDArray[np.float32]
Point = tuple[Real, Real]

NOT_MEASURED = 1
"""A key's lowest bit: set for a bridged hole, which hides what is behind it but has no value."""
EMPTY = 0x7FFFFFFF
NAN = 0x7FC00000
UNKNOWN = Real(-1)
"""The inverse depth of a hole that isn't bridged."""

_HOLE_SETBACK = SAME_SURFACE**2  # So that a hole never hides the surface that it lies in.


class Rig(NamedTuple):
    corner_rays: Reals
    """3×(h+1)×(w+1), in the target's axes. At inverse depth q a corner lies along ray + q·t."""
    t: tuple[Real, ...]
    optics: Optics
    one_pixel_parallax: Real
    """The step in inverse depth that moves a point by one sensor pixel."""
    max_footprint_px: Real


@compiled
def draw(depth_m: Reals, inverse: Reals, rig: Rig, keys: NDArray[np.int32]) -> Reals:
    """Draw into `keys`. Returns the N×3 (u, v, z) samples whose footprints cover no pixel."""
    height, width = depth_m.shape
    missed = np.empty((depth_m.size, 3), Real)
    count = 0
    upper, lower = np.empty((3, width + 1), Real), np.empty((3, width + 1), Real)
    _place_corner_row(inverse, rig, 0, lower)
    rays_z = rig.corner_rays[2]
    for y in range(height):
        upper, lower = lower, upper
        _place_corner_row(inverse, rig, y + 1, lower)
        for x in range(width):
            q = inverse[y + 1, x + 1]
            if q < 0:
                continue
            a, b = (upper[0, x], upper[1, x]), (upper[0, x + 1], upper[1, x + 1])
            c, d = (lower[0, x], lower[1, x]), (lower[0, x + 1], lower[1, x + 1])
            if max(upper[2, x], upper[2, x + 1], lower[2, x], lower[2, x + 1]) > _reach(rig, q):
                a, b = _own_corner(inverse, rig, y, x, q), _own_corner(inverse, rig, y, x + 1, q)
                c = _own_corner(inverse, rig, y + 1, x, q)
                d = _own_corner(inverse, rig, y + 1, x + 1, q)
            measured = depth_m[y, x] == depth_m[y, x]
            along = depth_m[y, x] if measured else _HOLE_SETBACK / q
            z = along * (rays_z[y, x] + rays_z[y + 1, x + 1]) * Real(0.5) + rig.t[2]
            bits = Real(z).view(np.int32)
            key = np.int32(bits & ~NOT_MEASURED if measured else bits | NOT_MEASURED)
            if _fill_quad(a, b, c, d, key, rig.max_footprint_px, keys) and measured:
                missed[count, 0] = (a[0] + d[0]) * Real(0.5)
                missed[count, 1] = (a[1] + d[1]) * Real(0.5)
                missed[count, 2] = np.int32(key).view(Real)
                count += 1
    return missed[:count]


@compiled
def _reach(rig: Rig, q: Real) -> Real:
    """The largest inverse depth that counts as the same surface as `q`."""
    return max(q + rig.one_pixel_parallax, q * SAME_SURFACE)


@compiled
def _place_corner_row(inverse: Reals, rig: Rig, y: int, corners: Reals) -> None:
    above, below = inverse[y], inverse[y + 1]
    us, vs, qs = corners[0], corners[1], corners[2]
    rx, ry, rz = rig.corner_rays[0, y], rig.corner_rays[1, y], rig.corner_rays[2, y]
    for x in range(qs.size):
        qs[x] = max(above[x], above[x + 1], below[x], below[x + 1])
    for x in range(qs.size):
        us[x], vs[x] = _direction(rig, rx[x], ry[x], rz[x], qs[x])
    optics = rig.optics
    if optics.fisheye:
        for x in range(qs.size):
            us[x], vs[x] = project_fisheye(optics, us[x], vs[x])
    else:
        for x in range(qs.size):
            us[x], vs[x] = project_pinhole(optics, us[x], vs[x])


@compiled
def _direction(rig: Rig, rx: Real, ry: Real, rz: Real, q: Real) -> Point:
    forward = rz + q * rig.t[2]
    x, y = (rx + q * rig.t[0]) / forward, (ry + q * rig.t[1]) / forward
    valid = (forward > 0) & (x * x + y * y <= rig.optics.max_radius2)
    return (x if valid else Real(np.nan)), y


@compiled
def _own_corner(inverse: Reals, rig: Rig, y: int, x: int, q: Real) -> Point:
    for _ in range(3):
        for other in (inverse[y, x], inverse[y, x + 1], inverse[y + 1, x], inverse[y + 1, x + 1]):
            if q < other <= _reach(rig, q):
                q = other
    rays = rig.corner_rays
    ray_x, ray_y = _direction(rig, rays[0, y, x], rays[1, y, x], rays[2, y, x], q)
    return project_ray(rig.optics, ray_x, ray_y)


@compiled
def _widen(span: Point, start: Point, end: Point, v: Real) -> Point:
    crosses = (start[1] <= v) != (end[1] <= v)
    u = start[0] + (v - start[1]) * (end[0] - start[0]) / (end[1] - start[1])
    return min(span[0], u if crosses else span[0]), max(span[1], u if crosses else span[1])


@compiled
def _fill_quad(
    a: Point, b: Point, c: Point, d: Point, key: np.int32, limit: Real, keys: NDArray[np.int32]
) -> bool:
    height, width = keys.shape
    if not abs(a[0] - d[0]) + abs(a[1] - d[1]) + abs(b[0] - c[0]) + abs(b[1] - c[1]) < 4 * limit:
        return False
    top, bottom = min(a[1], b[1], c[1], d[1]), max(a[1], b[1], c[1], d[1])
    missed = True
    for row in range(math.ceil(min(max(top, 0), height)), math.ceil(min(max(bottom, 0), height))):
        v = Real(row)
        span = _widen((Real(width), Real(0)), a, b, v)
        span = _widen(_widen(_widen(span, c, d, v), a, c, v), b, d, v)
        for column in range(math.ceil(max(span[0], 0)), math.ceil(min(span[1], width))):
            keys[row, column] = min(keys[row, column], key)
            missed = False
    return missed
