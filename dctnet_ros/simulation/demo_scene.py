"""A real scene seen by a moving pair of cameras: Middlebury's Motorcycle, from scikit-image."""

import math

import cv2
import numpy as np
from scipy.spatial.transform import Rotation
from skimage.data import stereo_motorcycle

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.lens import Camera, Floats
from dctnet_ros.simulation.fields import Image
from dctnet_ros.simulation.moving_scene import Shot, unit_z_rays
from dctnet_ros.simulation.sensor import Sensor

# The photograph's calibration, as scikit-image documents it.
_PHOTO = Camera(741, 500, (994.978, 0, 311.193, 0, 994.978, 254.877, 0, 0, 1))
_STEREO_BASELINE_M = 0.193001
_DISPARITY_OFFSET_PX = 31.086

# Colour's focal length over its width. With this sway, its view stays inside the photograph.
_COLOR_ZOOM = 1.75
_DEPTH_ZOOM = 1.65
_AHEAD_DEG = 3.35
_PAN_DEG = 2.5
_TILT_DEG = 0.7
_PEAK_DEG_S = 12.0
_SENSOR_DETAIL_PX = 640


def demo_rig(
    color_size: tuple[int, int], depth_size: tuple[int, int], registered: bool = False
) -> Calibration:
    """Unless `registered`, depth has its own lens, 32 mm beside colour and slightly turned."""
    color = _centred(*color_size, _COLOR_ZOOM)
    if registered:
        return Calibration(color.scaled(*depth_size), color, np.eye(3), np.zeros(3))
    turn = Rotation.from_euler("xyz", (-0.4, 0.3, 0.5), degrees=True).as_matrix()
    depth = _centred(*depth_size, _DEPTH_ZOOM, distortion=(-0.2, 0.05, 0.0, 0.0, 0.0))
    return Calibration(depth, color, turn, (-0.032, -0.002, 0.004))


class MotorcycleScene:
    """The rig turns about the colour camera's centre, so the photograph's truth stays exact."""

    def __init__(self, rig: Calibration, peak_deg_s: float = _PEAK_DEG_S) -> None:
        self._rig, self._peak_deg_s = rig, peak_deg_s
        self._photo, _, disparity_px = stereo_motorcycle()  # type: ignore[no-untyped-call]
        depth_m = _PHOTO.focal_px * _STEREO_BASELINE_M / (disparity_px + _DISPARITY_OFFSET_PX)
        self._truth_m = np.where(depth_m > 0, depth_m, np.nan).astype(np.float32)
        # The sensor sees a surface even where the stereo truth has none.
        self._points = unit_z_rays(_PHOTO) * _fill_with_background(self._truth_m)[..., None]
        detail = math.ceil(_SENSOR_DETAIL_PX / rig.depth.width)
        self._sensor = Sensor(magnification=detail)
        fine_depth = rig.depth.scaled(detail * rig.depth.width, detail * rig.depth.height)
        self._color_rays = unit_z_rays(rig.color)
        self._depth_rays = unit_z_rays(fine_depth)

    def shot(self, time_s: float, rng: np.random.Generator, depth_age_s: float = 0.0) -> Shot:
        """Colour and truth are of `time_s`, and depth was taken `depth_age_s` earlier."""
        turn = self._turn(time_s)
        pixels, slant = _look(self._color_rays, turn)
        rgb = cv2.remap(self._photo, pixels, None, cv2.INTER_CUBIC, None, cv2.BORDER_REFLECT)
        truth_m = _sample(self._truth_m, pixels) / slant
        turn = self._turn(time_s - depth_age_s)
        pixels, slant = _look(self._depth_rays, turn @ self._rig.R)
        seen_m = _sample(self._depth_from(turn @ self._rig.t), pixels) / slant
        return Shot(np.asarray(rgb, np.uint8), self._sensor.measure(seen_m, rng), truth_m)

    def _turn(self, time_s: float) -> Floats:
        phase = time_s * self._peak_deg_s / _PAN_DEG
        angles = (_TILT_DEG * math.sin(2 * phase), _AHEAD_DEG + _PAN_DEG * math.sin(phase))
        return np.asarray(Rotation.from_euler("xy", angles, degrees=True).as_matrix())

    def _depth_from(self, position_m: Floats) -> Image:
        """The photograph's depth from another place. What that uncovers is background."""
        points = (self._points - position_m.astype(np.float32)).reshape(-1, 3)
        columns, rows = np.rint(_photo_pixels(points)).astype(int).T
        inside = (columns >= 0) & (columns < _PHOTO.width) & (rows >= 0) & (rows < _PHOTO.height)
        depth_m = np.full((_PHOTO.height, _PHOTO.width), np.inf, np.float32)
        np.minimum.at(depth_m.ravel(), (rows * _PHOTO.width + columns)[inside], points[inside, 2])
        return _fill_with_background(depth_m)


def _centred(width: int, height: int, zoom: float, distortion: tuple[float, ...] = ()) -> Camera:
    focal_px = zoom * width
    intrinsics = (focal_px, 0, (width - 1) / 2, 0, focal_px, (height - 1) / 2, 0, 0, 1)
    return Camera(width, height, intrinsics, distortion)


def _fill_with_background(depth_m: Image) -> Image:
    """A hole in a stereo view is mostly what its foreground hid: it takes its farther side."""
    known, columns = np.isfinite(depth_m), np.arange(depth_m.shape[1])
    left = np.maximum.accumulate(np.where(known, columns, 0), axis=1)
    right = np.minimum.accumulate(np.where(known, columns, columns[-1])[:, ::-1], axis=1)[:, ::-1]
    depth_m = np.where(known, depth_m, np.float32(np.nan))
    sides_m = (np.take_along_axis(depth_m, side, axis=1) for side in (left, right))
    return np.asarray(np.fmax(*sides_m))


def _photo_pixels(points: Image) -> Image:
    focal_px, centre = np.float32(_PHOTO.focal_px), _PHOTO.K[:2, 2].astype(np.float32)
    return np.asarray(points[..., :2] / points[..., 2:] * focal_px + centre)


def _look(rays: Image, turn: Floats) -> tuple[Image, Image]:
    """Where a turned camera's rays meet the photograph, and its depth for each metre of theirs."""
    turned = np.asarray(cv2.transform(rays, turn), np.float32)
    return _photo_pixels(turned), turned[..., 2]


def _sample(depth_m: Image, pixels: Image) -> Image:
    return cv2.remap(depth_m, pixels, None, cv2.INTER_NEAREST, None, cv2.BORDER_CONSTANT, np.nan)
