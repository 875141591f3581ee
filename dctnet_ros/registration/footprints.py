"""Draws each sensor pixel as the quadrilateral that its four corners span in the target image.

Neighbours on one surface share their corners exactly, so a surface has no cracks. Across a depth
edge each keeps its own, so nothing is drawn in between.

The z-buffer holds keys: a float32 depth's bits as an int32, which sorts -Inf < metres < +Inf.
"""

from typing import NamedTuple

import numpy as np

from dctnet_ros.camera.distortion import Optics, project_fisheye, project_pinhole, project_ray
from dctnet_ros.jit import compiled
from dctnet_ros.registration.raster import BATCH, EMPTY, Ints, Quads, Real, Reals, fill_quads
from dctnet_ros.registration.thin import SAME_SURFACE

NOT_MEASURED = 1
"""A key's lowest bit: set for a bridged hole, which hides what is behind it but has no value."""
UNKNOWN = Real(-1)
"""The inverse depth of a hole that isn't bridged."""

_U, _V, _Q, _Z = range(4)  # Of a corner: its pixel, its inverse depth, and its turned ray's z.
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
def draw(
    start: int,
    stop: int,
    depth_m: Reals,
    inverse: Reals,
    rays: Reals,
    view: Viewpoint,
    quads: Quads,
    z_buffer: Ints,
) -> Reals:
    """Draw these rows. Returns the N×3 (u, v, z) samples whose footprints cover no pixel.

    `depth_m` is h×w, and is what is drawn. `inverse` places it: inverse depth as it was measured,
    with holes bridged and a border of UNKNOWN.
    `rays` is (h+1)×2×(w+1): the source's rays through the samples' corners.
    """
    width, (rows, columns), pixels = depth_m.shape[1], z_buffer.shape, z_buffer.reshape(-1)
    missed, count, batch = np.empty(((stop - start) * width, 3), Real), 0, min(BATCH, width)
    upper, lower = np.zeros((4, width + 1), Real), np.zeros((4, width + 1), Real)
    t_z, parallax = view.t[2], view.one_pixel_parallax
    for y in range(start - 1, stop):
        upper, lower = lower, upper
        first, end = _place_corners(inverse[y + 1], inverse[y + 2], rays[y + 1], view, lower)
        if y < start:
            continue
        depths_m, samples = depth_m[y], inverse[y + 1]
        for fresh in range(first, end - 1, batch):
            left = max(min(fresh, width - batch), 0)  # The last batch may overlap the one before.
            if _outline(left, batch, depths_m, samples, upper, lower, t_z, parallax, quads):
                for i in range(batch):
                    if quads.missed[i]:
                        _part_from_nearer(y, left + i, inverse, rays, view, quads, i)
            if fill_quads(quads, batch, view.max_footprint_px, pixels, columns, rows):
                for i in range(fresh - left, batch):
                    if quads.missed[i] and not quads.key[i] & NOT_MEASURED:
                        missed[count, 0] = (quads.u[0, i] + quads.u[3, i]) * Real(0.5)
                        missed[count, 1] = (quads.v[0, i] + quads.v[3, i]) * Real(0.5)
                        missed[count, 2] = np.int32(quads.key[i]).view(Real)
                        count += 1
    return missed[:count]


@compiled
def _place_corners(
    above: Reals, below: Reals, rays: Reals, view: Viewpoint, corners: Reals
) -> tuple[int, int]:
    """One row of corners, each at the depth of its nearest sample. Returns the range in use."""
    low, high = np.int32(above.size), np.int32(1)
    for x in range(above.size):
        is_known = max(above[x], below[x]) >= 0
        low = min(low, np.int32(x) if is_known else np.int32(above.size))
        high = max(high, np.int32(x) if is_known else np.int32(0))
    first, end = min(low, high) - 1, high + 1
    above, below, ray_x, ray_y = above[first:], below[first:], rays[0, first:], rays[1, first:]
    u, v = corners[_U, first:end], corners[_V, first:end]
    q, z = corners[_Q, first:end], corners[_Z, first:end]
    for x in range(q.size):
        q[x] = nearest = max(above[x], above[x + 1], below[x], below[x + 1])
        u[x], v[x], z[x] = _direction(view, ray_x[x], ray_y[x], nearest)
    if view.optics.fisheye:
        for x in range(q.size):
            u[x], v[x] = project_fisheye(view.optics, u[x], v[x])
    else:
        for x in range(q.size):
            u[x], v[x] = project_pinhole(view.optics, u[x], v[x])
    return int(first), int(end)


