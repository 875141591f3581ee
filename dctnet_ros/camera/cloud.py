"""From depth along each pixel's ray to Z, and to organised XYZRGB point clouds."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.lens import Camera, Floats
from dctnet_ros.errors import InputError
from dctnet_ros.jit import compiled

POINT = np.dtype([("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("rgb", "<f4")])
"""As PCL and RViz read it: `rgb` is declared a float, and its bits are 0x00RRGGBB."""


def organised_cloud(
    depth_m: NDArray[np.float32],
    rgb: NDArray[np.uint8],
    camera: Camera,
    stride: int = 1,
    sweep: Floats | None = None,
) -> NDArray[np.void]:
    """H×W `POINT`s in the camera's frame, on undistorted rays. NaN where depth isn't finite.

    A `stride` keeps the first of that many rows and columns. `sweep` is how the camera moved while
    a rolling shutter went from top to bottom: a small rotation vector, then a translation. Each
    point is then put where it was at the middle row's instant, which is off its pixel's ray.
    """
    shape = (camera.height, camera.width)
    if depth_m.shape != shape or rgb.shape != (*shape, 3):
        raise InputError(
            f"a {camera.width}x{camera.height} camera can't describe depth of shape"
            f" {depth_m.shape} and colour of shape {rgb.shape}"
        )
    depth_m, rgb = depth_m[::stride, ::stride], rgb[::stride, ::stride]
    fields = np.empty(4 * depth_m.size, np.float32)
    motion = np.zeros(6, np.float32) if sweep is None else np.array(sweep, np.float32).reshape(6)
    _fill(np.ravel(depth_m), np.ravel(rgb), _rays(camera, stride), motion, fields)
    return fields.view(POINT).reshape(depth_m.shape)


def range_to_z(range_m: NDArray[np.float32], camera: Camera) -> NDArray[np.float32]:
    """Z of distances from the camera's centre."""
    return range_m * _cosines(camera.fitted(*range_m.shape[::-1]))


@lru_cache(maxsize=1)
def _cosines(camera: Camera) -> NDArray[np.float32]:
    return np.asarray(1 / np.sqrt(1 + (camera.rays() ** 2).sum(axis=-1)), np.float32)


@lru_cache(maxsize=1)
def _rays(camera: Camera, stride: int) -> NDArray[np.float32]:
    return camera.rays()[::stride, ::stride].astype(np.float32).ravel()


@compiled
def _fill(
    depth_m: NDArray[np.float32],
    rgb: NDArray[np.uint8],
    rays: NDArray[np.float32],
    sweep: NDArray[np.float32],
    fields: NDArray[np.float32],
) -> None:
    tilt, pan, roll, right, down, ahead = sweep
    per_point = np.float32(1 / depth_m.size)
    for i in range(depth_m.size):
        x, y = rays[2 * i], rays[2 * i + 1]
        z = depth_m[i] if 0 < depth_m[i] < np.inf and x == x else np.float32(np.nan)
        x, y, share = x * z, y * z, np.float32(i) * per_point - np.float32(0.5)
        fields[4 * i] = x + share * (pan * z - roll * y + right)
        fields[4 * i + 1] = y + share * (roll * x - tilt * z + down)
        fields[4 * i + 2] = z + share * (tilt * y - pan * x + ahead)
        packed = np.uint32(rgb[3 * i] << 16 | rgb[3 * i + 1] << 8 | rgb[3 * i + 2])
        fields[4 * i + 3] = np.uint32(packed).view(np.float32)
