"""What every model's graph takes and gives. Importing this needs no PyTorch."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_LAMBDA_GAIN = 4.0

OUTPUT_NAME = "refined_m"
"""H×W float32 metres: finite, and negated where the graph's guard removed a pixel."""


class GraphInputs(NamedTuple):
    """One frame on the output grid. The fields name the graph's inputs, in order.

    Each scalar enters the graph as a float32 tensor of shape [1].
    """

    rgb: NDArray[np.uint8]
    """H×W×3."""
    depth_m: NDArray[np.float32]
    """H×W, finite and positive: each pixel holds the nearest measurement."""
    measured: NDArray[np.uint8]
    """H×W: 1 where a sensor pixel covers the pixel, 0 where `depth_m` was filled in."""
    magnification: float
    """Output pixels across one sensor pixel."""
    lambda_gain: float
    guard: float
    """1 puts each pixel on one surface or removes it. 0 blends, and answers every pixel."""


class Answer(NamedTuple):
    """The graph's outputs, by name."""

    refined_m: NDArray[np.float32]
    """H×W, finite and positive."""
    confidence: NDArray[np.float32]
    """H×W, from 0 to 1: the chance that `refined_m` is within 2 % of the truth."""
