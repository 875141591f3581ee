"""A room of solids, some of which move, filmed by a moving rig. Rays are cast, so truth is exact.

The world's axes are the colour camera's at rest: x right, y down, z forward.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.lens import Camera, Floats
from dctnet_ros.jit import compiled
from dctnet_ros.motion.trajectory import rotation_matrix
from dctnet_ros.simulation.fields import Image, Rng, smooth_noise
from dctnet_ros.simulation.sensor import Sensor

Vector: TypeAlias = tuple[float, float, float]
Path: TypeAlias = Callable[[float], Floats]
"""From seconds to the colour camera's pose in the world: a rotation vector, then a position."""

_TEXELS, _TEXELS_PER_M = 256, 80.0
_GRAINS_TEXELS = 4, 12, 32
_TOWARDS_LIGHT = np.array([0.3, -0.8, -0.52])
_AMBIENT = 0.7
_COLOR_NOISE = 2.0


class Shot(NamedTuple):
    """What both cameras give for one frame, and the true depth in colour's view. NaN is unknown."""

    rgb: NDArray[np.uint8]
    depth_m: Image
    truth_m: Image


class Solid(NamedTuple):
    """A box along the world's axes, or the ellipsoid inside it."""

    centre_m: Vector
    half_size_m: Vector
    color: Vector = (150, 150, 150)
    texture: float = 0.2
    """The contrast of its pattern: 0 is blank."""
    velocity_m_s: Vector = (0, 0, 0)
    is_round: bool = False


@dataclass(frozen=True)
class Sway:
    """A hand-held path. It pans, and at other paces it tilts, rolls and shifts a little."""

    peak_deg_s: float = 25.0
    reach_deg: float = 10.0
    shift_m: float = 0.05

    def __call__(self, time_s: float) -> Floats:
        phase = time_s * self.peak_deg_s / self.reach_deg
        waves = np.sin(phase * np.array([1.3, 1, 0.7, 0.8, 1.1, 0.6]))
        turn = math.radians(self.reach_deg) * np.array([0.25, 1, 0.15])
        return np.asarray(waves * np.concatenate([turn, self.shift_m * np.array([1, 0.4, 1])]))


def furnished_room(rng: Rng, texture: float = 0.2, things: int = 10) -> list[Solid]:
    """Walls and a floor, with boxes, posts and balls 1.2 to 3.2 m ahead."""

    def color() -> Vector:
        red, green, blue = rng.uniform(50, 210, 3)
        return red, green, blue

    solids = [
        Solid((0, 0, 5), (9, 9, 1), color(), texture),
        Solid((0, 2, 0), (9, 1, 9), color(), texture),
        Solid((-4, 0, 0), (1, 9, 9), color(), texture),
        Solid((4, 0, 0), (1, 9, 9), color(), texture),
    ]
    for index in range(things):
        z_m = rng.uniform(1.5, 3.2)
        centre_m = rng.uniform(-0.7, 0.7) * z_m, rng.uniform(-0.35, 0.35) * z_m, z_m
        width_m, height_m, depth_m = rng.uniform(0.08, 0.3, 3)
        size_m = (width_m / 4, 2.0, depth_m / 4) if index % 5 == 4 else (width_m, height_m, depth_m)
        solids.append(Solid(centre_m, size_m, color(), texture, is_round=index % 2 == 1))
    return solids


