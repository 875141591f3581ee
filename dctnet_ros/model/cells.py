"""Depth and colour as the real-time network sees them: in cells of 4×4 output pixels."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

CELL = 4
PIXELS = CELL * CELL
WINDOW = 5
NEIGHBOURS = WINDOW * WINDOW
MIN_SPACING_PX = 2.0
FLAT_RANGE = 0.02
"""Differences of log depth well under this count as one surface."""


class Cells(NamedTuple):
    """Log depth on the B×…×h×w grid of cells. Only `centre` knows the absolute distance."""

    centre: Tensor
    """1 channel: the measurement at the cell's middle."""
    spread: Tensor
    """1 channel: the unit of the three below. The largest difference, plus `FLAT_RANGE`."""
    pixels: Tensor
    """16 channels: each pixel's measurement, less `centre`."""
    neighbours: Tensor
    """25 channels: the 5×5 surrounding measurements, one sensor pixel apart, less `centre`."""
    footprint: Tensor
    """25 channels: a 5×5 window one sensor pixel across, which shows where in it the cell lies."""


class _SpaceToDepth(torch.autograd.Function):
    """`pixel_unshuffle` of one channel, exported as ONNX's own operator, which runs faster."""

    @staticmethod
    def forward(_context: object, image: Tensor) -> Tensor:
        return functional.pixel_unshuffle(image, CELL)

    @staticmethod
    def symbolic(graph: torch.Graph, image: torch.Value) -> object:
        return graph.op("SpaceToDepth", image, blocksize_i=CELL)  # type: ignore[attr-defined]


def _window_positions(size: int, spacing_px: Tensor) -> Tensor:
    """B×5×cells: along one axis, the pixels that each cell's window reads."""
    centres = torch.arange(CELL // 2, size, CELL, device=spacing_px.device).float()
    steps = torch.arange(WINDOW, device=spacing_px.device).float() - WINDOW // 2
    positions = centres + torch.floor(spacing_px.reshape(-1, 1, 1) * steps[:, None] + 0.5)
    return torch.minimum(positions.clamp(min=0), centres.max() + (CELL // 2 - 1)).long()


def _windows(image: Tensor, spacing_px: Tensor) -> Tensor:
    """B×H×W to B×25×h×w. Columns are picked one by one; then whole rows are copied."""
    batch, height, width = image.shape
    columns = _window_positions(width, spacing_px).reshape(batch, 1, -1)
    lines = image.gather(2, columns.expand(batch, height, columns.shape[2]))
    first_row = torch.arange(batch, device=image.device).reshape(-1, 1, 1) * height
    rows = (first_row + _window_positions(height, spacing_px)).unsqueeze(2)
    chosen = rows * WINDOW + torch.arange(WINDOW, device=image.device)[:, None]
    windows = lines.reshape(-1, width // CELL).index_select(0, chosen.flatten())
    return windows.reshape(batch, NEIGHBOURS, height // CELL, width // CELL)


def split_into_cells(depth_m: Tensor, magnification: Tensor) -> Cells:
    log_depth = depth_m.log()
    neighbours = _windows(log_depth, magnification.clamp(min=MIN_SPACING_PX))
    centre = neighbours[:, NEIGHBOURS // 2 : NEIGHBOURS // 2 + 1]
    neighbours = neighbours - centre
    pixels = _SpaceToDepth.apply(log_depth.unsqueeze(1)) - centre  # type: ignore[no-untyped-call]
    spread = torch.maximum(
        neighbours.abs().amax(1, keepdim=True), pixels.abs().amax(1, keepdim=True)
    )
    spread = spread + FLAT_RANGE
    footprint = _windows(log_depth, (magnification / WINDOW).clamp(min=1)) - centre
    return Cells(centre, spread, pixels / spread, neighbours / spread, footprint / spread)


class LinearInDepth(nn.Module):
    """Linear maps of all that a cell sees."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.pixels = nn.Conv2d(PIXELS, channels, 1)
        self.neighbours = nn.Conv2d(NEIGHBOURS, channels, 1, bias=False)
        self.footprint = nn.Conv2d(NEIGHBOURS, channels, 1, bias=False)

    def forward(self, cells: Cells) -> Tensor:
        around = self.neighbours(cells.neighbours) + self.footprint(cells.footprint)
        mapped: Tensor = around + self.pixels(cells.pixels)
        return mapped


class DepthStem(nn.Module):
    """Features of depth differences alone, so they are the same at any distance and in float16."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.depth = LinearInDepth(channels)
        self.holes = nn.Conv2d(1, channels, CELL, stride=CELL, bias=False)
        self.conditions = nn.Conv2d(4, channels, 1, bias=False)

    def forward(
        self, cells: Cells, measured: Tensor, magnification: Tensor, gain: Tensor
    ) -> Tensor:
        """The scalars are B×1×1×1."""
        scalars = (magnification.clamp(1, 16).log() - 1.3, gain - 1, gain.clamp(max=1) - 1)
        conditions = [cells.spread.log() + 3, *(s.expand_as(cells.spread) for s in scalars)]
        features = self.depth(cells) + self.holes(1 - measured.unsqueeze(1))
        return torch.relu(features + self.conditions(torch.cat(conditions, 1)))


class ColourStem(nn.Module):
    """Colour edges over the local contrast, so dim and bright images give the same features."""

    NOISE_FLOOR = 0.004

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.kernel = nn.Parameter(0.1 * torch.randn(channels, 3, CELL + 2, CELL + 2))

    def forward(self, rgb: Tensor, strength: Tensor) -> Tensor:
        """`rgb` is B×H×W×3 in 0–255. A `strength` (B×1×1×1) of 0 gives exact zeros."""
        edges_only = self.kernel - self.kernel.mean((2, 3), keepdim=True)
        edges = functional.conv2d(rgb.permute(0, 3, 1, 2), edges_only / 256, None, CELL, 1)
        contrast = edges.abs().mean(1, keepdim=True, dtype=torch.float32)
        contrast = functional.avg_pool2d(contrast, 3, 1, 1, count_include_pad=False)
        return edges * (0.5 * strength / (contrast + self.NOISE_FLOOR)).to(edges.dtype)
