"""Turns a pair of image messages into arrays and the calibration that goes with them."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import check_size
from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.camera_info import camera_from_info
from dctnet_ros.camera.cloud import range_to_z
from dctnet_ros.camera.cloud_input import Cloud, CloudLens
from dctnet_ros.camera.codecs import decode_color, decode_depth
from dctnet_ros.camera.lens import Camera
from dctnet_ros.camera.pairing import stamp_ns
from dctnet_ros.camera.transforms import Rigid, StaticTransforms, frame_name, from_pose
from dctnet_ros.errors import InputError
from dctnet_ros.settings import Settings
from dctnet_ros.stream.plausibility import check_axes, check_lens, check_units

NO_MOTION: Rigid = (np.eye(3), np.zeros(3))
_GREY = 128


class MissingCalibration(InputError):
    """camera_info or TF is absent, or can't describe these images."""


class Inputs(NamedTuple):
    """The Upsampler's first three arguments."""

    rgb: NDArray[np.uint8]
    depth_m: NDArray[np.float32]
    calibration: Calibration | None


def checked_inputs(
    rgb: NDArray[np.uint8],
    depth_m: NDArray[np.float32],
    calibration: Calibration | None,
    depth_is_range: bool = False,
) -> Inputs:
    """With depth as Z. Raises InputError for a frame that can only give wrong depth."""
    check_units(depth_m)
    if calibration:
        check_lens(calibration.color)
        check_lens(calibration.depth)
        check_axes(calibration.R)
    if depth_is_range:
        if not calibration:
            raise MissingCalibration("depth_is_range needs a calibration, to know each pixel's ray")
        depth_m = range_to_z(depth_m, calibration.depth)
    return Inputs(rgb, depth_m, calibration)


@dataclass(frozen=True)
class MessagePair:
    """Two images with what was known of their cameras when they paired. Any thread may decode."""

    settings: Settings
    images: dict[str, Any]
    infos: dict[str, Any]
    registered: bool
    pose: Rigid | str
    """The depth frame in the colour frame, or why that is unknown."""
    has_color: bool = True
    """If not, `images["rgb"]` is an older image or a camera_info, and gives only the view."""
    cloud_lenses: list[CloudLens] = field(default_factory=list)
    """The one that the rig's last point cloud had, so that it is not fitted afresh."""

    @cached_property
    def header(self) -> Any:
        """The output's stamp and frame."""
        color, depth = self.images["rgb"].header, self.images["depth"].header
        return color if self.has_color else type(color)(stamp=depth.stamp, frame_id=color.frame_id)

    @property
    def stamps_s(self) -> tuple[float, float]:
        return stamp_ns(self) / 1e9, stamp_ns(self.images["depth"]) / 1e9

    @property
    def is_cropped(self) -> bool:
        return any(info.roi.x_offset or info.roi.y_offset for info in self.infos.values())

    @property
    def settled(self) -> bool:
        """False while a camera_info or a transform that this pair needs may be on its way."""
        sizes = {role: _declared_size(image) for role, image in self.images.items()}
        aligned = self.registered and sizes["rgb"] is not None and sizes["rgb"] == sizes["depth"]
        needs_depth_info = not self.is_cloud and (not aligned or self.settings.extrinsics)
        return not isinstance(self.pose, str) and all(
            role in self.infos and sizes[role] in (None, _declared_size(self.infos[role]))
            for role in (("rgb", "depth") if needs_depth_info else ("rgb",))
        )

    def decode(self) -> Inputs:
        rgb, (depth_m, cloud_lens) = self.color(), self.depth()
        check_units(depth_m)  # Before any fault of the calibration can hide it.
        calibration = self.calibration(rgb.shape[:2], depth_m.shape, cloud_lens)
        is_range = self.settings.depth_is_range and not cloud_lens
        return checked_inputs(rgb, depth_m, calibration, is_range)

    def color(self) -> NDArray[np.uint8]:
        image = self.images["rgb"]
        if self.has_color:
            return decode_color(image)
        width, height = _declared_size(image) or decode_color(image).shape[1::-1]
        check_size(width, height, "the colour image")
        return np.full((height, width, 3), _GREY, np.uint8)

    def depth(self) -> tuple[NDArray[np.float32], CloudLens | None]:
        """In metres, with the lens that a point cloud implies."""
        message = self.images["depth"]
        if not self.is_cloud:
            return decode_depth(message, self.settings.depth_unit_m), None
        cloud, known = Cloud(message), self.cloud_lenses[:]
        with suppress(MissingCalibration):
            shape = (message.height, message.width)
            camera = self._camera("depth", shape, self.settings.depth_rectified)
            known.append(CloudLens(camera, np.eye(3)))
        self.cloud_lenses[:] = [lens := cloud.lens(known)]
        return cloud.depth_m(lens), lens

    def calibration(
        self,
        rgb_shape: tuple[int, ...],
        depth_shape: tuple[int, ...],
        cloud_lens: CloudLens | None = None,
    ) -> Calibration | None:
        settings = self.settings
        needs_lens = settings.rectify_output or settings.depth_is_range or cloud_lens
        if self.registered and "rgb" not in self.infos and not needs_lens:
            return None
        color = self._camera("rgb", rgb_shape, settings.rgb_rectified)
        # Drivers that align depth to colour often leave the depth sensor's camera_info as it was.
        aligned = self.registered and (depth_shape == rgb_shape or "depth" not in self.infos)
        rectified = settings.depth_rectified or (aligned and settings.rgb_rectified)
        depth, axes = cloud_lens or (
            self._camera("rgb" if aligned else "depth", depth_shape, rectified),
            np.eye(3),
        )
        if isinstance(self.pose, str):
            raise MissingCalibration(self.pose)
        try:
            calibration = Calibration(depth, color, self.pose[0] @ axes, self.pose[1])
            check_axes(calibration.R)
        except InputError as error:
            raise MissingCalibration(f"TF or extrinsics: {error}") from error
        return calibration

    @property
    def is_cloud(self) -> bool:
        return hasattr(self.images["depth"], "point_step")

    def _camera(self, role: str, shape: tuple[int, ...], rectified: bool) -> Camera:
        topic = self.settings.topics()[f"{role}_info"]
        if role not in self.infos:
            raise MissingCalibration(
                f"no camera_info on {topic}. Make the driver publish it, or set {role}_info_topic"
            )
        try:
            camera = camera_from_info(self.infos[role], shape[1], shape[0], rectified)
            check_lens(camera)
        except InputError as error:
            raise MissingCalibration(f"{topic}: {error}") from error
        return camera