class MovingScene:
    def __init__(
        self,
        rig: Calibration,
        solids: Sequence[Solid],
        path: Path,
        sensor: Sensor | None = None,
        light: float = 1.0,
    ) -> None:
        """A `light` of 0 leaves colour nothing but its noise."""
        self._rig, self._solids, self._path, self._light = rig, solids, path, light
        self._sensor = sensor or Sensor()
        detail = self._sensor.magnification
        fine = rig.depth.scaled(round(detail * rig.depth.width), round(detail * rig.depth.height))
        self._color_rays, self._depth_rays = unit_z_rays(rig.color), unit_z_rays(fine)
        rng = np.random.default_rng(0)
        grains = [smooth_noise(rng, (_TEXELS, _TEXELS), grain) for grain in _GRAINS_TEXELS]
        self._pattern = np.tanh(np.sum(grains, axis=0))

    def shot(self, time_s: float, rng: Rng, depth_age_s: float = 0.0) -> Shot:
        """Colour and truth are of `time_s`, and depth was taken `depth_age_s` earlier."""
        truth_m, which, shade, places = self._look(time_s, self._color_rays, np.eye(3), np.zeros(3))
        pattern = cv2.remap(self._pattern, places, None, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
        contrasts = np.array([solid.texture for solid in self._solids], np.float32)
        colors = np.array([solid.color for solid in self._solids], np.float32)
        brightness = self._light * shade * (1 + contrasts[which] * pattern)
        noise = _COLOR_NOISE * rng.standard_normal(truth_m.shape, np.float32)
        rgb = colors.take(which, axis=0) * brightness[..., None] + noise[..., None]
        seen_m = self._look(time_s - depth_age_s, self._depth_rays, self._rig.R, self._rig.t)[0]
        return Shot(rgb.clip(0, 255).astype(np.uint8), self._sensor.measure(seen_m, rng), truth_m)

    def _look(
        self, time_s: float, rays: Image, R: Floats, t: Floats
    ) -> tuple[Image, Image, Image, Image]:
        """From the camera that is at (R, t) in the colour camera's frame."""
        pose = self._path(time_s)
        turn = rotation_matrix(pose[:3])
        centres_m = [np.add(s.centre_m, np.multiply(s.velocity_m_s, time_s)) for s in self._solids]
        return _cast(
            np.asarray(cv2.transform(rays, turn @ R)),
            pose[3:] + turn @ t - np.array(centres_m),
            np.array([solid.half_size_m for solid in self._solids], float),
            np.array([solid.is_round for solid in self._solids]),
        )


def unit_z_rays(camera: Camera) -> Image:
    """H×W×3."""
    return np.dstack([camera.rays(), np.ones((camera.height, camera.width))]).astype(np.float32)


@compiled
def _cast(
    rays: Image, origins_m: Floats, half_sizes_m: Floats, are_round: NDArray[np.bool_]
) -> tuple[Image, Image, Image, Image]:
    """For each ray: depth, the solid that it meets, the light there, and its place in the pattern.

    `origins_m` is the camera's position from each solid's centre.
    """
    height, width = rays.shape[:2]
    depth_m, shade = np.empty((height, width), np.float32), np.zeros((height, width), np.float32)
    which, places = np.zeros((height, width), np.intp), np.zeros((height, width, 2), np.float32)
    for y in range(height):
        for x in range(width):
            ray = float(rays[y, x, 0]), float(rays[y, x, 1]), float(rays[y, x, 2])
            nearest, hit = np.inf, 0
            for solid in range(len(are_round)):
                if are_round[solid]:
                    distance = _meet_ellipsoid(ray, origins_m, half_sizes_m, solid)
                else:
                    distance = _meet_box(ray, origins_m, half_sizes_m, solid)
                if 0 < distance < nearest:
                    nearest, hit = distance, solid
            depth_m[y, x] = nearest if nearest < np.inf else np.nan
            if nearest < np.inf:
                which[y, x], shade[y, x] = hit, _AMBIENT
                for axis in range(3):
                    at_m = origins_m[hit, axis] + nearest * ray[axis]
                    outward = at_m / half_sizes_m[hit, axis]
                    if are_round[hit] or abs(outward) > 1 - 1e-6:
                        shade[y, x] += (1 - _AMBIENT) * outward * _TOWARDS_LIGHT[axis]
                    places[y, x, 0] += _TEXELS_PER_M * at_m * (1.0, 0.0, 0.7)[axis]
                    places[y, x, 1] += _TEXELS_PER_M * at_m * (0.0, 1.0, 0.7)[axis]
    return depth_m, which, shade, places


@compiled
def _meet_box(ray: Vector, origins_m: Floats, half_sizes_m: Floats, solid: int) -> float:
    enter, leave = -np.inf, np.inf
    for axis in range(3):
        per_m = 1 / ray[axis]
        middle, half = -origins_m[solid, axis] * per_m, half_sizes_m[solid, axis] * abs(per_m)
        enter, leave = max(enter, middle - half), min(leave, middle + half)
    return enter if enter <= leave else np.inf


@compiled
def _meet_ellipsoid(ray: Vector, origins_m: Floats, half_sizes_m: Floats, solid: int) -> float:
    a, b, c = 0.0, 0.0, -1.0
    for axis in range(3):
        per_m = 1 / half_sizes_m[solid, axis]
        step, start = ray[axis] * per_m, origins_m[solid, axis] * per_m
        a, b, c = a + step * step, b + step * start, c + start * start
    return (-b - math.sqrt(b * b - a * c)) / a if b * b >= a * c else np.inf
