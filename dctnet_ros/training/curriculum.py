"""What the default model learns from: procedural scenes through a wide family of sensors.

A high gain comes more often with sensors whose edges are wrong, and a low one with colour that
can't be trusted.
"""

import cv2
import numpy as np

from dctnet_ros.camera.arrays import is_known, resample
from dctnet_ros.camera.noise import Noise, estimate_noise
from dctnet_ros.model.cells import CELL
from dctnet_ros.model.signature import MAX_LAMBDA_GAIN
from dctnet_ros.simulation.fields import Image, Rng, blurred, chance, log_uniform, offset, shifted
from dctnet_ros.simulation.photometry import photograph
from dctnet_ros.simulation.sensor import Sensor
from dctnet_ros.simulation.stereo import match_stereo
from dctnet_ros.training.samples import ORDINARY_WEIGHT, Sample, cropped, draw_window, make_sample


def _draw_gain(rng: Rng) -> float:
    gains = (0, rng.random(), 1, 1.5, rng.uniform(1, MAX_LAMBDA_GAIN), MAX_LAMBDA_GAIN)
    return float(rng.choice(gains, p=(0.04, 0.04, 0.69, 0.08, 0.12, 0.03)))


def _draw_magnification(rng: Rng) -> float:
    """The pipeline reduces any frame that is magnified more than a cell's side."""
    return float(rng.choice((1, 2, CELL, log_uniform(rng, 1, CELL)), p=(0.11, 0.1, 0.52, 0.27)))


