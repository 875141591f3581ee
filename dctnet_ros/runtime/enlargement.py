"""Enlarges the network's answer from its own grid to the output's."""

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.jit import compiled
from dctnet_ros.model.signature import Answer
from dctnet_ros.registration.holes import Depth

_CLIFF = np.float32(1.02)
"""Between neighbours further apart than this ratio, a blend would float in mid-air."""


def enlarge(answer: Answer, shape: tuple[int, ...], blend: bool) -> Answer:
    """Bilinear. Unless `blend`, each pixel on a cliff then takes the depth of one of its sides."""
    if answer.refined_m.shape == shape:
        return answer
    enlarged = Answer(*(np.asarray(cv2.resize(image, shape[::-1]), np.float32) for image in answer))
    if not blend:
        rows, columns = map(_first_pixels, answer.refined_m.shape, shape)
        _steepen(np.ascontiguousarray(answer.refined_m), rows, columns, enlarged.refined_m)
    return enlarged


def _first_pixels(samples: int, pixels: int) -> NDArray[np.intp]:
    """The first pixel past each sample's centre. The borders belong to the gaps beside them."""
    first = np.ceil((np.arange(samples) + 0.5) * pixels / samples - 0.5).astype(np.intp)
    first[-1], first[0] = pixels, 0
    return first


@compiled
def _steepen(
    small_m: Depth, rows: NDArray[np.intp], columns: NDArray[np.intp], large_m: Depth
) -> None:
    for y in range(len(rows) - 1):
        for x in range(len(columns) - 1):
            corners = small_m[y, x], small_m[y, x + 1], small_m[y + 1, x], small_m[y + 1, x + 1]
            if max(corners) > min(corners) * _CLIFF:
                for row in range(rows[y], rows[y + 1]):
                    for column in range(columns[x], columns[x + 1]):
                        large_m[row, column] = _closest(corners, large_m[row, column])


@compiled
def _closest(options_m: tuple[np.float32, ...], to_m: np.float32) -> np.float32:
    best_m = options_m[0]
    for option_m in options_m:
        best_m = option_m if abs(option_m - to_m) < abs(best_m - to_m) else best_m
    return best_m
