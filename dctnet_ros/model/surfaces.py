"""The real-time network's head: each pixel chooses between surfaces made of measurements."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from dctnet_ros.model.cells import CELL, FLAT_RANGE, NEIGHBOURS, PIXELS, Cells, LinearInDepth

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
        """B×H×W. With `guard` (B×1×1×1) at 1, pixels keep to one surface, or are negated."""
        likeliest = self.likeliest()
        slack = SAME_SURFACE + 100 * (1 - guard)
        relative = likeliest + torch.minimum(torch.maximum(self.blend() - likeliest, -slack), slack)
        sign = 1 - 2 * guard * _step(MIN_TRUST_LOGIT - self.trust_logit)
        return functional.pixel_shuffle((self.centre + relative).exp() * sign, CELL).squeeze(1)


def _step(logit: Tensor) -> Tensor:
    return (logit > 0).float()


def _quiet(layer: nn.Module) -> nn.Module:
    for parameter in layer.parameters():
        parameter.data *= 0.1
    return layer


class Surface(nn.Module):
    """A weighted mean of the measurements in a learned band of depth, with slope and relief."""

    def __init__(self, channels: int, side: float) -> None:
        super().__init__()
        self.weights = _quiet(nn.Conv2d(channels, NEIGHBOURS, 1))
        self.controls = _quiet(nn.Conv2d(channels, 3, 1))
        self.relief = _quiet(nn.Conv2d(channels, PIXELS, 1))
        self.logit = nn.Conv2d(channels, PIXELS, 1)
        self.get_parameter("controls.bias").data[0] = 0.3 * side

    def forward(self, features: Tensor, cells: Cells, slope: Tensor) -> tuple[Tensor, Tensor]:
        side, narrowness, sloped = self.controls(features).float().chunk(3, 1)
        band = (16 * side + 16 * narrowness * cells.neighbours) * cells.neighbours
        weights = torch.sigmoid(self.weights(features).float() + band)
        total = weights.sum(1, keepdim=True) + 1e-3
        level = (weights * cells.neighbours).sum(1, keepdim=True) / total * cells.spread
        relief = self.relief(features).float() * (0.1 * (FLAT_RANGE * cells.spread).sqrt())
        depth = level + relief + slope * (torch.sigmoid(sloped) * cells.spread)
        return depth, self.logit(features).float()


class SurfaceHead(nn.Module):
    """Colour and depth reach each pixel's choice directly, past the cell's narrow features."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.near = Surface(channels, side=-1)
        self.far = Surface(channels, side=1)
        self.slope = _quiet(LinearInDepth(PIXELS))
        self.polarity = nn.Conv2d(channels, channels, 1)
        self.colour_vote = nn.Conv2d(channels, PIXELS, 1, bias=False)
        self.depth_vote = nn.Conv2d(PIXELS, PIXELS, 1, bias=False)
        self.trust = nn.Conv2d(channels, PIXELS, 1)

    def forward(self, features: Tensor, cells: Cells, colour: Tensor) -> Choice:
        slope = self.slope(cells).float()
        near, near_logit = self.near(features, cells, slope)
        far, far_logit = self.far(features, cells, slope)
        vote = self.colour_vote(self.polarity(features) * colour) + self.depth_vote(cells.pixels)
        for_far = 2 * vote.float()
        logits = near_logit - for_far, far_logit + for_far, self.trust(features).float()
        return Choice(cells.centre, near, far, cells.pixels * cells.spread, *logits)