class Rig:
    """The latest camera_info of both cameras, and the transforms between them."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.needs_tf = not settings.extrinsics
        """Whether the latest pair's pose was neither given, nor needless, nor static."""
        self._static, self._latest = StaticTransforms(), StaticTransforms()
        self._infos: dict[str, Any] = {}
        self._cloud_lenses: list[CloudLens] = []

    def add_info(self, role: str, camera_info: Any) -> None:
        """`role` is `rgb` or `depth`."""
        self._infos[role] = camera_info

    def add_transforms(self, tf_message: Any, is_static: bool = True) -> None:
        for transform in tf_message.transforms:
            self._latest.add(transform)
            if is_static:
                self._static.add(transform)

    def pair(self, rgb: Any, depth: Any) -> MessagePair:
        rgb_frame, depth_frame = (frame_name(image.header.frame_id) for image in (rgb, depth))
        registered = rgb_frame == depth_frame and not (
            self.settings.extrinsics and (not rgb_frame or self._has_own_lens(depth))
        )
        self.needs_tf = False
        pose = NO_MOTION if registered else self._pose(rgb_frame, depth_frame)
        images, infos = {"rgb": rgb, "depth": depth}, dict(self._infos)
        return MessagePair(self.settings, images, infos, registered, pose, True, self._cloud_lenses)

    def alone(self, depth: Any, last_rgb: Any | None) -> MessagePair | None:
        """Depth with no colour of its instant. None while nothing has told of colour's view."""
        view = last_rgb or self._infos.get("rgb")
        return replace(self.pair(view, depth), has_color=False) if view else None

    def _has_own_lens(self, depth_image: Any) -> bool:
        """Depth that its driver has aligned has the colour's lens, or a lens of another size."""
        with suppress(KeyError, InputError):
            color, depth = (
                camera_from_info(info, info.width, info.height)
                for info in (self._infos["rgb"], self._infos["depth"])
            )
            is_resized = (
                (depth.width, depth.height)
                != _declared_size(depth_image)
                == (color.width, color.height)
            )
            return not (is_resized or color.is_same_lens(depth))
        return False

    def _pose(self, rgb_frame: str, depth_frame: str) -> Rigid | str:
        if self.settings.extrinsics:
            return from_pose(self.settings.extrinsics)
        with suppress(InputError):
            return self._static.lookup(rgb_frame, depth_frame)
        self.needs_tf = True
        try:
            return self._latest.lookup(rgb_frame, depth_frame)
        except InputError as error:
            return f"{error}. Publish it on /tf_static or /tf, or set extrinsics"


def _declared_size(message: Any) -> tuple[int, int] | None:
    """None for a compressed image."""
    return (message.width, message.height) if hasattr(message, "width") else None
