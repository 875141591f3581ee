"""An organised `sensor_msgs/PointCloud2` as a depth image, and the lens that its points imply."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import check_size, to_metres
from dctnet_ros.camera.lens import Camera, Floats
from dctnet_ros.errors import InputError

_FLOAT_TYPES = {7: "f4", 8: "f8"}
_OPTICAL_TO_BODY = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])
_SAMPLES_A_SIDE, _FEWEST_SAMPLES = 40, 12
_EXACT_PX, _TOLERANCE_PX = 0.02, 0.5


class CloudLens(NamedTuple):
    camera: Camera
    rotation: Floats
    """From optical axes into the cloud's own, which may be a body's (x forward)."""


class Cloud:
    def __init__(self, message: Any) -> None:
        self._points = _points_of(message)
        height, width = self._points.shape
        rows, columns = np.mgrid[
            : height : -(-height // _SAMPLES_A_SIDE), : width : -(-width // _SAMPLES_A_SIDE)
        ].reshape(2, -1)
        xyz = np.stack([self._points[axis][rows, columns] for axis in "xyz"], axis=1).astype(float)
        measured = np.isfinite(xyz).all(axis=1) & xyz.any(axis=1)
        self._xyz, self._pixels = xyz[measured], np.stack([columns, rows], axis=1)[measured]

    def depth_m(self, lens: CloudLens) -> NDArray[np.float32]:
        return to_metres(self._points["xyz"[int(lens.rotation[:, 2].argmax())]])

    def lens(self, known: Iterable[CloudLens]) -> CloudLens:
        """The first known lens that puts the points on their pixels, or else one fitted to them."""
        for lens in known:
            if self._error_px(lens) < _TOLERANCE_PX:
                return lens
        if len(self._xyz) < _FEWEST_SAMPLES:
            raise InputError("the point cloud has next to no measurements to tell its lens from")
        fits = [
            (self._error_px(fit), fit)
            for is_distorted in (False, True)
            for rotation in (np.eye(3), _OPTICAL_TO_BODY)
            if (fit := self._fit(rotation, is_distorted))
        ]
        fits.sort(key=lambda fit: max(fit[0], _EXACT_PX))  # Of exact ones, the pinhole is first.
        if fits and fits[0][0] < _TOLERANCE_PX:
            return fits[0][1]
        raise InputError(
            "the point cloud's rows and columns are not those of a camera at its frame's origin."
            " Give the depth camera's own cloud, in its own frame, or a depth image"
        )

    def _error_px(self, lens: CloudLens) -> float:
        if (lens.camera.height, lens.camera.width) != self._points.shape:
            return np.inf
        errors = np.hypot(*(lens.camera.project(self._xyz @ lens.rotation) - self._pixels).T)
        return float(np.percentile(np.nan_to_num(errors, nan=1e9), 95)) if errors.size else 0.0

    def _fit(self, rotation: Floats, is_distorted: bool) -> CloudLens | None:
        """Given each point's ray, a pixel is linear in the coefficients of the plumb_bob model."""
        xyz = self._xyz @ rotation
        if (xyz[:, 2] <= 0).any():
            return None
        x, y = xyz[:, :2].T / xyz[:, 2]
        r2, one = x * x + y * y, np.ones_like(x)
        terms = np.array(
            [
                [one, x, x * r2, x * r2**2, 2 * x * y, r2 + 2 * x * x, x * r2**3],
                [one, y, y * r2, y * r2**2, r2 + 2 * y * y, 2 * x * y, y * r2**3],
            ]
        )[:, : None if is_distorted else 2]
        (cx, fx, *across), (cy, fy, *down) = (
            np.linalg.lstsq(each.T, pixels, rcond=None)[0]
            for each, pixels in zip(terms, self._pixels.T, strict=True)
        )
        if min(fx, fy) <= 0:
            return None
        height, width = self._points.shape
        K, D = [fx, 0, cx, 0, fy, cy, 0, 0, 1], (np.divide(across, fx) + np.divide(down, fy)) / 2
        return CloudLens(Camera(width, height, K, D), rotation)


def _points_of(message: Any) -> NDArray[np.void]:
    """An H×W view of the message's x, y and z."""
    width, height, point_step = int(message.width), int(message.height), int(message.point_step)
    if min(width, height) < 2:
        raise InputError(
            f"the point cloud is {width}x{height}, so it is not organised: make the driver keep"
            " its rows and columns, or give a depth image"
        )
    check_size(width, height, "the point cloud")
    fields = {field.name: field for field in message.fields if field.datatype in _FLOAT_TYPES}
    if not fields.keys() >= set("xyz"):
        raise InputError("the point cloud needs float fields x, y and z")
    order = ">" if message.is_bigendian else "<"
    layout = {
        "names": list("xyz"),
        "formats": [order + _FLOAT_TYPES[fields[axis].datatype] for axis in "xyz"],
        "offsets": [int(fields[axis].offset) for axis in "xyz"],
        "itemsize": point_step,
    }
    data = np.frombuffer(message.data, np.uint8)
    is_packed = data.size == height * width * point_step  # Whatever its row_step counts.
    row_step = max(0 if is_packed else int(message.row_step), width * point_step)
    try:
        return np.ndarray((height, width), np.dtype(layout), data, 0, (row_step, point_step))  # type: ignore[call-overload]
    except (TypeError, ValueError, OverflowError):
        raise InputError("the point cloud is truncated, or its fields overrun a point") from None
