"""Puts depth on the colour image's grid."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import MAX_SIDE, check_size, checked_rgb, resized, to_metres
from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.lens import Camera, numbers
from dctnet_ros.camera.noise import Noise, estimate_noise
from dctnet_ros.errors import InputError
from dctnet_ros.registration.reprojection import Reprojection
from dctnet_ros.registration.resampling import Resampling

Size = tuple[int, int]  # Width, height.

_ASPECT_TOLERANCE = 0.1
_ASPECT_SLACK_PX = 2


@dataclass(frozen=True)
class RegisteredPair:
    """Colour and depth on one H×W grid."""

    rgb: NDArray[np.uint8]
    """H×W×3, contiguous. It may be the caller's own array."""
    depth_m: NDArray[np.float32]
    """Z in the colour frame of the nearest sample over each pixel. NaN if none; ±Inf as sent."""
    magnification: float
    """Output pixels across one sensor pixel: below 1 when depth is finer than the output."""
    in_view: NDArray[np.bool_] | None
    """Where the depth camera is known to look, or None for everywhere. Don't write to it."""
    camera: Camera | None
    """True for this grid, or None without a calibration."""
    noise: Noise
    """Of one frame of the sensor."""
    noise_left: float = 1.0
    """The share of that noise which fusion over time has left in `depth_m`."""


class _Plan(NamedTuple):
    """What depends on sizes and calibration alone."""

    size: Size
    place_depth: Resampling | Reprojection
    camera: Camera | None
    rectify: Callable[[NDArray[np.uint8]], NDArray[Any]] | None


class Registrar:
    """Registers pairs, and follows changes of size and calibration from one call to the next.

    `depth_offset_px` moves depth right and down, in pixels of the colour image as it comes in.
    """

    def __init__(
        self,
        output_scale: float = 1.0,
        rectify_output: bool = False,
        depth_offset_px: tuple[float, float] = (0.0, 0.0),
    ) -> None:
        if not 0 < output_scale <= MAX_SIDE:
            raise InputError(f"output_scale must be a positive number, not {output_scale}")
        self._offset_px = numbers(depth_offset_px, "depth_offset_px")
        if self._offset_px.size != 2:
            raise InputError(f"depth_offset_px is [right, down], not {depth_offset_px}")
        self._output_scale = output_scale
        self._rectify_output = rectify_output
        self._plan = lru_cache(maxsize=1)(self._make_plan)

    def __call__(
        self, rgb: NDArray[np.uint8], depth: NDArray[Any], calibration: Calibration | None = None
    ) -> RegisteredPair:
        """`depth` is uint16 millimetres or float metres. No calibration means the same view."""
        if not isinstance(calibration, Calibration | None):
            raise InputError(f"expected Calibration.load(path), not {type(calibration).__name__}")
        rgb, depth_m = checked_rgb(rgb), to_metres(depth)
        plan = self._plan(_size_of(rgb), _size_of(depth_m), calibration)
        rgb = resized(rgb, plan.size)
        if plan.rectify:
            rgb = plan.rectify(rgb)
        placed_m, in_view = plan.place_depth(depth_m)
        return RegisteredPair(
            rgb,
            placed_m,
            plan.place_depth.magnification,
            in_view,
            plan.camera,
            estimate_noise(depth_m),
        )

    def _make_plan(
        self, color_size: Size, depth_size: Size, calibration: Calibration | None
    ) -> _Plan:
        width, height = size = (
            max(1, round(color_size[0] * self._output_scale)),
            max(1, round(color_size[1] * self._output_scale)),
        )
        check_size(width, height, "the output")
        right_px, down_px = offset_px = self._offset_px * size / color_size
        if calibration is None:
            if self._rectify_output:
                raise InputError("rectify_output needs a calibration, to know the colour lens")
            _check_same_view(color_size, depth_size)
            return _Plan(size, Resampling(depth_size, size, offset_px), None, None)

        depth_camera = _fitted(calibration.depth, depth_size, "depth")
        lens = _fitted(calibration.color, color_size, "colour").scaled(width, height)
        camera = lens.pinhole() if self._rectify_output else lens
        if camera == lens and _shows_same_view(calibration):
            return _Plan(size, Resampling(depth_size, size, offset_px), camera, None)
        target = camera.shifted(right_px, down_px)
        reprojection = Reprojection(depth_camera, target, calibration.R, calibration.t)
        return _Plan(size, reprojection, camera, None if camera == lens else _rectifier(lens))


def _size_of(image: NDArray[Any]) -> Size:
    return image.shape[1], image.shape[0]


def _fitted(camera: Camera, size: Size, name: str) -> Camera:
    try:
        return camera.fitted(*size)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _check_same_view(color_size: Size, depth_size: Size) -> None:
    """Refuse shapes that can't be one view. The slack lets tiny and padded images through."""
    across, down = np.divide(depth_size, color_size)
    mismatch = 1 - min(across, down) / max(across, down)
    if mismatch > _ASPECT_TOLERANCE + _ASPECT_SLACK_PX / min(*depth_size, *color_size):
        raise InputError(
            "colour is {}x{} and depth is {}x{}, so they can't show the same view:"
            " give a calibration".format(*color_size, *depth_size)
        )


def _shows_same_view(calibration: Calibration) -> bool:
    color = calibration.color
    depth = calibration.depth.scaled(color.width, color.height)
    return (
        depth.model == color.model
        and np.array_equal(depth.D, color.D)
        and np.allclose(depth.K, color.K, rtol=0, atol=1e-3)
        and np.allclose(calibration.R, np.eye(3), rtol=0, atol=1e-7)
        and not calibration.t.any()
    )


def _rectifier(lens: Camera) -> Callable[[NDArray[np.uint8]], NDArray[Any]]:
    rays = lens.pinhole().rays()
    sources = lens.project(np.dstack([rays, np.ones(rays.shape[:2])]))
    sources = np.nan_to_num(sources, nan=-2).clip(-2, MAX_SIDE + 1).astype(np.float32)
    whole, fraction = cv2.convertMaps(sources[..., 0], sources[..., 1], cv2.CV_16SC2)
    return lambda rgb: cv2.remap(rgb, whole, fraction, cv2.INTER_LINEAR)
