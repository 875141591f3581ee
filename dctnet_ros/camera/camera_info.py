"""Between `sensor_msgs/CameraInfo` and `Camera`."""

from functools import lru_cache
from typing import Any

import numpy as np

from dctnet_ros.camera.lens import Camera, numbers
from dctnet_ros.errors import InputError

_camera = lru_cache(maxsize=8)(Camera)  # A driver sends the same one with every image.


def camera_from_info(info: Any, width: int, height: int, rectified: bool = False) -> Camera:
    """The camera that is true for a `width`×`height` image that came with `info`.

    A `rectified` image is described by P alone, though its info still holds the distortion.
    """
    try:
        camera = _calibrated_camera(info, width, height, rectified)
        if (camera.width, camera.height) == (width, height):
            return camera  # Whatever binning or ROI it names is already in K.
        return _binned(_cropped(camera, info.roi), info, width, height).fitted(width, height)
    except InputError as error:
        raise InputError(f"camera_info: {error}") from None


def info_fields(camera: Camera) -> dict[str, Any]:
    """The fields of a ROS 2 CameraInfo that describes `camera`."""
    return {
        "width": camera.width,
        "height": camera.height,
        "distortion_model": camera.model,
        "d": camera.D.tolist(),
        "k": camera.K.ravel().tolist(),
        "r": np.eye(3).ravel().tolist(),
        "p": np.pad(camera.K, ((0, 0), (0, 1))).ravel().tolist(),
    }


def _calibrated_camera(info: Any, width: int, height: int, rectified: bool) -> Camera:
    is_ros1 = hasattr(info, "K")
    K, D, P = (info.K, info.D, info.P) if is_ros1 else (info.k, info.d, info.p)
    if info.width or info.height:
        width, height = info.width, info.height
    if not rectified:
        return _camera(width, height, tuple(K), tuple(D), info.distortion_model)
    projection = numbers(P, "P").reshape(3, 4)[:, :3]
    return _camera(width, height, tuple(projection.flat if projection[0, 0] else K))


def _cropped(camera: Camera, roi: Any) -> Camera:
    if not (roi.width and roi.height):
        return camera
    moved = camera.shifted(-float(roi.x_offset), -float(roi.y_offset))
    return Camera(roi.width, roi.height, moved.K, camera.D, camera.model)


def _binned(camera: Camera, info: Any, width: int, height: int) -> Camera:
    """`camera` after binning, where that explains the image's size. Leftover pixels are cut."""
    across, down = max(1, info.binning_x), max(1, info.binning_y)
    if (camera.width // across, camera.height // down) != (width, height):
        return camera
    whole_bins = Camera(width * across, height * down, camera.K, camera.D, camera.model)
    return whole_bins.scaled(width, height)
