"""The real-time network's two ends: what it sees of depth, and the surfaces that it makes of it."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from dctnet_ros.model.cells import CELL, NEIGHBOURS, OWN_PIXELS, PIXELS, CellSampler
from dctnet_ros.model.layers import Float32Module, Readout, Vote
from dctnet_ros.model.network import Choice

SMOOTHINGS = ((1.0, 1.0), (2.0, 2.0), (4.5, 4.5), (2.5, 0.45), (0.45, 2.5))
"""Widths in cells, down and across. The last two run along an upright or a level edge."""
PLACES = [*OWN_PIXELS, *NEIGHBOURS]
FEATURES = len(PLACES) + len(SMOOTHINGS) + 3
LEAST_NOISE = 2e-4
NOISE_WIDTHS = 3
"""Standard deviations within which depths may differ by noise alone."""
ONE_SURFACE = 0.01
"""Candidates within this in log depth, and the noise, may be blended under the guard."""
_SLOW = 0.1  # One step of the optimiser would otherwise move all depth by millimetres.
_BAND_SCALE = 16  # A band's terms must grow large.


class Cells(NamedTuple):
    """Log depth on the B×…×h×w grid of cells."""

    middle: Tensor
    own: Tensor
    """The cell's 16 pixels. Only these two know the absolute distance."""
    noise: Tensor
    spread: Tensor
    """The range of depth around the cell, plus the noise: the unit of the next two."""
    candidates: Tensor
    """What surfaces are means of: measurements and their smoothings, less `middle`."""
    features: Tensor
    """The same at any distance, and safe in float16."""


def _line_fits(size: int, widths: Tensor) -> Tensor:
    """For each width, the matrix that smooths along an axis and leaves a slope as it is."""
    index = torch.arange(size, device=widths.device).float()
    distance = index - index[:, None]
    weights = torch.exp(-0.5 * (distance / widths.reshape(-1, 1, 1)) ** 2)
    weights = weights * (weights > 1e-6)  # Denormal numbers are slow.
    weights = weights / weights.sum(2, keepdim=True)
    mean = (weights * distance).sum(2, keepdim=True)
    variance = (weights * (distance - mean) ** 2).sum(2, keepdim=True)
    return weights * (1 - mean * (distance - mean) / variance)


class Smoothings(Float32Module):
    widths: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("widths", torch.tensor(SMOOTHINGS).T, persistent=False)

    def forward(self, log_depth: Tensor) -> Tensor:
        rows = _line_fits(log_depth.shape[2], self.widths[0])
        columns = _line_fits(log_depth.shape[3], self.widths[1])
        return rows @ (log_depth @ columns.transpose(1, 2))


class CellReader(nn.Module):
    """Surfaces may be made of the `neighbours` nearest sensor pixels."""

    def __init__(self, neighbours: int) -> None:
        super().__init__()
        self.sampler = CellSampler(PLACES)
        self.smoothings = Smoothings()
        self.scale_error = nn.Parameter(torch.zeros(()))
        """In log depth. Fine-tuning on a real sensor learns it."""
        self._neighbours = neighbours
        self.candidate_count = neighbours + len(SMOOTHINGS) + 3

    def forward(self, depth_m: Tensor, noise: Tensor, magnification: Tensor) -> Cells:
        middle, read = self.sampler(depth_m, magnification)
        own = read[:, :PIXELS]
        noise = noise[:, None, CELL // 2 :: CELL, CELL // 2 :: CELL] + LEAST_NOISE
        samples = read - middle
        spread = samples.abs().amax(1, keepdim=True) + NOISE_WIDTHS * noise
        samples = samples / spread
        mean = own.mean(1, keepdim=True)
        smooth = self.smoothings(mean)
        levels = torch.cat([smooth, mean], 1)
        bumps = torch.tanh((levels[:, 1:] - levels[:, :1]) / (noise + spread / 50))
        # Each is centred on its usual value.
        sizes = [(spread / noise).log() - 2.5, 0.7 * noise.log() + 4, 0.5 * spread.log() + 1.5]
        features = torch.cat([samples, bumps, *sizes], 1)
        # The cell's last pixel comes just before the neighbours.
        nearby = samples[:, PIXELS - 1 : PIXELS + self._neighbours]
        levels = ((torch.cat([levels, middle], 1) - middle) / spread).clamp(-1, 1)
        error = _SLOW * self.scale_error
        return Cells(
            middle - error, own - error, noise, spread, torch.cat([nearby, levels], 1), features
        )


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


class Surface(nn.Module):
    """A weighted mean of the candidates in a learned band of depth, with a small correction."""

    def __init__(self, channels: int, candidates: int, side: float) -> None:
        super().__init__()
        self.weights = Vote(channels, candidates)
        self.controls = Readout(channels, 4)
        self.get_parameter("controls.bias").data[0] = side
        self.get_parameter("weights.bias").data[:] = -1

    def forward(self, features: Tensor, cells: Cells) -> Tensor:
        side, narrowness, correction, gate = self.controls(features).float().chunk(4, 1)
        band = (_BAND_SCALE * side + _BAND_SCALE * narrowness * cells.candidates) * cells.candidates
        weights = torch.sigmoid(self.weights(features).float() + band)
        total = weights.sum(1, keepdim=True) + 1e-6
        mean = (weights * cells.candidates).sum(1, keepdim=True) / total
        # The gate lets a plane come out exactly flat.
        level: Tensor = mean + correction * torch.sigmoid(4 * gate - 1)
        return cells.middle + cells.spread * level


class SurfaceHead(nn.Module):
    """Makes a near and a far surface, and weighs them against each pixel's own measurement."""

    def __init__(self, channels: int, solved_channels: int, candidates: int) -> None:
        super().__init__()
        self.near = Surface(channels, candidates, side=-0.3)
        self.far = Surface(channels, candidates, side=0.3)
        self.interpolation = Interpolation()
        self.controls = Vote(channels, 3)
        self.side = Vote(channels, PIXELS)
        self.colour_vote = Vote(solved_channels, PIXELS, bias=False)
        self.depth_vote = Vote(FEATURES, PIXELS, bias=False)
        self.own = Vote(channels, PIXELS)
        self.trust = Readout(channels, PIXELS)
        self.get_parameter("own.bias").data[:] = -2
        self.get_parameter("trust.bias").data[:] = 2

    def forward(self, features: Tensor, solved: Tensor, cells: Cells) -> Choice:
        near_level, far_level = self.near(features, cells), self.far(features, cells)
        near, far = self.interpolation(near_level), self.interpolation(far_level)
        follow, keep, rely = self.controls(features).float().chunk(3, 1)
        off_near, off_far = (cells.own - near).abs(), (cells.own - far).abs()
        off_both = torch.minimum(off_near, off_far)
        votes = self.side(features) + self.colour_vote(solved) + self.depth_vote(cells.features)
        far_logit = votes.float() + (follow / cells.spread) * (off_near - off_far)
        own_logit = self.own(features).float() + (4 * keep / cells.spread) * off_both
        trust = self.trust(features).float() + (rely / 4) * far_logit.detach().abs()
        alike = ONE_SURFACE + NOISE_WIDTHS * cells.noise
        apart = (far_level - near_level).abs() - alike, off_both - alike
        return Choice(near, far, cells.own, far_logit, own_logit, *apart, torch.sigmoid(trust))
