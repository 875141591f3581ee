"""Why each pixel has or lacks a value."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.jit import compiled
from dctnet_ros.registration.holes import Depth


class Label(IntEnum):
    NO_DATA = 0
    MEASURED = 1
    FILLED = 2
    EDGE_REMOVED = 3
    TOO_CLOSE = 4
    NO_RETURN = 5


NO_DATA, MEASURED, FILLED, EDGE_REMOVED, TOO_CLOSE, NO_RETURN = map(np.uint8, Label)


def label(
    refined_m: Depth, sensor_m: Depth, measured: NDArray[np.uint8], fillable: NDArray[np.bool_]
) -> tuple[Depth, NDArray[np.uint8]]:
    depth_m, labels = np.empty_like(refined_m), np.empty(refined_m.shape, np.uint8)
    images: list[NDArray[Any]] = [refined_m, sensor_m, measured, fillable, depth_m, labels]
    _label(*(image.ravel() for image in images))
    return depth_m, labels


@compiled
def _label(
    refined_m: Depth,
    sensor_m: Depth,
    measured: NDArray[np.uint8],
    fillable: NDArray[np.bool_],
    depth_m: Depth,
    labels: NDArray[np.uint8],
) -> None:
    for index in range(refined_m.size):
        # With every read made first, the choices below are vectorised.
        answer_m, raw_m = refined_m[index], sensor_m[index]
        why = FILLED if fillable[index] else NO_DATA
        why = MEASURED if measured[index] else why
        why = EDGE_REMOVED if (why != NO_DATA) & (answer_m <= np.float32(0)) else why
        why = TOO_CLOSE if raw_m == np.float32(-np.inf) else why
        why = NO_RETURN if raw_m == np.float32(np.inf) else why
        labels[index] = why
        depth_m[index] = answer_m if (why == MEASURED) | (why == FILLED) else np.float32(np.nan)
