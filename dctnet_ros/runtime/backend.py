"""The contract that every back end keeps, and the part of it that they share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.errors import BackendError, DctnetError
from dctnet_ros.model.signature import GraphInputs

Feeds = dict[str, NDArray[Any]]
"""The graph's input tensors by name."""

Runner = Callable[[Feeds], NDArray[np.float32]]
"""Runs the graph at one size."""

Precision = Literal["fp16", "fp32"]

MAX_CPU_THREADS = 8
_MIN_SIDE = 16  # The paper's attention block needs 15 pixels.


class Size(NamedTuple):
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"

    def padded(self, multiple: int) -> "Size":
        """The size at which a graph runs for frames of this one."""
        return Size(*(math.ceil(max(side, _MIN_SIDE) / multiple) * multiple for side in self))


class Backend(Protocol):
    """Runs a model's graph, for one caller at a time."""

    name: str
    reason: str
    """Why this back end was chosen, and what it runs on."""
    on_gpu: bool
    precision: Precision
    """Of the latest frame's convolutions. Depth and the solve are always in fp32."""
    activity: str | None
    """Slow work that holds up the current call, such as an engine build. Any thread may read it."""

    def __call__(self, inputs: GraphInputs) -> NDArray[np.float32]:
        """H×W finite metres for any size, valid until the next call, or a BackendError."""


class FixedSizeBackend(ABC):
    """A Backend that compiles the graph for the frame's size, and again when that changes."""

    name: str
    on_gpu: bool

    def __init__(self, reason: str, size_multiple: int) -> None:
        self.reason = reason
        self.precision: Precision = "fp32"
        self.activity: str | None = None
        self._size_multiple = size_multiple
        self._runners: dict[Size, Runner] = {}

    @abstractmethod
    def _compile(self, size: Size) -> Runner: ...

    def __call__(self, inputs: GraphInputs) -> NDArray[np.float32]:
        height, width = inputs.depth_m.shape
        size = Size(width, height).padded(self._size_multiple)
        try:
            depth_m = self.prepare(size)(as_feeds(inputs, size))[:height, :width]
        except DctnetError:
            raise
        except Exception as error:  # The three libraries' errors share no narrower base.
            raise BackendError(f"{self.name} failed at {size}: {one_line(error)}") from error
        if not np.isfinite(depth_m).all():
            raise BackendError(f"{self.name} gave depth that is not finite")
        return depth_m

    def prepare(self, size: Size) -> Runner:
        """Compile for a padded size, unless that is the one in use."""
        if size not in self._runners:
            self._runners.clear()  # Memory then holds one size's buffers, never two.
            self._runners[size] = self._compile(size)
        return self._runners[size]


def precisions_for(architecture: str) -> tuple[Precision, ...]:
    """Fastest first. The paper's convolutions carry absolute depth, which fp16 would round."""
    return ("fp32",) if architecture == "paper" else ("fp16", "fp32")


def as_feeds(inputs: GraphInputs, size: Size) -> Feeds:
    """The graph's tensors, with each image's bottom and right edges repeated out to `size`."""
    return {
        name: _padded(value, size)
        if isinstance(value, np.ndarray)
        else np.full(1, value, np.float32)
        for name, value in inputs._asdict().items()
    }


def one_line(error: Exception) -> str:
    return " ".join(str(error).split())


def _padded(image: NDArray[Any], size: Size) -> NDArray[Any]:
    rows, columns = size.height - image.shape[0], size.width - image.shape[1]
    if rows or columns:
        image = np.pad(image, [(0, rows), (0, columns), (0, 0)][: image.ndim], mode="edge")
    return np.ascontiguousarray(image)
