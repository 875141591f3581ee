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

_FLAGS_A_WORD = 8  # Edges are rare, so their flags are searched this many at a time.
_HOLE_SETBACK = SAME_SURFACE**2  # So that a hole never hides the surface that it lies in.


class Viewpoint(NamedTuple):
    """How the target sees the source's rays. A point at inverse depth q lies along R·ray + q·t."""

    R: tuple[Real, ...]
    """Row by row."""
    t: tuple[Real, ...]
    optics: Optics
    one_pixel_parallax: Real
    """The step in inverse depth that moves a point by one sensor pixel."""
    max_footprint_px: Real


@compiled
def draw(depth_m: Reals, inverse: Reals, rays: Reals, view: Viewpoint, z_buffer: Ints) -> Reals:
    """Draw into `z_buffer`. Returns the N×3 (u, v, z) samples whose footprints cover no pixel.

    `depth_m` is h×w, and `inverse` is its inverse with holes bridged and a border of UNKNOWN.
    `rays` is (h+1)×2×(w+1): the source's rays through the samples' corners.
    """
    height, width = depth_m.shape
    missed = np.empty((depth_m.size, 3), Real)
    count = 0
    upper, lower = np.empty((3, width + 1), Real), np.empty((3, width + 1), Real)
    u, v, keys = np.empty((4, width), Real), np.empty((4, width), Real), np.empty(width, np.int32)
    upper_rays, lower_rays = np.empty_like(upper), np.empty_like(upper)
    _turn(rays[0], view.R, lower_rays)
    _place_corners(inverse[0], inverse[1], lower_rays, view, lower)
    for y in range(height):
        upper, lower, upper_rays, lower_rays = lower, upper, lower_rays, upper_rays
        _turn(rays[y + 1], view.R, lower_rays)
        _place_corners(inverse[y + 1], inverse[y + 2], lower_rays, view, lower)
        _take_corners(upper, inverse[y : y + 2], inverse[y + 1], upper_rays, view, u[:2], v[:2])
        _take_corners(lower, inverse[y + 1 : y + 3], inverse[y + 1], lower_rays, view, u[2:], v[2:])
        _make_keys(depth_m[y], inverse[y + 1], upper_rays[2], lower_rays[2], view.t[2], keys)
        covered = fill_quads(u, v, keys, view.max_footprint_px, z_buffer)
        for x in range(width):
            if covered[x] == 0 and not keys[x] & NOT_MEASURED:
                missed[count, 0] = (u[0, x] + u[3, x]) * Real(0.5)
                missed[count, 1] = (v[0, x] + v[3, x]) * Real(0.5)
                missed[count, 2] = np.int32(keys[x]).view(Real)
                count += 1
    return missed[:count]


@compiled
def _turn(rays: Reals, R: tuple[Real, ...], turned: Reals) -> None:
    for axis in range(3):
        x, y, z, line = R[3 * axis], R[3 * axis + 1], R[3 * axis + 2], turned[axis]
        for i in range(line.size):
            line[i] = x * rays[0, i] + y * rays[1, i] + z


@compiled
def _place_corners(
    above: Reals, below: Reals, rays: Reals, view: Viewpoint, corners: Reals
) -> None:
    """One row of corners (u, v, inverse depth), each at the depth of its nearest sample."""
    u, v, q = corners[0], corners[1], corners[2]
    for x in range(q.size):
        q[x] = max(above[x], above[x + 1], below[x], below[x + 1])
    for x in range(q.size):
        u[x], v[x] = _direction(view, rays[0, x], rays[1, x], rays[2, x], q[x])
    if view.optics.fisheye:
        for x in range(q.size):
            u[x], v[x] = project_fisheye(view.optics, u[x], v[x])
    else:
        for x in range(q.size):
            u[x], v[x] = project_pinhole(view.optics, u[x], v[x])


@compiled
def _take_corners(
    corners: Reals, around: Reals, samples: Reals, rays: Reals, view: Viewpoint, u: Reals, v: Reals
) -> None:
    """The left and right corners that a row of samples has on one row of `corners`.

    A sample that lies behind a depth edge at a corner places that corner on its own surface.
    """
    width = u.shape[1]
    behind_edge = np.zeros(-(-width // _FLAGS_A_WORD) * _FLAGS_A_WORD, np.uint8)
    words = behind_edge.view(np.uint64)
    for side in range(2):
        shared_u, shared_v, shared_q = corners[0, side:], corners[1, side:], corners[2, side:]
        for x in range(width):
            u[side, x], v[side, x] = shared_u[x], shared_v[x]
        for x in range(width):
            behind_edge[x] = (samples[x + 1] >= 0) & (shared_q[x] > _reach(view, samples[x + 1]))
        for word in range(words.size):
            if words[word] == 0:
                continue
            for x in range(word * _FLAGS_A_WORD, (word + 1) * _FLAGS_A_WORD):
                if behind_edge[x]:
                    at = x + side
                    four = around[0, at], around[0, at + 1], around[1, at], around[1, at + 1]
                    q = _nearest_on_surface(view, samples[x + 1], four)
                    ray_x, ray_y = _direction(view, rays[0, at], rays[1, at], rays[2, at], q)
                    u[side, x], v[side, x] = project_ray(view.optics, ray_x, ray_y)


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
def _reach(view: Viewpoint, q: Real) -> Real:
    """The largest inverse depth that counts as the same surface as `q`."""
    return max(q + view.one_pixel_parallax, q * SAME_SURFACE)


@compiled
def _nearest_on_surface(
    view: Viewpoint, q: Real, neighbours: tuple[Real, Real, Real, Real]
) -> Real:
    """Climbs from neighbour to neighbour, so that all samples of one surface end up alike."""
    for _ in range(3):
        for other in neighbours:
            if q < other <= _reach(view, q):
                q = other
    return q


@compiled
def _direction(view: Viewpoint, x: Real, y: Real, z: Real, q: Real) -> tuple[Real, Real]:
    """The target's ray to a point. NaN behind it, or outside its lens model's valid radius."""
    forward = z + q * view.t[2]
    x, y = (x + q * view.t[0]) / forward, (y + q * view.t[1]) / forward
    valid = (forward > 0) & (x * x + y * y <= view.optics.max_radius2)
    return (x if valid else Real(np.nan)), y
