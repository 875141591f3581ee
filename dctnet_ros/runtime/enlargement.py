"""Enlarges the network's answer from its own grid to the output's."""

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import read_only
from dctnet_ros.jit import compiled
from dctnet_ros.model.signature import Answer
from dctnet_ros.parallel import in_bands
from dctnet_ros.registration.holes import Depth
from dctnet_ros.registration.runs import find_runs, row_of_flags
from dctnet_ros.runtime.votes import Colours, closest, corners, difference, rise_of_slope, say_of

_CLIFF = np.float32(1.02)
"""Between neighbours further apart than this ratio, a blend would float in mid-air."""


def enlarge(
    answer: Answer, shape: tuple[int, ...], blend: bool, rgbs: tuple[Colours, Colours] | None = None
) -> Answer:
    """Bilinear, but on a cliff the sides vote. Unless `blend`, each pixel there takes one side.

    `rgbs` is the colour image at the small size and at the large. It helps to choose the side.
    """
    if answer.refined_m.shape == shape:
        return answer
    small = [np.ascontiguousarray(image, np.float32) for image in answer]
    enlarged = Answer(*(np.asarray(cv2.resize(image, shape[::-1]), np.float32) for image in small))
    colours = map(read_only, rgbs or (None, None))
    rows, columns = map(_first_pixels, small[0].shape, shape)
    in_bands(_steepen, len(rows) - 1, blend, *small, *colours, rows, columns, enlarged.refined_m)
    return enlarged


def _first_pixels(samples: int, pixels: int) -> NDArray[np.intp]:
    """The first pixel past each sample's centre. The borders belong to the gaps beside them."""
    first = np.ceil((np.arange(samples) + 0.5) * pixels / samples - 0.5).astype(np.intp)
    first[-1], first[0] = pixels, 0
    return first


@compiled
def _steepen(
    start: int,
    stop: int,
    blend: bool,
    small_m: Depth,
    confidence: Depth,
    small_rgb: Colours,
    rgb: Colours,
    rows: NDArray[np.intp],
    columns: NDArray[np.intp],
    large_m: Depth,
) -> None:
    gaps = len(columns) - 1
    is_cliff, ends = row_of_flags(gaps)
    down, across = len(rows) / large_m.shape[0], len(columns) / large_m.shape[1]
    for y in range(max(start, 0), stop):
        for x in range(gaps):
            corners_m = corners(small_m, y, x)
            is_cliff[x] = max(corners_m) > min(corners_m) * _CLIFF
        for run in range(find_runs(is_cliff, ends)):
            for x in range(max(ends[2 * run], 0), ends[2 * run + 1]):
                corners_m, chances = corners(small_m, y, x), corners(confidence, y, x)
                if max(corners_m) - min(corners_m) < 2 * rise_of_slope(small_m, y, x):
                    continue  # It is a steep slope.
                for row in range(max(rows[y], 0), rows[y + 1]):
                    for column in range(max(columns[x], 0), columns[x + 1]):
                        below = (row + 0.5) * down - 0.5 - y
                        right = (column + 0.5) * across - 0.5 - x
                        total_m = votes = np.float32(0)
                        for corner in range(4):
                            i, j = corner // 2, corner % 2
                            levels = difference(rgb, (row, column), small_rgb, (y + i, x + j))
                            say = say_of((below - i, right - j), levels, chances[corner])
                            total_m, votes = total_m + say * corners_m[corner], votes + say
                        mean_m = total_m / votes
                        large_m[row, column] = mean_m if blend else closest(corners_m, mean_m)
