"""The last fused depth image, and what it says of each sample of the next."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.distortion import Optics, project_fisheye, project_pinhole
from dctnet_ros.camera.lens import Camera, Floats
from dctnet_ros.jit import compiled
from dctnet_ros.motion.pyramid import Image
from dctnet_ros.motion.trajectory import rotation_matrix

Real = np.float32

_UNRELATED = Real(0.15)
"""Depths that differ by this share are not compared at all."""
_KINK_DEVIATIONS, _LEAST_KINK = 4.0, 0.01
"""A change of slope is an edge if it exceeds that much noise, and this share of depth."""
_BORDER = 2
"""Unknown samples around the image, where all that lies outside it is looked up."""


class Recollection(NamedTuple):
    """For each sample of the new image."""

    excess: Image
    """The share by which it is farther than its history, as read by bilinear interpolation."""
    bends: Image
    """How much of that is the error of interpolating on a curved surface."""
    weights: Image
    """How many frames its history is worth: 0 if it has none."""


class History:
    def __init__(self, camera: Camera) -> None:
        self._rays = np.ascontiguousarray(np.moveaxis(camera.rays(), 2, 0), Real)
        self._optics = single_precision(camera.optics)
        shape = 2, camera.height + 2 * _BORDER, camera.width + 2 * _BORDER
        self._inverse, self._weights = np.zeros(shape, Real)

    def recall(self, depth_m: Image, step: Floats, noise: float) -> Recollection:
        """`step` is the camera's motion since the kept image. `noise` is a share of depth."""
        pose = np.column_stack([rotation_matrix(step[:3]), step[3:]]).astype(Real)
        kink = Real(max(_KINK_DEVIATIONS * noise, _LEAST_KINK))
        past = self._inverse.reshape(-1), self._weights.reshape(-1)
        return Recollection(*_recall(depth_m, self._rays, pose, self._optics, *past, kink))

    def keep(self, depth_m: Image, weights: Image | Real) -> None:
        _invert(depth_m, self._inverse)
        self._weights[_BORDER:-_BORDER, _BORDER:-_BORDER] = weights


def single_precision(optics: Optics) -> Optics:
    with np.errstate(over="ignore"):
        groups = [tuple(np.array(group, Real)) for group in optics[:4]]
    return Optics._make([*groups, Real(optics.max_radius2), optics.fisheye])


@compiled
def _invert(depth_m: Image, bordered: Image) -> None:
    """What is unknown becomes 0."""
    for y in range(len(depth_m)):
        depths, line = depth_m[y], bordered[y + _BORDER, _BORDER:]
        for x in range(depths.size):
            line[x] = Real(1) / depths[x] if depths[x] > 0 else Real(0)


@compiled
def _recall(
    depth_m: Image,
    rays: Image,
    pose: Image,
    optics: Optics,
    inverse: Image,
    weights: Image,
    kink: Real,
) -> Image:
    """Each pass runs along a whole row, so that the compiler vectorises all but the look-ups."""
    height, width = depth_m.shape
    found = np.empty((3, height, width), Real)
    u, v, z = np.empty(width, Real), np.empty(width, Real), np.empty(width, Real)
    places, taps = np.empty((3, width), np.int32), np.empty((6, width), Real)
    for y in range(height):
        _project(depth_m[y], rays[0, y], rays[1, y], pose, optics, u, v, z)
        _find_nearest(u, v, width, height, places)
        frames = found[2, y]
        for x in range(width):
            at, across, down = places[0, x], places[1, x], places[2, x]
            taps[0, x] = inverse[np.uint32(at)]
            taps[1, x], taps[2, x] = inverse[np.uint32(at + across)], inverse[np.uint32(at + down)]
            taps[3, x] = inverse[np.uint32(at + across + down)]
            taps[4, x], taps[5, x] = inverse[np.uint32(at - across)], inverse[np.uint32(at - down)]
            frames[x] = weights[np.uint32(at)]
        excess = found[0, y]
        _interpolate(taps, u, v, z, kink, excess, found[1, y])
        for x in range(width):
            frames[x] = frames[x] if abs(excess[x]) < _UNRELATED else Real(0)
    return found


