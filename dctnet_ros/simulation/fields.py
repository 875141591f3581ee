"""Random numbers and random images that scenes and sensors are made from."""

from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

Image: TypeAlias = NDArray[Any]
Rng: TypeAlias = np.random.Generator


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def chance(rng: Rng, probability: float) -> bool:
    return bool(rng.random() < probability)


def smooth_noise(rng: Rng, shape: tuple[int, ...], grain_px: float) -> Image:
    """Noise of about unit deviation, with blobs about `grain_px` across."""
    height, width = shape[:2]
    coarse = (int(height / grain_px) + 2, int(width / grain_px) + 2, *shape[2:])
    noise = rng.standard_normal(coarse, dtype=np.float32)
    return cv2.resize(noise, (width, height), interpolation=cv2.INTER_CUBIC)


def ramp(rng: Rng, shape: tuple[int, ...]) -> Image:
    """Signed distance in pixels from a line through the centre, in a random direction."""
    angle = rng.uniform(0, 2 * np.pi)
    if chance(rng, 0.4):  # Built things are mostly upright.
        angle = rng.integers(4) * np.pi / 2 + rng.normal(0, 0.06)
    rows = (np.arange(shape[0]) - shape[0] / 2) * np.sin(angle)
    columns = (np.arange(shape[1]) - shape[1] / 2) * np.cos(angle)
    return np.asarray(rows.astype(np.float32)[:, None] + columns.astype(np.float32))


def blurred(image: Image, sigma_px: float) -> Image:
    return cv2.GaussianBlur(image, (0, 0), sigma_px) if sigma_px > 0.2 else image


def shifted(image: Image, offset_px: tuple[float, float], interpolation: int) -> Image:
    transform = np.array([[1, 0, offset_px[0]], [0, 1, offset_px[1]]], np.float32)
    size = image.shape[1], image.shape[0]
    return cv2.warpAffine(image, transform, size, None, interpolation, cv2.BORDER_REPLICATE)


def offset(rng: Rng, length_px: float) -> tuple[float, float]:
    angle = rng.uniform(0, 2 * np.pi)
    return length_px * np.cos(angle), length_px * np.sin(angle)
