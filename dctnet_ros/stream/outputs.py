"""The fields of each output message, but for its header, which is the colour image's."""

from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.camera_info import info_fields
from dctnet_ros.camera.cloud import POINT, organised_cloud
from dctnet_ros.camera.codecs import encode_millimetres
from dctnet_ros.camera.preview import colorize
from dctnet_ros.guard import Label
from dctnet_ros.settings import Settings
from dctnet_ros.stream.health import CAMERA_INFO, IMAGE, POINT_CLOUD
from dctnet_ros.upsampler import Result

Fields = dict[str, Any]

COLOR_OUTPUT = "depth_hr/rgb"
_PREVIEW_RANGE_M = (0.3, 8.0)  # Fixed, so that a colour means one distance in every frame.
_POINT_FIELD_FLOAT32 = 7


class Output(NamedTuple):
    type_name: str
    fields: Callable[[Result, Settings], Fields | None]
    """None when the message needs a calibration and there was none."""


def image_fields(pixels: NDArray[Any], encoding: str) -> Fields:
    height, width = pixels.shape[:2]
    return {
        "height": height,
        "width": width,
        "encoding": encoding,
        "is_bigendian": 0,
        "step": pixels.nbytes // height,
        "data": _as_bytes(pixels),
    }


def cloud_of(result: Result, settings: Settings) -> NDArray[np.void] | None:
    """Thinned and de-skewed as the settings ask. None without a calibration."""
    if not result.camera:
        return None
    stream, given_s, sweep = result.stream, settings.depth_readout_s, None
    if stream and stream.velocity is not None:
        sweep = (stream.readout_s if given_s < 0 else given_s) * stream.velocity
    return organised_cloud(result.depth_m, result.rgb, result.camera, settings.points_stride, sweep)


def _metres(result: Result, _: Settings) -> Fields:
    """REP 117: −Inf is too close, and +Inf is no return."""
    depth_m = result.depth_m
    if result.labels.max() >= Label.TOO_CLOSE:
        depth_m = depth_m.copy()
        depth_m[result.labels == Label.TOO_CLOSE] = -np.inf
        depth_m[result.labels == Label.NO_RETURN] = np.inf
    return image_fields(depth_m, "32FC1")


def _millimetres(result: Result, _: Settings) -> Fields:
    return image_fields(encode_millimetres(result.depth_m), "16UC1")


def _confidence(result: Result, _: Settings) -> Fields:
    return image_fields(cv2.convertScaleAbs(result.confidence, alpha=255), "mono8")


def _preview(result: Result, _: Settings) -> Fields:
    return image_fields(colorize(result.depth_m, _PREVIEW_RANGE_M), "rgb8")


def _camera_info(result: Result, _: Settings) -> Fields | None:
    return info_fields(result.camera) if result.camera else None


def _points(result: Result, settings: Settings) -> Fields | None:
    cloud = cloud_of(result, settings)
    if cloud is None:
        return None
    height, width = cloud.shape
    return {
        "height": height,
        "width": width,
        "fields": [
            {"name": name, "offset": field[1], "datatype": _POINT_FIELD_FLOAT32, "count": 1}
            for name, field in (POINT.fields or {}).items()
        ],
        "is_bigendian": False,
        "point_step": POINT.itemsize,
        "row_step": POINT.itemsize * width,
        "data": _as_bytes(cloud),
        "is_dense": False,
    }


def _as_bytes(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    return pixels.ravel().view(np.uint8)


# In the order of publishing: what a planner waits for goes first.
OUTPUTS = {
    "depth_hr/camera_info": Output(CAMERA_INFO, _camera_info),
    "depth_hr/image": Output(IMAGE, _metres),
    "depth_hr/image_raw": Output(IMAGE, _millimetres),
    "depth_hr/labels": Output(IMAGE, lambda result, _: image_fields(result.labels, "mono8")),
    "depth_hr/confidence": Output(IMAGE, _confidence),
    "depth_hr/points": Output(POINT_CLOUD, _points),
    COLOR_OUTPUT: Output(IMAGE, lambda result, _: image_fields(result.rgb, "rgb8")),
    "depth_hr/preview": Output(IMAGE, _preview),
}