@compiled
def _outline(
    left: int,
    count: int,
    depths_m: Reals,
    inverse: Reals,
    upper: Reals,
    lower: Reals,
    t_z: Real,
    parallax: Real,
    quads: Quads,
) -> bool:
    """Gives samples the shared corners. Those behind a depth edge are `missed`; says if any are."""
    any_behind = np.int32(0)
    for i in range(count):
        x = max(left, 0) + i
        z, q = depths_m[x], inverse[x + 1]
        quads.u[0, i], quads.u[1, i] = upper[_U, x], upper[_U, x + 1]
        quads.u[2, i], quads.u[3, i] = lower[_U, x], lower[_U, x + 1]
        quads.v[0, i], quads.v[1, i] = upper[_V, x], upper[_V, x + 1]
        quads.v[2, i], quads.v[3, i] = lower[_V, x], lower[_V, x + 1]
        along = z if z == z else _HOLE_SETBACK / q
        bits = Real(along * (upper[_Z, x] + lower[_Z, x + 1]) * Real(0.5) + t_z).view(np.int32)
        key = bits & ~NOT_MEASURED if z == z else bits | NOT_MEASURED
        quads.key[i] = key if q >= 0 else EMPTY
        nearest = max(upper[_Q, x], upper[_Q, x + 1], lower[_Q, x], lower[_Q, x + 1])
        quads.missed[i] = is_behind = np.int32((q >= 0) & (nearest > _reach(parallax, q)))
        any_behind = max(any_behind, is_behind)
    return bool(any_behind)


@compiled
def _part_from_nearer(
    y: int, x: int, inverse: Reals, rays: Reals, view: Viewpoint, quads: Quads, i: int
) -> None:
    """Puts the corners at which a sample lies behind a depth edge on its own surface."""
    own = inverse[y + 1, x + 1]
    for corner in range(4):
        row, at = y + corner // 2, x + corner % 2
        four = (
            inverse[row, at],
            inverse[row, at + 1],
            inverse[row + 1, at],
            inverse[row + 1, at + 1],
        )
        if max(four) > _reach(view.one_pixel_parallax, own):
            q = _nearest_on_surface(view.one_pixel_parallax, own, four)
            ray_x, ray_y, _ = _direction(view, rays[row, 0, at], rays[row, 1, at], q)
            quads.u[corner, i], quads.v[corner, i] = project_ray(view.optics, ray_x, ray_y)


@compiled
def _reach(parallax: Real, q: Real) -> Real:
    """The largest inverse depth that counts as the same surface as `q`."""
    return max(q + parallax, q * SAME_SURFACE)


@compiled
def _nearest_on_surface(parallax: Real, q: Real, neighbours: tuple[Real, Real, Real, Real]) -> Real:
    """Climbs from neighbour to neighbour, so that all samples of one surface end up alike."""
    for _ in range(3):
        for other in neighbours:
            if q < other <= _reach(parallax, q):
                q = other
    return q


@compiled
def _direction(view: Viewpoint, x: Real, y: Real, q: Real) -> tuple[Real, Real, Real]:
    """The target's ray to a point on the source's ray (x, y), and that ray's z once turned.

    NaN behind the target, or outside its lens model's valid radius.
    """
    R, t = view.R, view.t
    z = R[6] * x + R[7] * y + R[8]
    forward = z + q * t[2]
    right = (R[0] * x + R[1] * y + R[2] + q * t[0]) / forward
    down = (R[3] * x + R[4] * y + R[5] + q * t[1]) / forward
    valid = (forward > 0) & (right * right + down * down <= view.optics.max_radius2)
    return (right if valid else Real(np.nan)), down, z
