"""Outlines of procedural objects. Each function paints 255 on a square canvas of zeros."""

import cv2
import numpy as np

from dctnet_ros.simulation.fields import Image, Rng, chance, log_uniform, ramp, smooth_noise

_SUBPIXEL_BITS = 3


def _to_canvas(rng: Rng, points: Image, side: int, stretch: float = 1.0) -> Image:
    """Squash, turn and scale points of the unit disc onto the canvas."""
    angle = rng.uniform(0, 2 * np.pi)
    if chance(rng, 0.45):
        angle = rng.integers(4) * np.pi / 2 + rng.normal(0, 0.08)
    cos, sin = np.cos(angle), np.sin(angle)
    turned = points * (1, 1 / stretch) @ np.array([[cos, sin], [-sin, cos]])
    return np.asarray((turned * 0.48 + 0.5) * side * 2**_SUBPIXEL_BITS, np.int32)


def _fill(canvas: Image, outline: Image, value: int = 255) -> None:
    cv2.fillPoly(canvas, [outline], (value,), cv2.LINE_8, _SUBPIXEL_BITS)


def _stroke(canvas: Image, line: Image, thickness: float) -> None:
    cv2.polylines(canvas, [line], False, (255,), round(thickness), cv2.LINE_8, _SUBPIXEL_BITS)


def _circle(angles: Image, radii: Image) -> Image:
    return np.stack([radii * np.cos(angles), radii * np.sin(angles)], 1)


def _blob_outline(rng: Rng) -> Image:
    angles = np.linspace(0, 2 * np.pi, 128, endpoint=False)
    orders = np.arange(2, 16)[:, None]
    amplitudes = rng.normal(0, log_uniform(rng, 0.02, 0.6), orders.shape)
    waves = amplitudes * np.cos(orders * angles + rng.uniform(0, 7, orders.shape))
    radii = np.exp((waves / orders ** rng.uniform(0.6, 1.6)).sum(0))
    return _circle(angles, radii / radii.max())


def blob(rng: Rng, canvas: Image) -> None:
    _fill(canvas, _to_canvas(rng, _blob_outline(rng), len(canvas), log_uniform(rng, 1, 3)))


def polygon(rng: Rng, canvas: Image) -> None:
    corners = rng.integers(3, 10)
    outline = _circle(np.sort(rng.uniform(0, 2 * np.pi, corners)), rng.uniform(0.4, 1, corners))
    _fill(canvas, _to_canvas(rng, outline, len(canvas), log_uniform(rng, 1, 2)))


def box(rng: Rng, canvas: Image, stretch: tuple[float, float] = (1, 4)) -> None:
    outline = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * rng.uniform(0.6, 0.75, (4, 2))
    _fill(canvas, _to_canvas(rng, outline, len(canvas), log_uniform(rng, *stretch)))


def bar(rng: Rng, canvas: Image) -> None:
    box(rng, canvas, stretch=(5, max(6, len(canvas) / 5)))


def ring(rng: Rng, canvas: Image) -> None:
    outer = _to_canvas(rng, _blob_outline(rng), len(canvas), log_uniform(rng, 1, 2))
    centre = outer.mean(0)
    _fill(canvas, outer)
    _fill(canvas, (centre + (outer - centre) * rng.uniform(0.3, 0.92)).astype(np.int32), 0)


def cables(rng: Rng, canvas: Image) -> None:
    along = np.linspace(0, 1, 32)[:, None]
    bezier = (1 - along) ** np.arange(3, -1, -1) * along ** np.arange(4) * (1, 3, 3, 1)
    thickness = log_uniform(rng, 2, 4 + len(canvas) / 14)
    for _ in range(rng.integers(1, 4)):
        line = bezier @ rng.uniform(-0.9, 0.9, (4, 2))
        _stroke(canvas, _to_canvas(rng, line, len(canvas)), thickness)


def spokes(rng: Rng, canvas: Image) -> None:
    thickness = log_uniform(rng, 2, 4 + len(canvas) / 20)
    for _ in range(rng.integers(2, 8)):
        line = np.array([rng.normal(0, 0.15, 2), (rng.uniform(0.5, 1), rng.uniform(-0.3, 0.3))])
        _stroke(canvas, _to_canvas(rng, line, len(canvas)), thickness)


def slats(rng: Rng, canvas: Image) -> None:
    box(rng, canvas, stretch=(1, 2))
    period = log_uniform(rng, 16, 20 + len(canvas) / 3)
    gaps = ramp(rng, canvas.shape) / period % 1 > rng.uniform(0.15, 0.8)
    if chance(rng, 0.4):
        gaps &= ramp(rng, canvas.shape) / period % 1 > rng.uniform(0.15, 0.5)
    canvas[gaps] = 0


def foliage(rng: Rng, canvas: Image) -> None:
    blob(rng, canvas)
    grain_px = log_uniform(rng, 10, 14 + len(canvas) / 5)
    canvas[smooth_noise(rng, canvas.shape, grain_px) > rng.uniform(-0.3, 1)] = 0


def assembly(rng: Rng, canvas: Image) -> None:
    for part in rng.integers(4, size=rng.integers(2, 5)):
        (bar, bar, box, blob)[part](rng, canvas)


_SHAPES = (blob, polygon, box, bar, ring, cables, spokes, slats, foliage, assembly)
_SHARES = np.array([0.18, 0.08, 0.18, 0.16, 0.06, 0.08, 0.06, 0.05, 0.04, 0.11])


def draw_outline(rng: Rng, side_px: int) -> Image:
    """A random shape as a uint8 mask, at twice `side_px` so that its edges can be smoothed."""
    canvas = np.zeros((2 * side_px, 2 * side_px), np.uint8)
    _SHAPES[rng.choice(len(_SHAPES), p=_SHARES)](rng, canvas)
    return canvas
