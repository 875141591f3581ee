"""Procedural scenes with exact depth. Geometry is inverse depth, in which planes are linear."""

import cv2
import numpy as np

from dctnet_ros.simulation.fields import (
    Image,
    Rng,
    blurred,
    chance,
    log_uniform,
    offset,
    ramp,
    shifted,
    smooth_noise,
)
from dctnet_ros.simulation.shapes import draw_outline
from dctnet_ros.simulation.textures import draw_colour, draw_texture

_FARTHEST = 0.15
_USUAL_SIDE_PX = 192
"""Objects are sized, and counted, for a scene this wide."""


def _scaled(rgb: Image, factor: Image) -> Image:
    return cv2.multiply(rgb, cv2.cvtColor(factor, cv2.COLOR_GRAY2RGB))


def _blend(below: Image, above: Image, opacity: Image) -> None:
    below += _scaled(above - below, opacity)


class _Canvas:
    def __init__(self, rng: Rng, size: int) -> None:
        self.rng, self.size = rng, size
        self.palette = [draw_colour(rng) for _ in range(rng.integers(2, 12))]
        self.slope = log_uniform(rng, 2e-4, 2.5e-3)
        self.light = offset(rng, rng.uniform(0.1, 0.5) / self.slope)
        self.nearness = (1 + self._tilt((size, size))).clip(_FARTHEST)
        self.rgb = self._texture((size, size))

    def _tilt(self, shape: tuple[int, ...]) -> Image:
        return ramp(self.rng, shape) * (self.slope * self.rng.exponential(0.8))

    def _texture(self, shape: tuple[int, ...]) -> Image:
        colour = self.palette[self.rng.integers(len(self.palette))] * self.rng.uniform(0.7, 1.3)
        return draw_texture(self.rng, shape, colour)

    def add_wall(self, slope: float) -> None:
        """A plane that meets the others in a corner. A steep one is a floor at a grazing angle."""
        distance = ramp(self.rng, self.nearness.shape) + self.rng.uniform(-0.4, 0.4) * self.size
        plane = 1 + distance * slope
        _blend(self.rgb, self._texture(plane.shape), (plane > self.nearness).astype(np.float32))
        self.nearness = np.maximum(self.nearness, plane)

    def _relief(self, inside: Image) -> Image:
        """Height above the object's own plane: rounded, creased, rippled or flat."""
        rng, shape = self.rng, inside.shape
        relief = self._tilt(shape)
        if chance(rng, 0.5):
            inset = cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 5).clip(0, self.size)
            radius = max(float(inset.max()), 1.0) * rng.uniform(0.2, 1)
            rounded = np.sqrt(1 - (1 - (inset / radius).clip(0, 1)) ** 2) * radius
            relief += blurred(rounded, 1.0) * (self.slope * rng.uniform(0.3, 1.5))
        elif chance(rng, 0.5):
            for _ in range(rng.integers(1, 3)):
                face = 2 * self._tilt(shape) + self.slope * rng.uniform(0, 0.3) * max(shape)
                relief = np.minimum(relief, face)
        if chance(rng, 0.25):
            grain_px = log_uniform(rng, 6, 60)
            relief += smooth_noise(rng, shape, grain_px) * (
                grain_px * self.slope * rng.random() / 3
            )
        return relief

    def _shade(self, texture: Image, relief: Image) -> Image:
        facing: Image = cv2.Sobel(relief, -1, 1, 0, scale=self.light[0] / 8)
        facing += cv2.Sobel(relief, -1, 0, 1, scale=self.light[1] / 8)
        return _scaled(texture, 1 + 0.6 * np.tanh(facing))

    def _shade_rim(self, texture: Image, inside: Image) -> Image:
        """A surface that curves away at its outline is darker there, or catches the light."""
        inset = cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 3).clip(0, self.size)
        width_px = log_uniform(self.rng, 1, 7)
        rim = np.exp(-(((inset - self.rng.uniform(0, width_px)) / width_px) ** 2))
        rim *= self.rng.normal(-0.1, 0.25) + 0.25 * smooth_noise(self.rng, inside.shape, 24)
        return _scaled(texture, np.exp(rim).astype(np.float32))

    def _add_frame(self, texture: Image, inside: Image) -> None:
        """A band of another colour along the outline, as around a screen or a table top."""
        inset = cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 3)
        cover = (log_uniform(self.rng, 1.5, 10) + 0.5 - inset).clip(0, 1)
        _blend(texture, self._texture(inside.shape), cover)

    def _add_side(self, texture: Image, relief: Image, inside: Image, gap: float) -> None:
        """One side of a solid object, which is seen at a grazing angle and lit differently."""
        width_px = log_uniform(self.rng, 1.5, 3 + max(inside.shape) / 6)
        face = inside.view(np.uint8)
        face = face & shifted(face, offset(self.rng, width_px), cv2.INTER_NEAREST)
        away = cv2.distanceTransform(1 - face, cv2.DIST_L2, 3).clip(0, width_px) / width_px
        setback = self.slope * width_px * log_uniform(self.rng, 1.5, 20)
        relief -= away * min(setback, gap / (1 + gap))
        lit = np.float32(np.exp(self.rng.normal(-0.15, 0.35)) - 1)
        texture[:] = _scaled(texture, 1 + lit * blurred((away > 0).astype(np.float32), 0.5))

    def shade_recesses(self) -> None:
        """Less light reaches whatever lies behind its surroundings."""
        around = blurred(self.nearness, log_uniform(self.rng, 2, 10))
        recess = (around / self.nearness - 1).clip(0) / log_uniform(self.rng, 0.01, 0.2)
        self.rgb = _scaled(self.rgb, 1 - self.rng.uniform(0.05, 0.5) * np.tanh(recess))

    def add_object(self, side_px: int, gap: float) -> None:
        """An object `gap` nearer than what is behind it. A gap of 0 paints a flat decal."""
        rng = self.rng
        outline = draw_outline(rng, side_px)
        top, left = rng.integers(-side_px // 2, self.size - side_px // 2, 2)
        area = np.s_[max(top, 0) : top + side_px, max(left, 0) : left + side_px]
        nearness, rgb = self.nearness[area], self.rgb[area]
        outline = outline[2 * max(-top, 0) :, 2 * max(-left, 0) :]
        outline = outline[: 2 * nearness.shape[0], : 2 * nearness.shape[1]]
        opacity = cv2.resize(outline, nearness.shape[::-1], interpolation=cv2.INTER_AREA)
        inside = opacity > (100 if chance(rng, 0.5) else 160)
        if not inside.any():
            return
        opacity = opacity.astype(np.float32) / 255
        texture = self._texture(nearness.shape)
        if gap == 0:
            is_shadow = chance(rng, 0.3)
            softness_px = log_uniform(rng, 0.3, 4) if is_shadow else 0
            _blend(rgb, 0.5 * rgb if is_shadow else texture, blurred(opacity, softness_px))
            return
        relief = self._relief(inside)
        if chance(rng, 0.15):
            self._add_frame(texture, inside)
        if chance(rng, 0.25):
            self._add_side(texture, relief, inside, gap)
        texture = self._shade_rim(texture, inside) if chance(rng, 0.45) else texture
        level = float(rng.choice(nearness[inside])) * (1 + gap)
        surface = (level * (1 + relief)).clip(_FARTHEST)
        in_front = surface > nearness
        opacity *= in_front
        if chance(rng, 0.4):
            shadow = shifted(opacity, offset(rng, rng.exponential(4)), cv2.INTER_NEAREST)
            rgb[:] = _scaled(rgb, 1 - rng.uniform(0.1, 0.6) * blurred(shadow, rng.uniform(0.5, 4)))
        if not chance(rng, 0.03):  # The rest are invisible in colour.
            _blend(rgb, self._shade(texture, relief), opacity)
        np.copyto(nearness, surface, where=inside & in_front)


def draw_scene(rng: Rng, size: int) -> tuple[Image, Image]:
    """A square scene: uint8 colour, and float32 depth in metres."""
    canvas = _Canvas(rng, size)
    for _ in range(rng.integers(3)):
        canvas.add_wall(canvas.slope * rng.uniform(0.5, 3))
    if chance(rng, 0.16):
        canvas.add_wall(log_uniform(rng, 0.005, 0.12))
    widest_gap = log_uniform(rng, 0.12, 1.5)
    count = int(rng.integers(4)) if chance(rng, 0.1) else round(log_uniform(rng, 6, 64))
    smallest = log_uniform(rng, 0.04, 0.12)
    count = round(count * (size / _USUAL_SIDE_PX) ** 1.5)
    sides = [log_uniform(rng, smallest, 1.4) for _ in range(count)]
    sides_px = sorted((round(side * min(size, _USUAL_SIDE_PX)) for side in sides), reverse=True)
    for side_px in sides_px:
        is_decal = chance(rng, 0.25)
        gap = widest_gap * log_uniform(rng, 0.05, 1) * (2.5 if chance(rng, 0.05) else 1)
        canvas.add_object(max(side_px, 4), 0 if is_decal else gap)
    if chance(rng, 0.35):
        canvas.shade_recesses()
    rgb = _scaled(canvas.rgb, 1 + 0.12 * smooth_noise(rng, (size, size), size / 2))
    return cv2.convertScaleAbs(rgb.clip(0), alpha=255), 3 / canvas.nearness
