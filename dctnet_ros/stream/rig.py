"""Turns a pair of image messages into arrays and the calibration that goes with them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.camera_info import camera_from_info
from dctnet_ros.camera.codecs import decode_color, decode_depth
from dctnet_ros.camera.lens import Camera
from dctnet_ros.camera.transforms import Rigid, StaticTransforms, frame_name, from_pose
from dctnet_ros.errors import InputError
from dctnet_ros.settings import Settings
from dctnet_ros.stream.health import check_units

_NO_MOTION: Rigid = (np.eye(3), np.zeros(3))


class MissingCalibration(InputError):
    """camera_info or TF is absent, or can't describe these images."""


class Frame(NamedTuple):
    """The Upsampler's first three arguments."""

    rgb: NDArray[np.uint8]
    depth_m: NDArray[np.float32]
    calibration: Calibration | None


@dataclass(frozen=True)
class MessagePair:
    """Two images with what was known of their cameras when they paired. Any thread may decode."""

    settings: Settings
    images: dict[str, Any]
    infos: dict[str, Any]
    registered: bool
    pose: Rigid | str
    """The depth frame in the colour frame, or why that is unknown."""

    @property
    def header(self) -> Any:
        """The output's stamp and frame."""
        return self.images["rgb"].header

    @property
    def settled(self) -> bool:
        """False while a camera_info or a transform that this pair needs may be on its way."""
        sizes = {role: _declared_size(image) for role, image in self.images.items()}
        aligned = self.registered and sizes["rgb"] is not None and sizes["rgb"] == sizes["depth"]
        return not isinstance(self.pose, str) and all(
            role in self.infos and sizes[role] in (None, _declared_size(self.infos[role]))
            for role in (("rgb",) if aligned else ("rgb", "depth"))
        )

    def decode(self) -> Frame:
        rgb = decode_color(self.images["rgb"])
        depth_m = decode_depth(self.images["depth"], self.settings.depth_unit_m)
        check_units(depth_m)
        return Frame(rgb, depth_m, self.calibration(rgb.shape[:2], depth_m.shape))

    def calibration(
        self, rgb_shape: tuple[int, ...], depth_shape: tuple[int, ...]
    ) -> Calibration | None:
        if self.registered and "rgb" not in self.infos and not self.settings.rectify_output:
            return None
        color = self._camera("rgb", rgb_shape, self.settings.rgb_rectified)
        # Drivers that align depth to colour often leave the depth sensor's camera_info as it was.
        aligned = self.registered and (depth_shape == rgb_shape or "depth" not in self.infos)
        rectified = self.settings.depth_rectified or (aligned and self.settings.rgb_rectified)
        depth = self._camera("rgb" if aligned else "depth", depth_shape, rectified)
        if isinstance(self.pose, str):
            raise MissingCalibration(self.pose)
        try:
            return Calibration(depth, color, *self.pose)
        except InputError as error:
            raise MissingCalibration(f"TF or extrinsics: {error}") from error

    def _camera(self, role: str, shape: tuple[int, ...], rectified: bool) -> Camera:
        topic = self.settings.topics()[f"{role}_info"]
        if role not in self.infos:
            raise MissingCalibration(
                f"no camera_info on {topic}. Make the driver publish it, or set {role}_info_topic"
            )
        try:
            return camera_from_info(self.infos[role], shape[1], shape[0], rectified)
        except InputError as error:
            raise MissingCalibration(f"{topic}: {error}") from error


class Rig:
    """The latest camera_info of both cameras, and the static transforms between them."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.transforms = StaticTransforms()
        self._infos: dict[str, Any] = {}

    def add_info(self, role: str, camera_info: Any) -> None:
        """`role` is `rgb` or `depth`."""
        self._infos[role] = camera_info

    def add_transforms(self, tf_message: Any) -> None:
        for transform in tf_message.transforms:
            self.transforms.add(transform)

    def pair(self, rgb: Any, depth: Any) -> MessagePair:
        rgb_frame, depth_frame = (frame_name(image.header.frame_id) for image in (rgb, depth))
        unnamed_but_posed = not rgb_frame and bool(self.settings.extrinsics)
        registered = rgb_frame == depth_frame and not unnamed_but_posed
        pose = _NO_MOTION if registered else self._pose(rgb_frame, depth_frame)
        images = {"rgb": rgb, "depth": depth}
        return MessagePair(self.settings, images, dict(self._infos), registered, pose)

    def _pose(self, rgb_frame: str, depth_frame: str) -> Rigid | str:
        if self.settings.extrinsics:
            return from_pose(self.settings.extrinsics)
        try:
            return self.transforms.lookup(rgb_frame, depth_frame)
        except InputError as error:
            return f"{error}. Publish it on /tf_static, or set extrinsics"


def _declared_size(message: Any) -> tuple[int, int] | None:
    """None for a compressed image."""
    return (message.width, message.height) if hasattr(message, "width") else None
