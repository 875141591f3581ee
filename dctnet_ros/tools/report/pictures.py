"""Errors and edges of depth as RGB images. Pixels with no truth are black."""

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import is_known, resample
from dctnet_ros.registration.holes import Depth, fill_nearest
from dctnet_ros.tools.evaluate.metrics import outlines

Rgb = NDArray[np.uint8]


def error_picture(depth_m: Depth, truth_m: Depth, largest_m: float) -> Rgb:
    """The error as it is scored: purple is none, and yellow is `largest_m` or more."""
    filled = np.nan_to_num(fill_nearest(resample(depth_m, truth_m.shape)))
    known = is_known(truth_m)
    shares = np.where(known, np.minimum(np.abs(filled - truth_m) / largest_m, 1), 0)
    bgr = cv2.applyColorMap((255 * shares).astype(np.uint8), cv2.COLORMAP_VIRIDIS)
    return np.asarray(bgr[..., ::-1] * known[..., None])


def edge_picture(rgb: Rgb, depth_m: Depth) -> Rgb:
    """The colour image, with the edges of depth drawn on it in magenta."""
    picture = rgb.copy()
    edges = cv2.dilate(outlines(depth_m), np.ones((2, 2), np.uint8))
    picture[edges > 0] = (255, 0, 255)
    return picture
