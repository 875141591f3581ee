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
    tile_margin_px = 0

    def contract(self) -> Contract:
        return Contract(*(getattr(self, name) for name in Contract._fields))

    def allows_int8(self) -> bool:
        """Whether it clips each layer's result to a range that `LEVELS` levels can span."""
        return False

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
    gap: Tensor
    """From the near surface to the far one."""
    own: Tensor
    far_logit: Tensor
    own_logit: Tensor
    far_is_apart: Tensor
    """Above 0 where a blend of the two surfaces would float, so that the guard must choose."""
    alike: Tensor
    """How far from the surface the pixel's own measurement may be, and still be blended."""
    confidence: Tensor

    def log_depth(self, guard: Tensor | float) -> Tensor:
        surface = self.near + self.gap * _share(self.far_logit, self.far_is_apart, guard)
        to_own = self.own - surface
        return surface + to_own * _share(self.own_logit, to_own.detach().abs() - self.alike, guard)


def _share(logit: Tensor, is_apart: Tensor, guard: Tensor | float) -> Tensor:
    """A probability that, under the guard, hardens to 0 or 1."""
    return torch.sigmoid(logit * ((_DECISIVE * guard) * is_apart).clamp(min=1))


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
    """B×16×h×w to B×H×W. ONNX Runtime takes far longer over `pixel_shuffle`."""
    batch, _, height, width = cells.shape
    rows = cells.reshape(-1, CELL, height * width).transpose(1, 2)
    rows = rows.reshape(batch, CELL, height, CELL * width).transpose(1, 2)
    return rows.reshape(batch, CELL * height, CELL * width)


def as_cells(image: Tensor) -> Tensor:
    return functional.pixel_unshuffle(image.unsqueeze(1), CELL)
