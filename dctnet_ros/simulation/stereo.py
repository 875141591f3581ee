"""A stereo camera's defects: a real matcher, run on a second view of the scene."""

import cv2
import numpy as np

from dctnet_ros.simulation.fields import Image, Rng, blurred, chance, log_uniform

_DISPARITIES = 32
_MARGIN = 3
"""Disparities that are searched beyond either end of the scene's."""
_SUBPIXELS = 16


def match_stereo(rng: Rng, rgb: Image, truth_m: Image, magnification: float) -> Image:
    """Low-resolution float32 metres, NaN where the matcher found nothing."""
    height, width = (round(side / magnification) for side in truth_m.shape)
    nearness = 1 / truth_m
    widest = (_DISPARITIES - 2 * _MARGIN) / max(float(np.ptp(nearness)), 1e-6)
    baseline = min(log_uniform(rng, 8, 90) / float(np.median(nearness)), widest)
    least = baseline * float(nearness.min()) - _MARGIN
    left: Image = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    if chance(rng, 0.5):  # A projector's dots.
        dots = np.asarray(rng.random(left.shape) < 0.05 / magnification, np.float32)
        left += blurred(dots, 0.7 * magnification) * (magnification * log_uniform(rng, 40, 400))
    disparity_px = (baseline * nearness - least) * (truth_m.shape[1] / width)
    sensor_noise = log_uniform(rng, 0.4, 4)

    def photographed(view: Image) -> Image:
        view = cv2.resize(view, (width, height), interpolation=cv2.INTER_AREA)
        view = view + sensor_noise * rng.standard_normal(view.shape, dtype=np.float32)
        return cv2.convertScaleAbs(view.clip(0))

    padded = (
        cv2.copyMakeBorder(
            image, 0, 0, round(_DISPARITIES * truth_m.shape[1] / width), 0, cv2.BORDER_REFLECT
        )
        for image in (left, disparity_px)
    )
    left, disparity_px = padded
    width += _DISPARITIES
    views = photographed(left), photographed(_right_view(left, disparity_px))
    found = _matcher(rng).compute(*views)[:, _DISPARITIES:].astype(np.float32) / _SUBPIXELS
    found = np.where((found >= 0) & (found + least > 0.5), found + least, np.float32(np.nan))
    return np.asarray(baseline / found, np.float32)


def _right_view(left: Image, disparity_px: Image) -> Image:
    """What only the right camera sees is given the look of some other part of the scene."""
    rows, columns = np.indices(left.shape, dtype=np.int32)
    seen = np.full(left.shape, -1, np.float32)
    for rounded in (np.floor, np.ceil):
        lands = rounded(columns - disparity_px).astype(np.int32).clip(0)
        np.maximum.at(seen.ravel(), (rows * left.shape[1] + lands).ravel(), disparity_px.ravel())
    across, down = np.asarray(columns + seen, np.float32), np.asarray(rows, np.float32)
    view = cv2.remap(left, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.where(seen < 0, left[::-1], view)


def _matcher(rng: Rng) -> cv2.StereoSGBM:
    block = int(rng.choice((3, 5, 7, 9)))
    penalty = round(block**2 * log_uniform(rng, 2, 24))
    return cv2.StereoSGBM.create(
        0,
        _DISPARITIES,
        block,
        P1=penalty,
        P2=4 * penalty,
        disp12MaxDiff=1,
        uniquenessRatio=int(rng.integers(3, 15)),
        speckleWindowSize=int(rng.integers(20, 120)),
        speckleRange=2,
        mode=int(rng.choice((cv2.STEREO_SGBM_MODE_SGBM, cv2.STEREO_SGBM_MODE_SGBM_3WAY))),
    )
