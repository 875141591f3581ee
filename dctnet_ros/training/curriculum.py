"""What the default model learns from: procedural scenes through a wide family of sensors.

The gain gets its meaning here. A high gain comes with sensors whose edges are wrong, and a low
one with colour that can't be trusted.
"""

import cv2
import numpy as np

from dctnet_ros.model.signature import MAX_LAMBDA_GAIN
from dctnet_ros.simulation.fields import (
    Image,
    Rng,
    blurred,
    chance,
    log_uniform,
    offset,
    shifted,
)
from dctnet_ros.simulation.photometry import photograph
from dctnet_ros.simulation.sensor import Sensor
from dctnet_ros.training.samples import ORDINARY_WEIGHT, Sample, draw_window, make_sample

MARGIN_PX = 16


def _draw_gain(rng: Rng) -> float:
    gains = (0, rng.random(), 1, rng.uniform(1, MAX_LAMBDA_GAIN), MAX_LAMBDA_GAIN)
    return float(rng.choice(gains, p=(0.03, 0.05, 0.66, 0.22, 0.04)))


def _draw_magnification(rng: Rng) -> float:
    if chance(rng, 0.4):
        return float(rng.choice((1, 2, 3, 4, 8, 16), p=(0.07, 0.1, 0.05, 0.58, 0.1, 0.1)))
    return log_uniform(rng, 1, 16) if chance(rng, 0.4) else log_uniform(rng, 1.8, 6)


def _draw_sensor(rng: Rng, magnification: float, doubt: float) -> Sensor:
    """`doubt` runs from 0 at gain 1 to 1 at gain 3."""

    def sometimes(probability: float, value: float) -> float:
        return value if chance(rng, probability) else 0.0

    has_holes = chance(rng, 0.65)
    return Sensor(
        magnification,
        footprint=float(rng.choice((0, rng.uniform(0.3, 1), 1), p=(0.25, 0.1, 0.65))),
        mixed_share=rng.uniform(0.05, 0.8) if chance(rng, 0.6) else 1.0,
        return_falloff=rng.uniform(0, 2) if chance(rng, 0.5) else 0.0,
        noise=sometimes(0.94, log_uniform(rng, 0.001, 0.015)),
        correlated_noise=sometimes(
            0.06 + 0.34 * doubt, log_uniform(rng, 0.002, 0.008 + 0.012 * doubt)
        ),
        noise_grain=rng.uniform(1.5, 5),
        disparity_step=sometimes(0.12, log_uniform(rng, 0.001, 0.015)),
        grown=sometimes(0.55 * doubt, rng.uniform(0.2, 0.6 + 0.8 * doubt)),
        ragged=sometimes(0.02 + 0.33 * doubt, rng.uniform(0.1, 0.45 + 0.4 * doubt)),
        blur=sometimes(0.08 + 0.25 * doubt, rng.uniform(0.3, 1.0 + 0.3 * doubt)),
        edge_dropout=has_holes * sometimes(0.7, rng.random()),
        patch_dropout=has_holes * sometimes(0.6, log_uniform(rng, 0.005, 0.15)),
        speckle_dropout=has_holes * sometimes(0.6, log_uniform(rng, 0.002, 0.1)),
    )


def _cast_shadows(rng: Rng, sensor_m: Image, magnification: float) -> None:
    """Background that a depth camera beside the colour camera can't see."""
    view = np.rot90(sensor_m, int(rng.integers(4)))
    disparity_px = np.nan_to_num(1 / view) * (3 * magnification * log_uniform(rng, 1, 12))
    seen_at = np.arange(view.shape[1], dtype=np.float32) + disparity_px
    view[seen_at < np.maximum.accumulate(seen_at, 1) - 0.7 * magnification] = np.nan


def _add_thin_obstacle(rng: Rng, low_m: Image, truth_m: Image) -> Image:
    """A line one sensor pixel wide that colour doesn't show. Returns where it is."""
    line = np.zeros(low_m.shape, np.uint8)
    start, end = rng.integers(0, len(line), (2, 2))
    if chance(rng, 0.6):
        axis = rng.integers(2)
        end[axis] = start[axis]
    cv2.line(line, tuple(start.tolist()), tuple(end.tolist()), (1,))
    on_line = _enlarged(line, len(truth_m)) > 0
    depth_m = truth_m[on_line].min(initial=10) / (1 + log_uniform(rng, 0.06, 3))
    truth_m[on_line] = depth_m
    low_m[line > 0] = depth_m * (1 + rng.normal(0, 0.005 * rng.random(), line.sum()))
    return on_line


def _enlarged(image: Image, size: int) -> Image:
    return cv2.resize(image, (size, size), interpolation=cv2.INTER_NEAREST_EXACT)


def _measure(rng: Rng, sensor: Sensor, truth_m: Image, doubt: float) -> Image:
    if chance(rng, 0.45 * doubt):  # The calibration is a little out.
        length_px = sensor.magnification * rng.uniform(0, 0.55 + 0.95 * doubt)
        truth_m = shifted(truth_m, offset(rng, length_px), cv2.INTER_NEAREST)
    return sensor.measure(truth_m, rng)


def _guide(rng: Rng, rgb: Image, magnification: float, gain: float) -> Image:
    unreliable = max(0.0, 1 - gain)
    if chance(rng, (0.03 if gain <= 1 else 0.015) + 0.5 * unreliable):
        rgb = shifted(rgb, offset(rng, magnification * rng.uniform(1.7, 4)), cv2.INTER_LINEAR)
    elif chance(rng, 0.25 + 0.75 * unreliable):
        length_px = rng.uniform(0, 0.8 + magnification * unreliable)
        rgb = shifted(rgb, offset(rng, length_px), cv2.INTER_LINEAR)
    return photograph(rng, rgb)


def sensor_sample(rng: Rng, rgb: Image, truth_m: Image, size: int) -> Sample:
    gain = _draw_gain(rng)
    doubt = float(np.clip((gain - 1) / 2, 0, 1))
    magnification = _draw_magnification(rng)
    # With no margin to crop, the sensor's grid lines up with the network's cells.
    window = draw_window(rng, truth_m.shape, size if chance(rng, 0.4) else size + MARGIN_PX)
    rgb, truth_m = rgb[window], truth_m[window].copy()
    sensor = _draw_sensor(rng, magnification, doubt)
    low_m = _measure(rng, sensor, truth_m, doubt)
    obstacle = _add_thin_obstacle(rng, low_m, truth_m) if chance(rng, 0.08 + 0.12 * doubt) else None
    sensor_m = _enlarged(low_m, len(truth_m))
    magnification = len(truth_m) / len(low_m)
    if chance(rng, 0.15):
        _cast_shadows(rng, sensor_m, magnification)
    rgb = _guide(rng, rgb, magnification, gain)
    if magnification <= 4 and chance(rng, 0.06):  # The driver has registered and enlarged it.
        if chance(rng, 0.3):
            sensor_m = blurred(sensor_m, 0.3 * magnification)
        magnification = 1.0
    window = draw_window(rng, truth_m.shape, size)
    sample = make_sample(rgb[window], sensor_m[window], truth_m[window], magnification, gain)
    if obstacle is not None:
        sample.weight[obstacle[window] & (sample.weight > 0)] = 4 * ORDINARY_WEIGHT
    return sample
