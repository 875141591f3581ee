"""A colour camera's defects: blur, exposure, noise and compression."""

import cv2
import numpy as np

from dctnet_ros.simulation.fields import Image, Rng, blurred, chance, log_uniform


def photograph(rng: Rng, rgb: Image) -> Image:
    """A uint8 image as some camera would record it, now and then too dark or blown out."""
    exposures = log_uniform(rng, 0.7, 1.45), log_uniform(rng, 0.01, 0.4), log_uniform(rng, 2, 12)
    exposure = rng.choice(exposures, p=(0.9, 0.07, 0.03))
    image: Image = blurred(rgb.astype(np.float32), log_uniform(rng, 0.2, 1.2)) * np.float32(
        exposure
    )
    if chance(rng, 0.15):  # Sharpening leaves halos.
        image += (image - blurred(image, 1.2)) * rng.uniform(0.3, 1.2)
    noise = rng.standard_normal(image.shape, dtype=np.float32) * log_uniform(rng, 0.3, 5)
    image = cv2.convertScaleAbs((image + blurred(noise, rng.uniform(0, 0.8))).clip(0))
    if chance(rng, 0.3):
        _, jpeg = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 98))))
        image = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return image
