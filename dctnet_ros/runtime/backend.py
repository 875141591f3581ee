"""The contract that every back end keeps, and the part of it that they share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.errors import BackendError, DctnetError, one_line
from dctnet_ros.model.signature import Answer, Contract, GraphInputs
from dctnet_ros.registration.resampling import WHOLE, Window

Feeds = dict[str, NDArray[Any]]
"""The graph's input tensors by name."""

Runner = Callable[[Feeds], Answer]
"""Runs the graph at one size."""

Precision = Literal["int8", "fp16", "fp32"]

_MIN_SIDE = 16  # The paper's attention block needs 15 pixels.


class StartError(BackendError):
    """A back end can't be made ready for this model and size. Trying again would not help."""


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
    contract: Contract
    precision: Precision
    """Of the latest frame's convolutions. Depth and the solve are always in fp32."""
    activity: str | None
    """Slow work that holds up the current call, such as an engine build. Any thread may read it."""

    def __call__(self, inputs: GraphInputs, window: Window = WHOLE) -> Answer:
        """A finite answer for any size, valid until the next call, or a BackendError.

        `window` is where measurements usually lie. Far from any, the answer may be the input.
        """


class FixedSizeBackend(ABC):
    """A Backend that compiles the graph for the frame's size, and again when that changes."""

    name: str
    on_gpu: bool

    def __init__(self, reason: str, contract: Contract) -> None:
        self.reason = reason
        self.precision: Precision = "fp32"
        self.activity: str | None = None
        self.contract = contract
        self._runners: dict[Size, Runner] = {}
        self._failures: dict[Size, str] = {}

    @abstractmethod
    def _compile(self, size: Size) -> Runner: ...

    def __call__(self, inputs: GraphInputs, window: Window = WHOLE) -> Answer:
        size = Size(*inputs.depth_m.shape[::-1]).padded(self.contract.size_multiple)
        return self._answer(inputs, size)

    def _answer(self, inputs: GraphInputs, size: Size) -> Answer:
        height, width = inputs.depth_m.shape
        run = self.prepare(size)
        try:
            answer = Answer(*(image[:height, :width] for image in run(as_feeds(inputs, size))))
        except DctnetError:
            raise
        except Exception as error:  # The three libraries' errors share no narrower base.
            raise BackendError(f"{self.name} failed at {size}: {one_line(error)}") from error
        if not all(np.isfinite(image).all() for image in answer):
            raise BackendError(f"{self.name} gave depth that is not finite")
        return answer

    def prepare(self, size: Size, compile_at: Callable[[Size], Runner] | None = None) -> Runner:
        """Compile for a padded size, unless that is the one in use or has failed before."""
        if size in self._failures:
            raise StartError(self._failures[size])
        if size not in self._runners:
            self._runners.clear()  # Memory then holds one size's buffers, never two.
            try:
                self._runners[size] = (compile_at or self._compile)(size)
            except Exception as error:
                self._failures[size] = f"{self.name} can't start at {size}: {one_line(error)}"
                raise StartError(self._failures[size]) from error
        return self._runners[size]


def precisions_for(contract: Contract) -> tuple[Precision, ...]:
    """Fastest first."""
    return ("fp16", "fp32") if contract.allows_fp16 else ("fp32",)


def as_feeds(inputs: GraphInputs, size: Size) -> Feeds:
    """Every tensor, with each image's bottom and right edges repeated out to `size`."""
    return {
        name: _padded(value, size)
        if isinstance(value, np.ndarray)
        else np.full(1, value, np.float32)
        for name, value in inputs._asdict().items()
    }


def _padded(image: NDArray[Any], size: Size) -> NDArray[Any]:
    rows, columns = size.height - image.shape[0], size.width - image.shape[1]
    image = np.ascontiguousarray(image)
    if rows or columns:
        return cv2.copyMakeBorder(image, 0, rows, 0, columns, cv2.BORDER_REPLICATE)
    return image
