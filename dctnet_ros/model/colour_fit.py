"""Depth as colour predicts it: around each cell, the linear function of colour that fits best."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from dctnet_ros.model.cells import CELL, PIXELS
from dctnet_ros.model.layers import Float32Module, Readout, channel_sum
from dctnet_ros.model.levels import Levels
from dctnet_ros.model.reader import Cells

NOISE_VARIANCE = 1.3
"""In squared levels of colour. A channel that varies less than this predicts nothing."""


def _colours_by_cell(rgb: Tensor) -> Tensor:
    """B×H×W×3 to B×16×3×h×w. ONNX Runtime takes far longer over `pixel_unshuffle`."""
    batch, height, width, _ = rgb.shape
    planes = rgb.reshape(batch, -1, 3 * CELL).transpose(1, 2)
    rows = planes.reshape(batch, -1, CELL, width // CELL).transpose(1, 2)
    return rows.reshape(batch, PIXELS, 3, height // CELL, width // CELL)


def _eliminate(equations: Tensor) -> tuple[Tensor, Tensor]:
    """A step of Gaussian elimination: the first equation solved, and the others without it.

    `equations` is B×rows×columns×h×w. Both results lack the first column.
    """
    first, others = equations[:, :1, 1:] / equations[:, :1, :1], equations[:, 1:]
    return first, others[:, :, 1:] - others[:, :, :1] * first


def products(colour: Tensor, depth: Tensor, weight: Tensor | float = 1.0) -> Tensor:
    """The 20 channels whose sums over a window are the equations of a regression there."""
    known = torch.cat([torch.ones_like(depth), colour], 1)
    return ((weight * known).unsqueeze(2) * torch.cat([known, depth], 1).unsqueeze(1)).flatten(1, 2)


class Line(NamedTuple):
    """Depth as a linear function of colour. Each part is B×C×h×w."""

    slopes: Tensor
    at_black: Tensor
    mean_colour: Tensor
    variance: Tensor
    """Of the colours, times their total weight."""


class Ridge(Float32Module):
    """Ridge regression in a sliding window, as in the guided filter (He et al., 2010)."""

    identity: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("identity", torch.eye(3, 4)[..., None, None], persistent=False)

    def line(self, products: Tensor, window: int, damping: Tensor | float) -> Line:
        """`damping` is the ridge, as a share of the colours' variance."""
        sums = functional.avg_pool2d(products, window, 1, window // 2)
        sums = sums.reshape(-1, 4, 5, *products.shape[2:])
        centre, equations = _eliminate(sums)
        variance = equations[:, 0, :1] + equations[:, 1, 1:2] + equations[:, 2, 2:3]
        ridge = NOISE_VARIANCE * sums[:, 0, :1] + damping * variance
        equations = equations + self.identity * ridge.unsqueeze(1)
        for _ in range(3):
            solved, others = _eliminate(equations)
            equations = torch.cat([others, solved], 1)
        slopes, mean = equations[:, :, 0], centre[:, 0, :3]
        return Line(slopes, centre[:, 0, 3:] - channel_sum(slopes * mean), mean, variance)


class Regression(Ridge):
    """Fits the means of 3×3 cells, because a sensor pixel mixes depths as a mean mixes colours."""

    def forward(
        self, rgb: Tensor, strength: Tensor, depth: Tensor, weight: Tensor, damping: Tensor
    ) -> Tensor:
        """How far each pixel's predicted depth is from its cell's `depth`, as B×16×h×w.

        `rgb` is B×H×W×3 in 0–255, and a `strength` (B×1×1×1) of 0 ignores it. The rest are
        B×1×h×w.
        """
        colours = _colours_by_cell(rgb)
        means = channel_sum(colours.flatten(2, 3)).reshape(-1, 3, *depth.shape[2:])
        line = self.line(products(means * (strength / PIXELS), depth, weight), 3, damping)
        terms = colours * (line.slopes * strength).unsqueeze(1)
        by_colour = channel_sum(terms.flatten(0, 1)).reshape(-1, PIXELS, *depth.shape[2:])
        return by_colour + (line.at_black - depth)


class ColourFit(nn.Module):
    """Steers the regression by the network's features, and scales its result like them."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.controls = nn.Sequential(Readout(channels, 4), Levels(signed=True))
        self.regression, self.levels = Regression(), Levels(signed=True)

    def forward(self, rgb: Tensor, strength: Tensor, cells: Cells, features: Tensor) -> Tensor:
        controls = self.controls(features).float().chunk(4, 1)
        weight, shift, damping, trust = map(torch.sigmoid, controls)
        # ONNX Runtime is far slower to scale a control before it has met `spread`.
        depth = cells.mean + 1.2 * (shift * cells.spread) - 0.6 * cells.spread
        change = self.regression(rgb, strength, depth, weight + 0.01, 0.04 * damping + 0.002)
        fitted: Tensor = self.levels((change * (6 * (trust / cells.spread))).clamp(-4, 4))
        return fitted
