"""The real-time network's first layers, which give features for each cell."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dctnet_ros.model.cells import CELL, SAMPLES, Cells


class DepthStem(nn.Module):
    """Features of depth differences alone, so they are the same at any distance and in float16."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.depth = nn.Conv2d(SAMPLES, channels, 1)
        self.measured = nn.Conv2d(1, channels, CELL, stride=CELL, bias=False)
        self.conditions = nn.Conv2d(4, channels, 1, bias=False)
        self.depth.weight.data *= 2.5
        self.measured.weight.data -= self.measured.weight.data.mean((2, 3), keepdim=True)

    def forward(
        self, cells: Cells, measured: Tensor, magnification: Tensor, gain: Tensor
    ) -> Tensor:
        """The scalars are B×1×1×1."""
        scalars = (magnification.clamp(1, 16).log() - 1.3, gain - 1, gain.clamp(max=1) - 1)
        conditions = [cells.spread.log() + 3, *(s.expand_as(cells.spread) for s in scalars)]
        features = self.depth(cells.samples) + self.measured(measured.unsqueeze(1))
        return torch.relu(self.conditions(torch.cat(conditions, 1)) + features)


class ColourStem(nn.Module):
    """Colour edges over the local contrast, so dim and bright images give the same features."""

    NOISE_FLOOR = 0.005
    mean_filter: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.kernel = nn.Parameter(0.1 * torch.randn(channels, 1, CELL + 2, 3 * (CELL + 2)))
        self.register_buffer("mean_filter", torch.ones(1, channels, 1, 1) / channels, False)
        self.scale = nn.Conv2d(1, channels, 1, bias=False)
        nn.init.constant_(self.scale.weight, 0.6)

    def forward(self, rgb: Tensor, strength: Tensor) -> Tensor:
        """`rgb` is B×H×W×3 in 0–255. A `strength` (B×1×1×1) of 0 gives exact zeros."""
        kernel = torch.unflatten(self.kernel, 3, (-1, 3))
        edges_only = (kernel - kernel.mean((2, 3), keepdim=True)).flatten(3) / 256
        # Reading the colours interleaved, as they arrive, saves a transposition.
        interleaved = rgb.flatten(2).unsqueeze(1)
        edges = functional.conv2d(interleaved, edges_only, None, (CELL, 3 * CELL), (1, 3))
        energy = functional.conv2d(edges * edges, self.mean_filter).float()
        energy = functional.avg_pool2d(energy, 3, 1, 1, count_include_pad=False)
        normalised: Tensor = edges * self.scale(strength / (energy + self.NOISE_FLOOR**2).sqrt())
        return normalised
