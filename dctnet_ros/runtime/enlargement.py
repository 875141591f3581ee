"""Enlarges the network's answer from its own grid to the output's."""

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.jit import compiled
from dctnet_ros.model.signature import Answer
from dctnet_ros.parallel import in_bands
from dctnet_ros.registration.holes import Depth
from dctnet_ros.registration.runs import find_runs, row_of_flags

Colours = NDArray[np.uint8]

_CLIFF = np.float32(1.02)
"""Between neighbours further apart than this ratio, a blend would float in mid-air."""
_ALIKE_LEVELS = np.float32(16)  # Colours this far apart, over all channels, halve the weight.
_REACH = np.float32(1.5)  # In samples. Past 1, colour can choose a side anywhere between them.
_LEAST_TRUST = np.float32(0.01)


def enlarge(
    answer: Answer, shape: tuple[int, ...], blend: bool, rgbs: tuple[Colours, Colours] | None = None
) -> Answer:
    """Bilinear. Unless `blend`, each pixel on a cliff then takes the depth of one of its sides.

    `rgbs` is the colour image at the small size and at the large. It helps to choose the side.
    """
    if answer.refined_m.shape == shape:
        return answer
    small = [np.ascontiguousarray(image, np.float32) for image in answer]
    enlarged = Answer(*(np.asarray(cv2.resize(image, shape[::-1]), np.float32) for image in small))
    if not blend:
        colours = [rgb.view() for rgb in rgbs or [np.zeros((0, 0, 3), np.uint8)] * 2]
        for rgb in colours:
            rgb.flags.writeable = False  # Else a read-only image would compile a second kernel.
        rows, columns = map(_first_pixels, small[0].shape, shape)
        in_bands(_steepen, len(rows) - 1, *small, *colours, rows, columns, enlarged.refined_m)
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
            corners_m = _corners(small_m, y, x)
            is_cliff[x] = max(corners_m) > min(corners_m) * _CLIFF
        for run in range(find_runs(is_cliff, ends)):
            for x in range(max(ends[2 * run], 0), ends[2 * run + 1]):
                corners_m, chances = _corners(small_m, y, x), _corners(confidence, y, x)
                for row in range(max(rows[y], 0), rows[y + 1]):
                    for column in range(max(columns[x], 0), columns[x + 1]):
                        place = (row + 0.5) * down - 0.5 - y, (column + 0.5) * across - 0.5 - x
                        total_m = weights = np.float32(0)
                        for corner in range(4):
                            i, j, levels = corner // 2, corner % 2, np.int64(0)
                            for channel in range(3 if rgb.size else 0):
                                own = np.int64(rgb[row, column, channel])
                                levels += abs(own - np.int64(small_rgb[y + i, x + j, channel]))
                            weight = _weight(place[0] - i, place[1] - j, levels, chances[corner])
                            total_m += weight * corners_m[corner]
                            weights += weight
                        large_m[row, column] = _closest(corners_m, total_m / weights)


@compiled
def _corners(image: Depth, y: int, x: int) -> tuple[np.float32, ...]:
    return image[y, x], image[y, x + 1], image[y + 1, x], image[y + 1, x + 1]


@compiled
def _weight(down: float, across: float, levels: np.int64, chance: np.float32) -> np.float32:
    """A sample counts for more the nearer it is, the more alike in colour, and the surer."""
    nearness = (_REACH - abs(np.float32(down))) * (_REACH - abs(np.float32(across)))
    unlikeness = np.float32(levels) / _ALIKE_LEVELS
    return nearness * (chance * chance + _LEAST_TRUST) / (np.float32(1) + unlikeness * unlikeness)


@compiled
def _closest(options_m: tuple[np.float32, ...], to_m: np.float32) -> np.float32:
    best_m = options_m[0]
    for option_m in options_m:
        best_m = option_m if abs(option_m - to_m) < abs(best_m - to_m) else best_m
    return best_m
