"""Why each pixel has or lacks a value."""

from enum import IntEnum

import numpy as np


class Label(IntEnum):
    NO_DATA = 0
    MEASURED = 1
    FILLED = 2
    EDGE_REMOVED = 3
    TOO_CLOSE = 4
    NO_RETURN = 5


NO_DATA, MEASURED, FILLED, EDGE_REMOVED, TOO_CLOSE, NO_RETURN = map(np.uint8, Label)
