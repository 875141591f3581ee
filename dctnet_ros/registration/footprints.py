"""Draws each sensor pixel as the quadrilateral that its four corners span in the target image.

Neighbours on one surface share their corners exactly, so a surface has no cracks. Across a depth
edge each keeps its own, so nothing is drawn in between.

The z-buffer holds keys: a float32 depth's bits as an int32, which sorts -Inf < metres < +Inf.
"""

from typing import NamedTuple

import numpy as np

from dctnet_ros.camera.distortion import Optics, project_fisheye, project_pinhole, project_ray
from dctnet_ros.jit import compiled
from dctnet_ros.registration.raster import EMPTY, Ints, Real, Reals, fill_quads
from dctnet_ros.registration.thin import SAME_SURFACE

NOT_MEASURED = 1
"""A key's lowest bit: set for a bridged hole, which hides what is behind it but has no value."""
UNKNOWN = Real(-1)
"""The inverse depth of a hole that isn't bridged."""

_HOLE_SETBACK = SAME_SURFACE**2  # So that a hole never hides the surface that it lies in.


class Rig(NamedTuple):
    """How the target sees the source's rays. A point at inverse depth q lies along ray + q·t."""

    t: tuple[Real, ...]
    optics: Optics
    one_pixel_parallax: Real
    """The step in inverse depth that moves a point by one sensor pixel."""
    max_footprint_px: Real


@compiled
def draw(depth_m: Reals, inverse: Reals, rays: Reals, rig: Rig, z_buffer: Ints) -> Reals:
    """Draw into `z_buffer`. Returns the N×3 (u, v, z) samples whose footprints cover no pixel.

    `depth_m` is h×w, and `inverse` is its inverse with holes bridged and a border of UNKNOWN.
    `rays` is (h+1)×3×(w+1): the rays through the samples' corners, in the target's axes.
    """
    height, width = depth_m.shape
    missed = np.empty((depth_m.size, 3), Real)
    count = 0
    upper, lower = np.empty((3, width + 1), Real), np.empty((3, width + 1), Real)
    u, v, keys = np.empty((4, width), Real), np.empty((4, width), Real), np.empty(width, np.int32)
    _place_corners(inverse[0], inverse[1], rays[0], rig, lower)
    for y in range(height):
        upper, lower = lower, upper
        _place_corners(inverse[y + 1], inverse[y + 2], rays[y + 1], rig, lower)
        _take_corners(upper, inverse[y : y + 2], inverse[y + 1], rays[y], rig, u[:2], v[:2])
        _take_corners(lower, inverse[y + 1 : y + 3], inverse[y + 1], rays[y + 1], rig, u[2:], v[2:])
        _make_keys(depth_m[y], inverse[y + 1], rays[y, 2], rays[y + 1, 2], rig.t[2], keys)
        covered = fill_quads(u, v, keys, rig.max_footprint_px, z_buffer)
        for x in range(width):
            if covered[x] == 0 and not keys[x] & NOT_MEASURED:
                missed[count, 0] = (u[0, x] + u[3, x]) * Real(0.5)
                missed[count, 1] = (v[0, x] + v[3, x]) * Real(0.5)
                missed[count, 2] = np.int32(keys[x]).view(Real)
                count += 1
    return missed[:count]


@compiled
def _place_corners(above: Reals, below: Reals, rays: Reals, rig: Rig, corners: Reals) -> None:
    """One row of corners (u, v, inverse depth), each at the depth of its nearest sample."""
    u, v, q = corners[0], corners[1], corners[2]
    for x in range(q.size):
        q[x] = max(above[x], above[x + 1], below[x], below[x + 1])
    for x in range(q.size):
        u[x], v[x] = _direction(rig, rays[0, x], rays[1, x], rays[2, x], q[x])
    if rig.optics.fisheye:
        for x in range(q.size):
            u[x], v[x] = project_fisheye(rig.optics, u[x], v[x])
    else:
        for x in range(q.size):
            u[x], v[x] = project_pinhole(rig.optics, u[x], v[x])


@compiled
def _take_corners(
    corners: Reals, around: Reals, samples: Reals, rays: Reals, rig: Rig, u: Reals, v: Reals
) -> None:
    """The left and right corners that a row of samples has on one row of `corners`.

    A sample that lies behind a depth edge at a corner places that corner on its own surface.
    """
    width = u.shape[1]
    behind_edge = np.empty(width, np.bool_)
    for side in range(2):
        shared_u, shared_v, shared_q = corners[0, side:], corners[1, side:], corners[2, side:]
        for x in range(width):
            u[side, x], v[side, x] = shared_u[x], shared_v[x]
        edges = 0
        for x in range(width):
            behind_edge[x] = (samples[x + 1] >= 0) & (shared_q[x] > _reach(rig, samples[x + 1]))
            edges += behind_edge[x]
        for x in range(width if edges else 0):
            if behind_edge[x]:
                at = x + side
                four = around[0, at], around[0, at + 1], around[1, at], around[1, at + 1]
                q = _nearest_on_surface(rig, samples[x + 1], four)
                ray_x, ray_y = _direction(rig, rays[0, at], rays[1, at], rays[2, at], q)
                u[side, x], v[side, x] = project_ray(rig.optics, ray_x, ray_y)


@compiled
def _make_keys(
    depth_m: Reals, inverse: Reals, upper_z: Reals, lower_z: Reals, t_z: Real, keys: Ints
) -> None:
    for x in range(keys.size):
        measured = depth_m[x] == depth_m[x]
        along = depth_m[x] if measured else _HOLE_SETBACK / inverse[x + 1]
        bits = Real(along * (upper_z[x] + lower_z[x + 1]) * Real(0.5) + t_z).view(np.int32)
        key = bits & ~NOT_MEASURED if measured else bits | NOT_MEASURED
        keys[x] = key if inverse[x + 1] >= 0 else EMPTY


@compiled
def _reach(rig: Rig, q: Real) -> Real:
    """The largest inverse depth that counts as the same surface as `q`."""
    return max(q + rig.one_pixel_parallax, q * SAME_SURFACE)


@compiled
def _nearest_on_surface(rig: Rig, q: Real, neighbours: tuple[Real, Real, Real, Real]) -> Real:
    """Climbs from neighbour to neighbour, so that all samples of one surface end up alike."""
    for _ in range(3):
        for other in neighbours:
            if q < other <= _reach(rig, q):
                q = other
    return q


@compiled
def _direction(rig: Rig, x: Real, y: Real, z: Real, q: Real) -> tuple[Real, Real]:
    """The target's ray to a point. NaN behind it, or outside its lens model's valid radius."""
    forward = z + q * rig.t[2]
    x, y = (x + q * rig.t[0]) / forward, (y + q * rig.t[1]) / forward
    valid = (forward > 0) & (x * x + y * y <= rig.optics.max_radius2)
    return (x if valid else Real(np.nan)), y
