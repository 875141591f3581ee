"""Small scenes, networks that are wrong on purpose, and the guard's rule stated on its own."""

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter, maximum_filter, minimum_filter

from dctnet_ros.guard.limits import Limits
from dctnet_ros.guard.stages import guard
from dctnet_ros.model.signature import Answer
from dctnet_ros.registration.holes import fill_holes
from dctnet_ros.registration.registrar import Registrar

GREY = 140


def noisy(depth_m, seed=0, share=0.003):
    return np.float32(depth_m * np.random.default_rng(seed).normal(1, share, np.shape(depth_m)))


def enlarged(image, magnification):
    size = [round(side * magnification) for side in image.shape[1::-1]]
    return cv2.resize(np.float32(image), size, interpolation=cv2.INTER_NEAREST_EXACT)


def painted(depth_m, magnification, colours=None):
    """A grey picture in which each depth that `colours` names has a colour of its own."""
    rgb = np.full((*depth_m.shape, 3), GREY)
    for value_m, colour in (colours or {}).items():
        rgb[depth_m == value_m] = colour
    return enlarged(rgb, magnification).astype(np.uint8)


def near(depth_m, value_m):
    return np.abs(depth_m / value_m - 1) < 0.02


BAD_NETWORKS = {
    "erodes": lambda depth_m, px: maximum_filter(depth_m, 2 * round(3 * px) + 1),
    "dilates": lambda depth_m, px: minimum_filter(depth_m, 2 * round(3 * px) + 1),
    "blurs": lambda depth_m, px: gaussian_filter(depth_m, 2 * px),
    "shifts": lambda depth_m, px: np.roll(depth_m, round(2 * px), (0, 1)),
    "overshoots": lambda depth_m, px: 1.04 * depth_m,
    "babbles": lambda depth_m, px: np.random.default_rng(0).uniform(0.3, 6, depth_m.shape),
    "breaks": lambda depth_m, px: np.resize([np.nan, -1, 0, np.inf, 2], depth_m.shape),
}


def copies(depth_m, px):
    return depth_m


def guarded(rgb, depth_m, network=copies, confidence=1.0, calibration=None, **limits):
    """The guard's output for that network's answer, and the registered pair."""
    pair = Registrar()(rgb, depth_m, calibration)
    filled = fill_holes(pair.depth_m)
    answer_m = network(filled.depth_m, pair.magnification)
    answer = Answer(answer_m, np.broadcast_to(confidence, answer_m.shape))
    return guard(answer, pair, filled, Limits(**limits), dense=False), pair


def erased(depth_m, pair, behind=0.03):
    """How many measurements the output sees through, and shows nowhere within two sensor pixels."""
    reach, count = int(np.ceil(2 * pair.magnification)), 0
    behind = np.broadcast_to(behind, depth_m.shape)
    for y, x in np.argwhere(depth_m > (1 + behind) * pair.depth_m):
        around_m = depth_m[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1]
        count += not (np.abs(around_m / pair.depth_m[y, x] - 1) <= behind[y, x] / 2).any()
    return count
