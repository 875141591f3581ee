"""Exact views of simple solids through OpenCV's lens models, as an oracle for registration."""

from functools import lru_cache

import cv2
import numpy as np

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.lens import Camera

CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 200, 1e-5)


def lens(width, height, focal, D=(), model="plumb_bob"):
    K = [focal, 0, (width - 1) / 2, 0, focal, (height - 1) / 2, 0, 0, 1]
    return Camera(width, height, K, D, model)


def rig(depth, color, t=(-0.05, 0, 0), turn=(0, 0, 0)):
    return Calibration(depth, color, cv2.Rodrigues(np.array(turn, float))[0], t)


def femto_bolt():
    """A real depth lens, which its driver labels plumb_bob, and the place of its colour camera."""
    K = [504.507, 0, 326.349, 0, 504.528, 343.595, 0, 0, 1]
    D = [16.1704, 8.44953, 0, 0, 0.324469, 16.4805, 13.9441, 1.99604]
    t, turn = (-0.03253, -0.00103, 0.00191), (np.radians(-6.4), 0, 0)
    return rig(Camera(640, 576, K, D), lens(640, 480, 498.295), t, turn)


@lru_cache(maxsize=4)
def opencv_rays(camera):
    """H×W×3, with z = 1."""
    pixels = np.dstack(np.meshgrid(range(camera.width), range(camera.height))).astype(float)
    undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
    if camera.model == "equidistant":
        undistort = cv2.fisheye.undistortPoints
    K, D = camera.K.copy(), camera.D.copy()
    rays = undistort(pixels.reshape(-1, 1, 2), K, D, R=np.eye(3), P=np.eye(3), criteria=CRITERIA)
    return np.dstack([rays.reshape(pixels.shape), np.ones(pixels.shape[:2])]).astype(np.float32)


def opencv_pixels(camera, points):
    project = cv2.fisheye.projectPoints if camera.model == "equidistant" else cv2.projectPoints
    points = np.array(points, float).reshape(-1, 1, 3)
    return project(points, np.zeros(3), np.zeros(3), camera.K.copy(), camera.D.copy())[0][:, 0]


def plane(normal, offset_m):
    return lambda origin, rays: (offset_m - origin @ normal) / (rays @ np.float32(normal))


def wall(z_m):
    return plane((0, 0, 1), z_m)


def box(low, high):
    def hit(origin, rays):
        enter, leave = -np.inf, np.inf
        for axis in range(3):
            a, b = (float(side[axis] - origin[axis]) / rays[..., axis] for side in (low, high))
            enter, leave = np.maximum(enter, np.minimum(a, b)), np.minimum(leave, np.maximum(a, b))
        return np.where(enter <= leave, enter, np.nan)

    return hit


def ball(centre, radius_m):
    def hit(origin, rays):
        to_centre = centre - origin
        a, b = np.einsum("...i,...i", rays, rays), rays @ to_centre
        return (b - np.sqrt(b * b - a * (to_centre @ to_centre - radius_m**2))) / a

    return hit


def cast(scene, origin, rays):
    """How many ray lengths away the first solid is, or NaN."""
    nearest = np.nan
    with np.errstate(all="ignore"):
        for solid in scene:
            distance = solid(origin, rays)
            nearest = np.fmin(nearest, np.where(distance > 0, distance, np.nan))
    return nearest.astype(np.float32)


def true_depth(scene, camera):
    """Scenes are given in the colour camera's frame."""
    return cast(scene, np.zeros(3), opencv_rays(camera))


def sensed_depth(scene, calibration):
    return cast(scene, calibration.t, opencv_rays(calibration.depth) @ np.float32(calibration.R.T))


def seen_by_sensor(scene, calibration, truth_m):
    """For each colour pixel: whether it is in the depth camera's view, and whether it is lit."""
    from_sensor = opencv_rays(calibration.color) * truth_m[..., None] - np.float32(calibration.t)
    u, v = np.moveaxis(calibration.depth.project(from_sensor @ calibration.R), -1, 0)
    width, height = calibration.depth.width, calibration.depth.height
    in_view = (u >= -0.5) & (u <= width - 0.5) & (v >= -0.5) & (v <= height - 0.5)
    return in_view, in_view & (cast(scene, calibration.t, from_sensor) > 0.999)


BOX_BEFORE_WALL = [wall(3), box((-0.25, -0.2, 1), (0.2, 0.25, 1.001))]
ROOM = [
    wall(4),
    plane((0, 1, 0), 1.0),
    plane((1, 0, 0.2), 2.5),
    box((-0.9, 0.1, 1.5), (-0.4, 1.0, 2.0)),
    box((0.7, -2, 2.0), (0.74, 1.0, 2.04)),
    ball((0.1, -0.1, 0.8), 0.15),
]
