"""Puts depth on the colour image's grid."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import MAX_SIDE, check_size, checked_rgb, resized, to_metres
from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.lens import Camera, Floats, numbers
from dctnet_ros.camera.noise import Noise, estimate_noise
from dctnet_ros.errors import InputError
from dctnet_ros.motion.fusion import Fused
from dctnet_ros.registration.reprojection import Reprojection
from dctnet_ros.registration.resampling import WHOLE, Resampling, Size, Window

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
    window: Window = WHOLE
    """What the depth camera can see, the same in every frame. Depth nearer than 0.5 m, or
    moved far by the camera's motion, can still land outside it."""


class Capture(NamedTuple):
    """A checked pair of images, each still on its own grid."""

    rgb: NDArray[np.uint8]
    depth_m: NDArray[np.float32]
    noise: Noise
    plan: "Plan"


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
        self.depth_offset_px = checked_offset(depth_offset_px)
        self._plan = lru_cache(maxsize=1)(partial(Plan, output_scale, rectify_output))

    def __call__(
        self, rgb: NDArray[np.uint8], depth: NDArray[Any], calibration: Calibration | None = None
    ) -> RegisteredPair:
        """`depth` is uint16 millimetres or float metres. No calibration means the same view."""
        return register(self.capture(rgb, depth, calibration))

    def capture(
        self, rgb: NDArray[np.uint8], depth: NDArray[Any], calibration: Calibration | None
    ) -> Capture:
        if not isinstance(calibration, Calibration | None):
            raise InputError(f"expected Calibration.load(path), not {type(calibration).__name__}")
        rgb, depth_m = checked_rgb(rgb), to_metres(depth)
        plan = self._plan(self.depth_offset_px, _size_of(rgb), _size_of(depth_m), calibration)
        return Capture(rgb, depth_m, estimate_noise(depth_m), plan)


def checked_offset(depth_offset_px: tuple[float, float]) -> tuple[float, float]:
    offset_px = numbers(depth_offset_px, "depth_offset_px")
    if offset_px.size != 2:
        raise InputError(f"depth_offset_px is [right, down], not {depth_offset_px}")
    return float(offset_px[0]), float(offset_px[1])


def register(
    capture: Capture, motion: Floats | None = None, fused: Fused | None = None
) -> RegisteredPair:
    """`motion` takes the depth camera from where its calibration has it to where it was.

    `fused` gives the samples other values, but each still lands where it was measured.
    """
    plan = capture.plan
    values_m, noise_left = fused or (capture.depth_m, 1.0)
    rgb = resized(capture.rgb, plan.size)
    if plan.rectify:
        rgb = plan.rectify(rgb)
    placed_m, in_view = (
        plan.reprojection(capture.depth_m, values_m, motion)
        if motion is not None and plan.reprojection.shows(motion, capture.depth_m)
        else plan.place(capture.depth_m, values_m)
    )
    magnification, window = plan.place.magnification, plan.place.window
    noise = capture.noise, noise_left
    return RegisteredPair(rgb, placed_m, magnification, in_view, plan.camera, *noise, window)


class Plan:
    """What depends on the settings, the sizes and the calibration alone."""

    def __init__(
        self,
        output_scale: float,
        rectify_output: bool,
        offset_px: tuple[float, float],
        color_size: Size,
        depth_size: Size,
        calibration: Calibration | None,
    ) -> None:
        width, height = (max(1, round(side * output_scale)) for side in color_size)
        check_size(width, height, "the output")
        self.size = width, height
        self._offset_px = np.multiply(offset_px, self.size) / color_size
        self.camera: Camera | None = None
        self.rig: Calibration | None = None
        """The calibration of the images as they come, with the offset in it."""
        self.rectify: Callable[[NDArray[np.uint8]], NDArray[Any]] | None = None
        if calibration is None:
            if rectify_output:
                raise InputError("rectify_output needs a calibration, to know the colour lens")
            _check_same_view(color_size, depth_size)
        else:
            depth = _fitted(calibration.depth, depth_size, "depth")
            color = _fitted(calibration.color, color_size, "colour")
            self.rig = Calibration(depth, color.shifted(*offset_px), calibration.R, calibration.t)
            lens = color.scaled(width, height)
            self.camera = lens.pinhole() if rectify_output else lens
            self.rectify = None if self.camera == lens else _rectifier(lens)
        self.place: Resampling | Reprojection
        if calibration is None or (not self.rectify and _shows_same_view(calibration)):
            self.place = Resampling(depth_size, self.size, self._offset_px)
        else:
            self.place = self.reprojection

    @cached_property
    def reprojection(self) -> Reprojection:
        """A camera that moves needs this even when both images show the same view."""
        assert self.rig and self.camera
        target = self.camera.shifted(*self._offset_px)
        return Reprojection(self.rig.depth, target, self.rig.R, self.rig.t)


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
