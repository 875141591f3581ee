"""From depth along each pixel's ray to Z, and to organised XYZRGB point clouds."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.lens import Camera
from dctnet_ros.errors import InputError
from dctnet_ros.jit import compiled

POINT = np.dtype([("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("rgb", "<f4")])
"""As PCL and RViz read it: `rgb` is declared a float, and its bits are 0x00RRGGBB."""


def organised_cloud(
    depth_m: NDArray[np.float32], rgb: NDArray[np.uint8], camera: Camera, stride: int = 1
) -> NDArray[np.void]:
    """H×W `POINT`s in the camera's frame, on undistorted rays. NaN where depth isn't finite.

    A `stride` keeps the first of that many rows and columns.
    """
    shape = (camera.height, camera.width)
    if depth_m.shape != shape or rgb.shape != (*shape, 3):
        raise InputError(
            f"a {camera.width}x{camera.height} camera can't describe depth of shape"
            f" {depth_m.shape} and colour of shape {rgb.shape}"
        )
    depth_m, rgb = depth_m[::stride, ::stride], rgb[::stride, ::stride]
    fields = np.empty(4 * depth_m.size, np.float32)
    _fill(np.ravel(depth_m), np.ravel(rgb), _rays(camera, stride), fields)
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
    fields: NDArray[np.float32],
) -> None:
    for i in range(depth_m.size):
        x, y = rays[2 * i], rays[2 * i + 1]
        z = depth_m[i] if 0 < depth_m[i] < np.inf and x == x else np.float32(np.nan)
        fields[4 * i], fields[4 * i + 1], fields[4 * i + 2] = x * z, y * z, z
        packed = np.uint32(rgb[3 * i] << 16 | rgb[3 * i + 1] << 8 | rgb[3 * i + 2])
        fields[4 * i + 3] = np.uint32(packed).view(np.float32)
