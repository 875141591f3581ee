"""What the networks have in common."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from dctnet_ros.model.cells import CELL
from dctnet_ros.model.signature import Contract

Tensors = dict[str, Tensor]
"""A batch of `GraphInputs` by name, in float32: images are B×H×W(×3), and scalars have shape B."""

_DECISIVE = 1e6


class Network(nn.Module):
    """A depth network. `forward` is the graph of `signature.py`; `upsample` takes batches."""

    architecture: str
    inputs: tuple[str, ...]
    size_multiple: int
    max_magnification = math.inf
    allows_fp16 = True

    def contract(self) -> Contract:
        return Contract(self.inputs, self.size_multiple, self.max_magnification, self.allows_fp16)

    def config(self) -> dict[str, Any]:
        """The arguments that make another like it."""
        return {}

    def upsample(self, frames: Tensors) -> tuple[Tensor, Tensor]:
        """The fields of `Answer`, each B×H×W."""
        raise NotImplementedError

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        # TensorRT takes uint8 only as an input that is cast at once.
        batched = (part.float().unsqueeze(0) if part.ndim > 1 else part for part in inputs)
        answer = self.upsample(dict(zip(self.inputs, batched, strict=True)))
        return tuple(image.squeeze(0) for image in answer)


class Choice(NamedTuple):
    """Each pixel lies on a near surface, on a far one, or at its own measurement.

    Depths are logarithms. Tensors are B×16×h×w: a channel for each pixel of a cell.
    """

    near: Tensor
    far: Tensor
    own: Tensor
    far_logit: Tensor
    own_logit: Tensor
    far_is_apart: Tensor
    own_is_apart: Tensor
    """Above 0 where a blend with that candidate would float, so that the guard must choose."""
    confidence: Tensor

    def log_depth(self, guard: Tensor | float) -> Tensor:
        on_far = _share(self.far_logit, self.far_is_apart, guard)
        on_own = _share(self.own_logit, self.own_is_apart, guard)
        surface = self.near + on_far * (self.far - self.near)
        return surface + on_own * (self.own - surface)


def _share(logit: Tensor, is_apart: Tensor, guard: Tensor | float) -> Tensor:
    """A probability that, under the guard, hardens to 0 or 1."""
    return torch.sigmoid(logit * (1 + (_DECISIVE * guard) * is_apart.relu()))


class ChoosingNetwork(Network):
    """A network whose depth is made of measurements, between which it only chooses."""

    size_multiple = 4 * CELL

    def choose(self, frames: Tensors) -> Choice:
        raise NotImplementedError

    def upsample(self, frames: Tensors) -> tuple[Tensor, Tensor]:
        choice = self.choose(frames)
        depth_m = choice.log_depth(per_frame(frames["guard"])).exp()
        return as_image(depth_m), as_image(choice.confidence)


def per_frame(scalars: Tensor) -> Tensor:
    return scalars.reshape(-1, 1, 1, 1)


def as_image(cells: Tensor) -> Tensor:
    """B×16×h×w to B×H×W."""
    return functional.pixel_shuffle(cells, CELL).flatten(0, 1)


def as_cells(image: Tensor) -> Tensor:
    return functional.pixel_unshuffle(image.unsqueeze(1), CELL)
