"""What a model's graph may take, and what it gives. Importing this needs no PyTorch."""

import json
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.errors import ModelError

MAX_LAMBDA_GAIN = 4.0
GRAPH_VERSION = "1"
LEVELS = 256
LARGEST_WEIGHT = 63
"""In a CPU's integer graph. With any more, sums overflow on processors that have only AVX2."""
INTEGER_GRAPH = "int8_graph"
"""The key in a graph's metadata that holds its 8-bit version for a CPU, in Base64."""
KEEPS_FP32 = "fp32"
"""The description of each graph node that must not run in half precision."""


class GraphInputs(NamedTuple):
    """One frame. The fields name the graph's inputs, and each graph takes those that it needs.

    Each scalar enters the graph as a float32 tensor of shape [1].
    """

    rgb: NDArray[np.uint8]
    """H×W×3."""
    depth_m: NDArray[np.float32]
    """H×W, finite and positive: each pixel holds the nearest measurement."""
    measured: NDArray[np.uint8]
    """H×W: 1 where a sensor pixel covers the pixel, 0 where `depth_m` was filled in."""
    noise: float
    noise_per_m: float
    """The standard deviation of `depth_m` after fusion, as a share of it, and what a metre adds."""
    magnification: float
    """Pixels across one sensor pixel."""
    edge_sharpness: float
    edge_agreement: float
    edge_overhang: float
    """See `registration.edge_traits.EdgeTraits`."""
    lambda_gain: float
    guard: float
    """1 puts each pixel on one surface. 0 blends them, which errs least but floats at edges."""

    def cropped(self, window: tuple[slice, slice]) -> "GraphInputs":
        rgb, depth_m, measured = self.rgb[window], self.depth_m[window], self.measured[window]
        return self._replace(rgb=rgb, depth_m=depth_m, measured=measured)


class Answer(NamedTuple):
    """The graph's outputs, by name."""

    refined_m: NDArray[np.float32]
    """H×W, finite and positive."""
    confidence: NDArray[np.float32]
    """H×W, from 0 to 1: the chance that `refined_m` is within 2 % of the truth."""


class Contract(NamedTuple):
    """What a caller must know of a model. A graph holds it as metadata."""

    inputs: tuple[str, ...]
    """The fields of `GraphInputs` that it takes."""
    size_multiple: int
    max_magnification: float
    """A frame that is magnified more is reduced to this, and the answer is enlarged."""
    allows_fp16: bool
    tile_margin_px: int = 0
    """How much of its surroundings a tile of a frame needs. 0 if frames must stay whole."""

    def as_metadata(self) -> dict[str, str]:
        return {"dctnet_format": GRAPH_VERSION, "contract": json.dumps(self._asdict())}

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str]) -> "Contract":
        if (version := metadata["dctnet_format"]) != GRAPH_VERSION:
            raise ModelError(f"its format is {version!r}, which needs a newer dctnet_ros")
        fields = json.loads(metadata["contract"])
        return cls(**fields | {"inputs": tuple(fields["inputs"])})
