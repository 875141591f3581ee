"""What the `clean` model learns from: procedural scenes reduced as the paper's protocol does."""

import cv2
import numpy as np
from PIL import Image as Pillow

from dctnet_ros.camera.noise import estimate_noise
from dctnet_ros.simulation.fields import Image, Rng, blurred, chance, log_uniform, offset, shifted
from dctnet_ros.simulation.photometry import photograph
from dctnet_ros.simulation.sensor import Sensor
from dctnet_ros.training.samples import Sample, draw_window, make_sample

SCALES = (2, 4, 8, 16)


def _as_benchmark_truth(rng: Rng, truth_m: Image) -> Image:
    """Published depth maps are resampled, so soft. Many are ragged, disparity or 8-bit."""
    if chance(rng, 0.25):
        ragged = Sensor(
            1,
            0,
            0,
            0,
            ragged=rng.uniform(0.1, 0.6),
            edge_dropout=0,
            patch_dropout=0,
            speckle_dropout=0,
        )
        truth_m = ragged.measure(truth_m, rng)
        truth_m = cv2.medianBlur(truth_m, 3) if chance(rng, 0.6) else truth_m
    if chance(rng, 0.7):
        nearness = 1 / truth_m
        nearness -= nearness.min()
        truth_m = rng.uniform(1, 2) + nearness * (
            log_uniform(rng, 0.2, 1.6) / max(nearness.max(), 1e-3)
        )
    truth_m = blurred(truth_m, rng.uniform(0, 1))
    if chance(rng, 0.7):
        step_m = float(truth_m.min()) * rng.uniform(0.002, 0.008)
        truth_m = np.round(truth_m / step_m) * step_m
    return truth_m.astype(np.float32)


def bicubic_sample(rng: Rng, rgb: Image, truth_m: Image, size: int) -> Sample:
    window = draw_window(rng, truth_m.shape, int(rng.integers(size, len(truth_m) + 1)))
    rgb, truth_m = (
        cv2.resize(image[window], (size, size), interpolation=cv2.INTER_AREA)
        for image in (rgb, truth_m)
    )
    truth_m = _as_benchmark_truth(rng, truth_m)
    scale = int(rng.choice(SCALES, p=(0.02, 0.42, 0.28, 0.28)))
    low_m = np.array(
        Pillow.fromarray(truth_m).resize((size // scale,) * 2, Pillow.Resampling.BICUBIC)
    )
    sensor_m = low_m.clip(0.5 * truth_m.min()).repeat(scale, 0).repeat(scale, 1)
    if chance(rng, 0.6):
        rgb = shifted(rgb, offset(rng, rng.exponential(0.6)), cv2.INTER_LINEAR)
    gain = 1.0 if chance(rng, 0.92) else float(rng.choice((0, 0.5, 2, 4)))
    noise = estimate_noise(low_m)
    return make_sample(photograph(rng, rgb), sensor_m, truth_m, noise, scale, gain)
