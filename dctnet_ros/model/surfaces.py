"""The real-time network's head: each pixel chooses between surfaces made of measurements."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from dctnet_ros.model.cells import CELL, CLOSE, FLAT_RANGE, PIXELS, SAMPLES, Cells

SAME_SURFACE = 0.01
"""Under the guard, candidates further apart than this in log depth are chosen between."""
ROUGH = 0.06
"""Sensor noise alone keeps a cell's spread under this."""
_DECISIVE = 1e6


class Choice(NamedTuple):
    """A pixel lies on its cell's near surface, the far one, or at its own measurement.

    Tensors are B×16×h×w, and depths are in the units of `Cells.samples`.
    """

    cells: Cells
    near: Tensor
    far: Tensor
    """One channel each."""
    relief: Tensor
    """The pixel's height on either surface."""
    far_logit: Tensor
    own_logit: Tensor
    trust_logit: Tensor
    """Log odds that the guarded answer lies on a real surface."""

    def log_depth(self, guard: Tensor) -> Tensor:
        """A `guard` (B×1×1×1) of 0 blends the candidates, which errs least but floats at edges."""
        gap, spread = self.far - self.near, self.cells.spread
        on_far = _share(self.far_logit, guard * (gap.abs() * spread - SAME_SURFACE))
        on_own = _share(self.own_logit, guard * (spread - ROUGH))
        surface = on_far * gap + self.near + self.relief
        return (surface + on_own * (self.cells.pixels - surface)) * spread + self.cells.centre

    def depth_m(self, guard: Tensor) -> Tensor:
        """B×H×W. Under the guard, pixels keep to one surface, or are negated."""
        # Nothing can float where there is one surface, so a lone measurement is never doubted.
        doubt = guard * (self.cells.spread > ROUGH).float()
        sign = (self.trust_logit * (1e20 * doubt) + (1 - doubt)).clamp(-1, 1)  # `sign` is slower.
        return functional.pixel_shuffle(self.log_depth(guard).exp() * sign, CELL).flatten(0, 1)


def _share(logit: Tensor, excess: Tensor) -> Tensor:
    """A probability that hardens to 0 or 1 as `excess` rises above 0."""
    return torch.sigmoid(logit * (1 + _DECISIVE * excess.relu()))


def _quiet(layer: nn.Conv2d) -> nn.Conv2d:
    for parameter in layer.parameters():
        parameter.data *= 0.1
    return layer


class Levels(nn.Module):
    """Two weighted means of the close measurements, each over a learned band of depth."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weights = _quiet(nn.Conv2d(channels, 2 * CLOSE, 1))

    def forward(self, features: Tensor, close: Tensor, side: Tensor, narrowness: Tensor) -> Tensor:
        """`side` and `narrowness` have a channel for each surface, as the result does."""
        close = close.unsqueeze(1)
        band = (side.unsqueeze(2) + narrowness.unsqueeze(2) * close) * close
        weights = torch.sigmoid(self.weights(features).float().unflatten(1, (2, CLOSE)) + band)
        return (weights * close).sum(2) / (weights.sum(2) + 1e-3)


class SurfaceHead(nn.Module):
    """Colour and depth reach each pixel's choice directly, past the cell's narrow features."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.controls = _quiet(nn.Conv2d(channels, 5, 1))
        self.get_parameter("controls.bias").data[:2] = torch.tensor([-0.3, 0.3])
        self.levels = Levels(channels)
        self.relief = _quiet(nn.Conv2d(channels, PIXELS, 1))
        self.slope = _quiet(nn.Conv2d(SAMPLES, PIXELS, 1, bias=False))
        self.polarity = nn.Conv2d(channels, channels, 1)
        self.colour_vote = nn.Conv2d(channels, PIXELS, 1, bias=False)
        self.depth_vote = nn.Conv2d(SAMPLES, PIXELS, 1, bias=False)
        self.far = nn.Conv2d(channels, PIXELS, 1)
        self.own = nn.Conv2d(channels, PIXELS, 1)
        self.trust = nn.Conv2d(channels, PIXELS, 1)

    def forward(self, features: Tensor, cells: Cells, colour: Tensor) -> Choice:
        side, narrowness, sloped = self.controls(features).float().split([2, 2, 1], 1)
        near, far = self.levels(features, cells.close, 16 * side, 16 * narrowness).chunk(2, 1)
        relief = self.relief(features).float() * (0.1 * (FLAT_RANGE / cells.spread).sqrt())
        relief = relief + self.slope(cells.samples).float() * torch.sigmoid(sloped)
        votes = _louder(self.colour_vote, self.polarity(features) * colour)
        far_logit = self.far(features) + (_louder(self.depth_vote, cells.samples) + votes)
        logits = far_logit.float(), self.own(features).float(), self.trust(features).float()
        return Choice(cells, near, far, relief, *logits)


def _louder(vote: nn.Conv2d, inputs: Tensor) -> Tensor:
    """Logits must grow large, so these layers learn at four times the rate."""
    return functional.conv2d(inputs, 4 * vote.weight)
