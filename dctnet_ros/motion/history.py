"""What the last fused depth image says of each sample of the next."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.distortion import Optics, project_fisheye, project_pinhole
from dctnet_ros.camera.lens import Floats
from dctnet_ros.jit import compiled
from dctnet_ros.motion.fitting import clamp
from dctnet_ros.motion.pyramid import Image, Real

BORDER = 2
"""Unknown samples around the image, where all that lies outside it is looked up."""
_UNRELATED = Real(0.15)
"""Depths that differ by this share are not compared at all."""

EXCESS, BEND, FRAMES, _U, _V, _Z, _TAPS = range(7)
"""The rows of a recollection: the share by which each sample is farther than its history, as read
by bilinear interpolation; how much of that is the error of interpolating on a curved surface; and
how many frames its history is worth, or 0. The rest is room to work in."""
_AT, _ACROSS, _DOWN = range(3)
ROWS = _TAPS + 6

Pose: TypeAlias = tuple[tuple[Real, ...], ...]
"""3×4, from the later view to the earlier."""


class Way(NamedTuple):
    """How to find a sample's history."""

    pose: Pose
    optics: Optics
    shift_px: tuple[Real, ...]
    """Right and down, at infinity and then for each unit of inverse depth."""
    kink: Real
    """A change of slope that exceeds this share of depth is an edge."""


def as_pose(matrix: Floats) -> Pose:
    return tuple(map(tuple, matrix[:3].astype(Real)))


def single_precision(optics: Optics) -> Optics:
    with np.errstate(over="ignore"):
        groups = [tuple(np.array(group, Real)) for group in optics[:4]]
    return Optics._make([*groups, Real(optics.max_radius2), optics.fisheye])


@compiled
def recall(
    depths_m: Image,
    ray_x: Image,
    ray_y: Image,
    way: Way,
    history: Image,
    found: Image,
    places: NDArray[np.int32],
) -> None:
    """`history` is inverse depth, or 0, and its weight in frames: two images with a `BORDER`.

    Each pass runs along all the samples, so that the compiler vectorises all but the look-ups.
    """
    _, height, line = history.shape
    inverse, weights, count = history[0].reshape(-1), history[1].reshape(-1), depths_m.size
    project(depths_m, ray_x, ray_y, way.pose, way.optics, found[_U], found[_V], found[_Z])
    right, down, right_m, down_m = way.shift_px
    for i in range(count):
        near = Real(1) / found[_Z, i]
        x = clamp(found[_U, i] + (right + right_m * near + Real(BORDER)), Real(1), Real(line - 2))
        y = clamp(found[_V, i] + (down + down_m * near + Real(BORDER)), Real(1), Real(height - 2))
        column, row = np.rint(x), np.rint(y)
        places[_AT, i] = np.int32(row) * np.int32(line) + np.int32(column)
        places[_ACROSS, i], places[_DOWN, i] = 1 if x > column else -1, line if y > row else -line
        found[_U, i], found[_V, i] = abs(x - column), abs(y - row)
    for i in range(count):
        at, beside, below = places[_AT, i], places[_ACROSS, i], places[_DOWN, i]
        found[FRAMES, i], found[_TAPS, i] = weights[np.uint64(at)], inverse[np.uint64(at)]
        found[_TAPS + 1, i] = inverse[np.uint64(at + beside)]
        found[_TAPS + 2, i] = inverse[np.uint64(at - beside)]
        found[_TAPS + 3, i] = inverse[np.uint64(at + below)]
        found[_TAPS + 4, i] = inverse[np.uint64(at - below)]
        found[_TAPS + 5, i] = inverse[np.uint64(at + beside + below)]
    kink = way.kink
    for i in range(count):
        u, v, z, frames = found[_U, i], found[_V, i], found[_Z, i], found[FRAMES, i]
        own = found[_TAPS, i] * z
        ahead, behind = found[_TAPS + 1, i] * z - own, own - found[_TAPS + 2, i] * z
        across, across_bend = _slope(ahead, behind, kink)
        ahead, behind = found[_TAPS + 3, i] * z - own, own - found[_TAPS + 4, i] * z
        down, down_bend = _slope(ahead, behind, kink)
        twist = found[_TAPS + 5, i] * z - own - across - down
        twist = twist if abs(twist) < kink else Real(0)
        excess = own - Real(1) + u * across + v * down + u * v * twist
        bend = u * (Real(1) - u) * across_bend + v * (Real(1) - v) * down_bend
        found[EXCESS, i], found[BEND, i] = excess, Real(0.5) * bend
        found[FRAMES, i] = frames if abs(excess) < _UNRELATED else Real(0)


@compiled
def project(
    depths_m: Image,
    ray_x: Image,
    ray_y: Image,
    pose: Pose,
    optics: Optics,
    u: Image,
    v: Image,
    z: Image,
) -> None:
    """Where some samples were in an earlier view, and how far away."""
    (r00, r01, r02, t0), (r10, r11, r12, t1), (r20, r21, r22, t2) = pose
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
def _slope(ahead: Real, behind: Real, kink: Real) -> tuple[Real, Real]:
    """The slope to follow, and the bend. Beside an edge or a hole, the gentler side tells."""
    is_smooth = abs(ahead - behind) < kink
    gentler = ahead if abs(ahead) < abs(behind) else behind
    # Steep on both sides, it is a slanted surface only if both go the same way.
    is_slope = (abs(gentler) < kink) | ((ahead * behind > 0) & (abs(gentler) < _UNRELATED))
    gentler = gentler if is_slope else Real(0)
    return ahead if is_smooth else gentler, ahead - behind if is_smooth else Real(0)
