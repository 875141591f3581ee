"""What the real-time network sees of depth, and of what the pipeline knows about the frame."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from dctnet_ros.camera.noise import MOST_NOISE
from dctnet_ros.model.cells import CELL, NEIGHBOURS, OWN_PIXELS, PIXELS, CellSampler
from dctnet_ros.model.layers import Float32Module, channel_sum
from dctnet_ros.model.levels import Levels
from dctnet_ros.model.network import Tensors, per_frame

SMOOTHINGS = ((1.0, 1.0), (2.0, 2.0), (4.5, 4.5), (2.5, 0.45), (0.45, 2.5))
"""Widths in cells, down and across. The last two run along an upright or a level edge."""
SAMPLE_SCALE = 2.0
"""What the spread of depth around a cell is scaled to."""
LEAST_NOISE = 2e-4
NOISE_WIDTHS = 3
"""Standard deviations within which depths may differ by noise alone."""
PLACES = [*OWN_PIXELS, *NEIGHBOURS]
FEATURES = len(PLACES) + len(SMOOTHINGS) + 3 + 2 + 6
"""The last are three sizes, two samples of what was measured, and the frame's conditions."""
_SLOW = 0.1  # One step of the optimiser would otherwise move all depth by millimetres.


class Cells(NamedTuple):
    """Log depth on the B×…×h×w grid of cells."""

    middle: Tensor
    own: Tensor
    """The cell's 16 pixels."""
    mean: Tensor
    """Of `own`. Only these three know the absolute distance."""
    noise: Tensor
    spread: Tensor
    """The range of depth around the cell, plus the noise: the unit of `candidates`."""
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


def _conditions(frames: Tensors) -> Tensor:
    """What is known of the whole frame, as B×6×1×1 numbers around 0."""
    gain = frames["lambda_gain"]
    colour = gain.clamp(max=1)
    of_depth = frames["magnification"].clamp(min=1).log() - 1, 6 * frames["edge_sharpness"] - 4.5
    of_colour = colour * (8 * frames["edge_agreement"] - 3), colour * 8 * frames["edge_overhang"]
    return torch.stack([*of_depth, *of_colour, gain - 1, colour - 1], 1)[..., None, None]


def _pixel_of_each_cell(image: Tensor, at: int) -> Tensor:
    return image[:, None, at::CELL, at::CELL]


class CellReader(nn.Module):
    """Surfaces may be made of the `neighbours` nearest sensor pixels."""

    def __init__(self, neighbours: int) -> None:
        super().__init__()
        self.sampler = CellSampler(PLACES)
        self.smoothings = Smoothings()
        self.levels = Levels(signed=True)
        self.scale_error = nn.Parameter(torch.zeros(()))
        """In log depth. Fine-tuning on a real sensor learns it."""
        self.candidate_count = neighbours + len(SMOOTHINGS) + 3
        self._neighbours = neighbours

    def forward(self, frames: Tensors) -> Cells:
        middle, read = self.sampler(frames["depth_m"], frames["magnification"])
        own = read[:, :PIXELS]
        noise = per_frame(frames["noise"]) + per_frame(frames["noise_per_m"]) * middle.exp()
        noise = noise.clamp(0, MOST_NOISE) + LEAST_NOISE
        samples = read - middle
        spread = samples.abs().amax(1, keepdim=True) + NOISE_WIDTHS * noise
        samples = samples * (SAMPLE_SCALE / spread)
        mean = channel_sum(own) / PIXELS
        levels = torch.cat([self.smoothings(mean), mean], 1)
        bumps = 2 * torch.tanh((levels[:, 1:] - levels[:, :1]) / (noise + spread / 50))
        # Each is centred on its usual value.
        sizes = [(spread / noise).log() - 2.5, 0.7 * noise.log() + 4, 0.5 * spread.log() + 1.5]
        measured = [_pixel_of_each_cell(frames["measured"], at) - 1 for at in (0, CELL // 2)]
        conditions = _conditions(frames).expand(-1, -1, *middle.shape[2:])
        levels = (torch.cat([levels, middle], 1) - middle) * (SAMPLE_SCALE / spread)
        levels = levels.clamp(-SAMPLE_SCALE, SAMPLE_SCALE)
        features = torch.cat([samples, bumps, *sizes, *measured, conditions], 1)
        # The cell's last pixel comes just before the neighbours.
        candidates = torch.cat([samples[:, PIXELS - 1 : PIXELS + self._neighbours], levels], 1)
        error = _SLOW * self.scale_error
        depths = middle - error, own - error, mean - error
        return Cells(*depths, noise, spread, candidates, self.levels(features))
