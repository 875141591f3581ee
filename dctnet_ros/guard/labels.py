"""Why each pixel has or lacks a value."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Label(IntEnum):
    NO_DATA = 0
    MEASURED = 1
    FILLED = 2
    EDGE_REMOVED = 3
    TOO_CLOSE = 4
    NO_RETURN = 5


NO_DATA, MEASURED, FILLED, EDGE_REMOVED, TOO_CLOSE, NO_RETURN = map(np.uint8, Label)


class Guarded(NamedTuple):
    depth_m: NDArray[np.float32]
    """NaN wherever it can't be trusted."""
    labels: NDArray[np.uint8]
    confidence: NDArray[np.float32]
    """0 where there is no depth."""
