"""The real-time network's head: the surfaces that it makes of measurements, and its choice."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dctnet_ros.model.cells import CELL, PIXELS
from dctnet_ros.model.layers import Float32Module, Readout, Vote, channel_sum
from dctnet_ros.model.levels import Levels, Sum
from dctnet_ros.model.network import Choice
from dctnet_ros.model.reader import FEATURES, NOISE_WIDTHS, SAMPLE_SCALE, Cells

ONE_SURFACE = 0.01
"""Candidates within this in log depth, and the noise, may be blended under the guard."""
_BAND_SCALE = 16 / SAMPLE_SCALE  # A band's terms must grow large.


class Interpolation(Float32Module):
    """Bilinear enlargement of each cell's value to its 16 pixels."""

    kernel: Tensor

    def __init__(self) -> None:
        super().__init__()
        centres = (torch.arange(CELL) + 0.5) / CELL - 0.5
        taps = (1 - (centres[:, None] - torch.arange(-1, 2)).abs()).relu()
        kernel = torch.einsum("ai,bj->abij", taps, taps).reshape(PIXELS, 1, 3, 3)
        self.register_buffer("kernel", kernel, persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        for axis in (2, 3):  # A slope goes on past the border.
            first, second, before_last, last = (
                values.select(axis, at).unsqueeze(axis) for at in (0, 1, -2, -1)
            )
            values = torch.cat([2 * first - second, values, 2 * last - before_last], axis)
        return functional.conv2d(values, self.kernel)


class _Votes(nn.Sequential):
    def __init__(self, channels: int, count: int) -> None:
        super().__init__(Vote(channels, count), Levels(signed=True))


class Surface(nn.Module):
    """A weighted mean of the candidates in a learned band of depth, with a small correction."""

    def __init__(self, channels: int, candidates: int, side: float) -> None:
        super().__init__()
        self.weights = _Votes(channels, candidates)
        self.controls = nn.Sequential(Readout(channels, 4), Levels(signed=True))
        self.get_parameter("controls.0.bias").data[0] = side
        self.get_parameter("weights.0.bias").data[:] = -1

    def forward(self, features: Tensor, cells: Cells) -> Tensor:
        side, narrowness, correction, gate = self.controls(features).float().chunk(4, 1)
        slope = _BAND_SCALE * side + _BAND_SCALE / SAMPLE_SCALE * narrowness * cells.candidates
        weights = torch.sigmoid(self.weights(features).float() + slope * cells.candidates)
        mean = channel_sum(weights * cells.candidates) / (channel_sum(weights) + 1e-6)
        # The gate lets a plane come out exactly flat.
        level: Tensor = mean / SAMPLE_SCALE + correction * torch.sigmoid(4 * gate - 1)
        return cells.middle + cells.spread * level


class SurfaceHead(nn.Module):
    """Makes a near and a far surface, and weighs them against each pixel's own measurement."""

    def __init__(self, channels: int, solved_channels: int, candidates: int) -> None:
        super().__init__()
        self.near = Surface(channels, candidates, side=-0.3)
        self.far = Surface(channels, candidates, side=0.3)
        self.interpolation = Interpolation()
        self.controls, self.side = _Votes(channels, 3), _Votes(channels, PIXELS)
        self.colour_vote, self.with_colour = _Votes(solved_channels, PIXELS), Sum()
        self.depth_vote, self.with_depth = _Votes(FEATURES, PIXELS), Sum()
        self.own = _Votes(channels, PIXELS)
        self.trust = nn.Sequential(Readout(channels, PIXELS), Levels(signed=True))
        self.get_parameter("own.0.bias").data[:] = -2
        self.get_parameter("trust.0.bias").data[:] = 2

    def forward(self, features: Tensor, solved: Tensor, cells: Cells) -> Choice:
        near_level, far_level = self.near(features, cells), self.far(features, cells)
        near, gap = self.interpolation(near_level), self.interpolation(far_level - near_level)
        follow, keep, rely = self.controls(features).float().chunk(3, 1)
        past_near = cells.own - near
        off_near, off_far = past_near.abs(), (past_near - gap).abs()
        votes = self.with_colour(self.side(features), self.colour_vote(solved))
        votes = self.with_depth(votes, self.depth_vote(cells.features))
        far_logit = votes.float() + (follow / cells.spread) * (off_near - off_far)
        off_both = torch.minimum(off_near, off_far)
        own_logit = self.own(features).float() + (4 * keep / cells.spread) * off_both
        trust = self.trust(features).float() + (rely / 4) * far_logit.detach().abs()
        alike = ONE_SURFACE + NOISE_WIDTHS * cells.noise
        apart = (far_level - near_level).abs() - alike
        return Choice(near, gap, cells.own, far_logit, own_logit, apart, alike, trust.sigmoid())