@compiled
def _project(
    depths_m: Image,
    ray_x: Image,
    ray_y: Image,
    pose: Image,
    optics: Optics,
    u: Image,
    v: Image,
    z: Image,
) -> None:
    """Where a row's samples were in the kept image, and how far away."""
    (r00, r01, r02, t0), (r10, r11, r12, t1), (r20, r21, r22, t2) = pose[0], pose[1], pose[2]
    for i in range(z.size):
        z[i] = depths_m[i] * (r20 * ray_x[i] + r21 * ray_y[i] + r22) + t2
    for i in range(z.size):
        u[i] = (depths_m[i] * (r00 * ray_x[i] + r01 * ray_y[i] + r02) + t0) / z[i]
    for i in range(z.size):
        v[i] = (depths_m[i] * (r10 * ray_x[i] + r11 * ray_y[i] + r12) + t1) / z[i]
    if optics.fisheye:
        for i in range(z.size):
            u[i], v[i] = project_fisheye(optics, u[i], v[i])
    else:
        for i in range(z.size):
            u[i], v[i] = project_pinhole(optics, u[i], v[i])


@compiled
def _find_nearest(u: Image, v: Image, width: int, height: int, places: NDArray[np.int32]) -> None:
    """The nearest kept sample's index, and the steps from it to the next nearest column and row.

    `u` and `v` become the distances from that sample.
    """
    at, across, down = places[0], places[1], places[2]
    line = np.int32(width + 2 * _BORDER)
    for i in range(u.size):
        x, y = clamp(u[i], Real(-1), Real(width)), clamp(v[i], Real(-1), Real(height))
        column, row = np.rint(x), np.rint(y)
        at[i] = np.int32(row + Real(_BORDER)) * line + np.int32(column + Real(_BORDER))
        across[i], down[i] = 1 if x > column else -1, line if y > row else -line
        u[i], v[i] = abs(x - column), abs(y - row)


@compiled
def _interpolate(
    taps: Image, u: Image, v: Image, z: Image, kink: Real, excess: Image, bends: Image
) -> None:
    """`taps`: the nearest sample; those beside, below and diagonal; those on its other sides."""
    for i in range(z.size):
        own = taps[0, i] * z[i]
        across, across_bend = _slope(taps[1, i] * z[i] - own, own - taps[4, i] * z[i], kink)
        down, down_bend = _slope(taps[2, i] * z[i] - own, own - taps[5, i] * z[i], kink)
        twist = taps[3, i] * z[i] - own - across - down
        twist = twist if abs(twist) < kink else Real(0)
        excess[i] = own - Real(1) + u[i] * across + v[i] * down + u[i] * v[i] * twist
        bend = u[i] * (Real(1) - u[i]) * across_bend + v[i] * (Real(1) - v[i]) * down_bend
        bends[i] = Real(0.5) * bend


@compiled
def _slope(ahead: Real, behind: Real, kink: Real) -> tuple[Real, Real]:
    """The slope to follow, and the bend. Beside an edge or a hole, the gentler side tells."""
    is_smooth = abs(ahead - behind) < kink
    gentler = ahead if abs(ahead) < abs(behind) else behind
    # Steep on both sides, it is a slanted surface only if both go the same way.
    is_slope = (abs(gentler) < kink) | ((ahead * behind > 0) & (abs(gentler) < _UNRELATED))
    gentler = gentler if is_slope else Real(0)
    return ahead if is_smooth else gentler, ahead - behind if is_smooth else Real(0)


@compiled
def clamp(value: Real, low: Real, high: Real) -> Real:
    """NaN gives `low`."""
    value = value if value > low else low
    return value if value < high else high
