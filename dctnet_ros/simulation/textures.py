"""Surface colours: procedural, or cut from the public-domain photographs in scikit-image."""

from functools import cache

import cv2
import numpy as np
from skimage import data

from dctnet_ros.simulation.fields import Image, Rng, chance, log_uniform, ramp, smooth_noise

PHOTOGRAPHS = (
    "astronaut", "brick", "camera", "chelsea", "coffee", "coins",
    "grass", "gravel", "immunohistochemistry", "rocket", "text",
)  # fmt: skip


@cache
def _photograph(index: int) -> Image:
    photograph: Image = getattr(data, PHOTOGRAPHS[index])().astype(np.float32) / 255
    return photograph if photograph.ndim == 3 else cv2.cvtColor(photograph, cv2.COLOR_GRAY2RGB)


def _cut(rng: Rng, shape: tuple[int, ...]) -> Image:
    source = _photograph(int(rng.integers(len(PHOTOGRAPHS))))
    transform = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), log_uniform(rng, 0.3, 1.8))
    transform[:, 2] = rng.uniform(0, source.shape[1]), rng.uniform(0, source.shape[0])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(source, transform, (shape[1], shape[0]), None, flags, cv2.BORDER_REFLECT)


def draw_colour(rng: Rng) -> Image:
    """Mostly muted, as indoors."""
    colour = rng.uniform(0.08, 0.9) * np.exp(rng.normal(0, log_uniform(rng, 0.04, 0.7), 3))
    return colour.clip(0, 1).astype(np.float32)


def draw_texture(rng: Rng, shape: tuple[int, ...], colour: Image) -> Image:
    """An H×W×3 float32 texture around `colour`."""
    kind = rng.random()
    if kind < 0.2:
        return cv2.transform(_cut(rng, shape), np.diag(0.5 + colour)[rng.permutation(3)])
    if kind < 0.5:
        pattern = (_cut(rng, shape)[..., 1] - 0.45) * log_uniform(rng, 0.05, 1.5)
    elif kind < 0.86:
        pattern = smooth_noise(rng, shape, log_uniform(rng, 1.5, 40)) * log_uniform(rng, 0.005, 0.2)
    else:
        pattern = np.sin(ramp(rng, shape) / log_uniform(rng, 0.8, 14))
        if chance(rng, 0.5):
            pattern *= np.sin(ramp(rng, shape) / log_uniform(rng, 0.8, 14))
        pattern = (pattern * log_uniform(rng, 1, 30)).clip(-1, 1) * log_uniform(rng, 0.05, 0.9)
    swing = colour if chance(rng, 0.7) else draw_colour(rng) - colour
    return np.asarray(cv2.merge([colour[c] + swing[c] * pattern for c in range(3)]))
