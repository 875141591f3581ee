"""The real-time network's head: each pixel chooses between surfaces made of measurements."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from dctnet_ros.model.cells import CELL, FLAT_RANGE, NEIGHBOURS, PIXELS, Cells

SAME_SURFACE = 0.005
"""The guard lets a pixel's blend stray this far, in log depth, from its likeliest surface."""
MIN_TRUST_LOGIT = 0.0


class Choice(NamedTuple):
    """B×16×h×w each. A pixel lies on the near surface, the far one, or at its own measurement."""

    centre: Tensor
    """B×1×h×w: the log depth that the three candidates are relative to."""
    near: Tensor
    far: Tensor
    own: Tensor
    near_logit: Tensor
    far_logit: Tensor
    """Log odds against `own`."""
    trust_logit: Tensor
    """Log odds that the likeliest candidate lies on a real surface."""

    def blend(self) -> Tensor:
        """The expected depth, which has the least squared error but floats at edges."""
        on_far = torch.sigmoid(self.far_logit - self.near_logit)
        surface = self.near + on_far * (self.far - self.near)
        off_own = torch.sigmoid(torch.maximum(self.near_logit, self.far_logit))
        return self.own + off_own * (surface - self.own)

    def likeliest(self) -> Tensor:
        surface = self.near + _step(self.far_logit - self.near_logit) * (self.far - self.near)
        off_own = _step(torch.maximum(self.near_logit, self.far_logit))
        return self.own + off_own * (surface - self.own)

    def depth_m(self, guard: Tensor) -> Tensor:
        """B×H×W. With `guard` (B×1×1×1) at 1, pixels keep to one surface, or are 0."""
        likeliest = self.likeliest()
        slack = SAME_SURFACE + 100 * (1 - guard)
        relative = likeliest + torch.minimum(torch.maximum(self.blend() - likeliest, -slack), slack)
        kept = _step(self.trust_logit + (1e4 * (1 - guard) - MIN_TRUST_LOGIT))
        return functional.pixel_shuffle((self.centre + relative).exp() * kept, CELL).squeeze(1)


def _step(logit: Tensor) -> Tensor:
    return (logit > 0).float()


class Surface(nn.Module):
    """A weighted mean of the measurements on one side of a learned depth, with a little relief."""

    def __init__(self, channels: int, side: float) -> None:
        super().__init__()
        self.weights = nn.Conv2d(channels, NEIGHBOURS, 1)
        self.steepness = nn.Conv2d(channels, 1, 1)
        self.relief = nn.Conv2d(channels, PIXELS, 1)
        self.logit = nn.Conv2d(channels, PIXELS, 1)
        for convolution in (self.weights, self.steepness, self.relief):
            convolution.weight.data *= 0.1
        nn.init.zeros_(self.get_parameter("relief.bias"))
        nn.init.constant_(self.get_parameter("steepness.bias"), side * 0.3)

    def forward(
        self, features: Tensor, cells: Cells, shape: Tensor, relief_unit: Tensor
    ) -> tuple[Tensor, Tensor]:
        steepness = 16 * self.steepness(features).float()
        weights = torch.sigmoid(self.weights(features).float() + steepness * shape)
        total = weights.sum(1, keepdim=True) + 1e-3
        level = (weights * cells.neighbours).sum(1, keepdim=True) / total
        return level + relief_unit * self.relief(features).float(), self.logit(features).float()


class SurfaceHead(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.near = Surface(channels, side=-1)
        self.far = Surface(channels, side=1)
        self.trust = nn.Conv2d(channels, PIXELS, 1)

    def forward(self, features: Tensor, cells: Cells, shape: Tensor) -> Choice:
        relief_unit = 0.1 * (cells.spread * FLAT_RANGE).sqrt()
        near, near_logit = self.near(features, cells, shape, relief_unit)
        far, far_logit = self.far(features, cells, shape, relief_unit)
        trust_logit = self.trust(features).float()
        return Choice(cells.centre, near, far, cells.pixels, near_logit, far_logit, trust_logit)