def _draw_sensor(rng: Rng, magnification: float, doubt: float) -> Sensor:
    """`doubt` runs from 0 at gain 1 to 1 at gain 3."""

    def sometimes(probability: float, value: float) -> float:
        return value if chance(rng, probability) else 0.0

    has_holes = chance(rng, 0.7)
    is_stereo = magnification < 2.5 and chance(rng, 0.35)
    return Sensor(
        magnification,
        footprint=float(rng.choice((0, rng.uniform(0.3, 1), 1), p=(0.25, 0.1, 0.65))),
        mixed_share=rng.uniform(0.05, 0.8) if chance(rng, 0.6) else 1.0,
        return_falloff=rng.uniform(0, 2) if chance(rng, 0.5) else 0.0,
        noise=sometimes(0.92, log_uniform(rng, 0.0007, 0.006 if is_stereo else 0.016)),
        noise_growth=sometimes(0.5, rng.random()),
        correlated_noise=sometimes(
            1 if is_stereo else 0.16, log_uniform(rng, 0.001, 0.035 if is_stereo else 0.01)
        ),
        noise_grain=log_uniform(rng, 2.5, 16) if is_stereo else log_uniform(rng, 1.2, 6),
        disparity_step=sometimes(0.3 if is_stereo else 0.1, log_uniform(rng, 0.0005, 0.015)),
        grown=sometimes(0.03 + 0.3 * is_stereo + 0.5 * doubt, rng.uniform(0.2, 1.2 + is_stereo)),
        ragged=sometimes(0.03 + 0.6 * is_stereo + 0.3 * doubt, rng.uniform(0.1, 0.7 + is_stereo)),
        blur=sometimes(0.12 + 0.15 * doubt, log_uniform(rng, 0.3, 1.7)),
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
    on_line = resample(line, truth_m.shape) > 0
    depth_m = truth_m[on_line].min(initial=10) / (1 + log_uniform(rng, 0.04, 3))
    truth_m[on_line] = depth_m
    low_m[line > 0] = depth_m * (1 + rng.normal(0, 0.005 * rng.random(), line.sum()))
    return on_line


def _add_steep_slope(rng: Rng, truth_m: Image, magnification: float) -> None:
    """A band seen at a grazing angle, which must not be taken for a blurred edge."""
    down, across = offset(rng, 1) if chance(rng, 0.5) else ((0, 1), (1, 0))[rng.integers(2)]
    rows, columns = np.indices(truth_m.shape) - rng.uniform(0.3, 0.7) * len(truth_m)
    samples = (down * rows + across * columns) / magnification
    truth_m *= 1 + log_uniform(rng, 0.03, 0.4) * samples.clip(0, rng.uniform(5, 16))


def _measure(
    rng: Rng, rgb: Image, truth_m: Image, scale: float, doubt: float
) -> tuple[Image, Noise]:
    """The sensor's image, and the noise that the pipeline would report for it."""
    if scale <= 2.5 and chance(rng, 0.3):
        low_m, sensor = match_stereo(rng, rgb, truth_m, scale), None
    else:
        if chance(rng, 0.03 + 0.4 * doubt):  # The calibration is a little out.
            length_px = scale * rng.uniform(0, 0.55 + 0.95 * doubt)
            truth_m = shifted(truth_m, offset(rng, length_px), cv2.INTER_NEAREST)
        sensor = _draw_sensor(rng, scale, doubt)
        low_m = sensor.measure(truth_m, rng)
    return low_m, _reported_noise(rng, low_m, sensor)


def _reported_noise(rng: Rng, low_m: Image, sensor: Sensor | None) -> Noise:
    """A scene this small misleads the estimate more than a whole frame does."""
    estimate, known_m = estimate_noise(low_m), low_m[is_known(low_m)]
    if not known_m.size:
        return estimate
    depths_m = np.quantile(known_m, (0.1, 0.5, 0.9))
    noise = estimate.at(depths_m).astype(float)
    if sensor:
        actual = np.hypot(sensor.deviation_at(depths_m), log_uniform(rng, 5e-5, 6e-4))
        noise = actual * (noise / actual) ** rng.uniform(0, 0.7)
    near, middle, far = noise * np.exp(rng.normal(0, 0.12))
    per_m = np.clip((far - near) / max(np.ptp(depths_m), 1e-3), 0, middle / depths_m[1])
    return Noise(middle - per_m * depths_m[1], per_m)


def _guide(rng: Rng, rgb: Image, magnification: float, gain: float) -> Image:
    unreliable = max(0.0, 1 - gain)
    if chance(rng, 0.035 + 0.4 * unreliable):
        rgb = shifted(rgb, offset(rng, magnification * rng.uniform(1.2, 4)), cv2.INTER_LINEAR)
    elif chance(rng, 0.25 + 0.75 * unreliable):
        length_px = rng.uniform(0, 0.8 + magnification * unreliable)
        rgb = shifted(rgb, offset(rng, length_px), cv2.INTER_LINEAR)
    return photograph(rng, rgb)


def sensor_sample(rng: Rng, rgb: Image, truth_m: Image, size: int) -> Sample:
    gain = _draw_gain(rng)
    doubt = float(np.clip((gain - 1) / 1.5, 0, 1))
    truth_m = truth_m.copy()
    scale = _draw_magnification(rng)
    if chance(rng, 0.08):
        _add_steep_slope(rng, truth_m, scale)
    low_m, noise = _measure(rng, rgb, truth_m, scale, doubt)
    obstacle = _add_thin_obstacle(rng, low_m, truth_m) if chance(rng, 0.07) else None
    sensor_m = resample(low_m, truth_m.shape)
    magnification = len(truth_m) / len(low_m)
    if chance(rng, 0.15):
        _cast_shadows(rng, sensor_m, magnification)
    rgb = _guide(rng, rgb, magnification, gain)
    if chance(rng, 0.04):  # The driver has registered and enlarged it.
        if chance(rng, 0.3):
            sensor_m = blurred(sensor_m, 0.3 * magnification)
        magnification = 1.0
    sample = make_sample(rgb, sensor_m, truth_m, noise, magnification, gain)
    # Real foregrounds are often busier than their backgrounds, which looks like overhang.
    sample["edge_overhang"] += rng.normal(0.06, 0.07)
    sample["edge_agreement"] *= np.exp(rng.normal(-0.04, 0.1))
    if obstacle is not None:
        sample["weight"][obstacle & (sample["weight"] > 0)] = 3 * ORDINARY_WEIGHT
    # Depth in the colour's own view lines up with the cells. Reprojected depth does not.
    return cropped(sample, draw_window(rng, truth_m.shape, size, CELL if chance(rng, 0.65) else 1))
