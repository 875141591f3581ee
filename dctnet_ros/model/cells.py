"""Depth as the real-time network sees it: samples around each cell of 4×4 output pixels."""

from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor, nn

CELL = 4
PIXELS = CELL * CELL
CLOSE = 16
FLAT_RANGE = 0.02
"""Differences of log depth well under this count as one surface."""
MIN_SPACING_PX = 2.0

# Along either axis a sample lies at one of twelve offsets from the cell's middle pixel.
_SENSOR_STEPS = (-2, -1, 0, 1, 2)
_FOOTPRINT_SHARES = (-3 / 8, -1 / 8, 1 / 8, 3 / 8)
_PIXEL_STEPS = (-2, -1, 1)
_OFFSETS = len(_SENSOR_STEPS + _FOOTPRINT_SHARES + _PIXEL_STEPS)
_MIDDLE = 2


def _pattern() -> list[tuple[int, int]]:
    """Each sample's row and column, as indices of offsets. The `CLOSE` nearest come first."""

    def cross(*offsets: int) -> list[tuple[int, int]]:
        return [(_MIDDLE, x) for x in offsets] + [(y, _MIDDLE) for y in offsets]

    window = sorted(product(range(5), range(5)), key=lambda at: abs(complex(*at) - (2 + 2j)))
    own = (9, 10, _MIDDLE, 11)
    return [*cross(6, 7), *window[1:], *cross(5, 8), *product(own, own)]


SAMPLES = len(_pattern())


class Cells(NamedTuple):
    """Log depth on the B×…×h×w grid of cells. Only `centre` knows the absolute distance."""

    centre: Tensor
    """1 channel: the measurement at the cell's middle."""
    spread: Tensor
    """1 channel: the unit of `samples`. Their largest size, plus `FLAT_RANGE`."""
    samples: Tensor
    """Measurements less `centre`: the 5×5 sensor pixels around the cell, a cross one sensor pixel
    wide that shows where in it the cell lies, and last the cell's own pixels."""

    @property
    def close(self) -> Tensor:
        return self.samples[:, :CLOSE]

    @property
    def pixels(self) -> Tensor:
        return self.samples[:, -PIXELS:]


class CellSampler(nn.Module):
    offset_units: Tensor
    pattern: Tensor

    def __init__(self) -> None:
        super().__init__()
        kinds = (_SENSOR_STEPS, _FOOTPRINT_SHARES, _PIXEL_STEPS)
        units = torch.tensor([[at * (k == row) for k in kinds for at in k] for row in kinds])
        self.register_buffer("offset_units", units, persistent=False)
        self.register_buffer("pattern", torch.tensor(_pattern()).T, persistent=False)

    def _positions(self, size: int, magnification: Tensor) -> Tensor:
        """B×12×cells: along one axis, the pixels that each cell reads."""
        sensor, footprint, pixel = self.offset_units[..., None]
        scale = magnification.reshape(-1, 1, 1)
        offsets = scale.clamp(min=MIN_SPACING_PX) * sensor + scale.clamp(min=CELL) * footprint
        middles = torch.arange(CELL // 2, size, CELL, device=scale.device).float()
        positions = middles + torch.floor(offsets + pixel + 0.5)
        return torch.minimum(positions.clamp(min=0), middles.max() + (CELL // 2 - 1)).long()

    def forward(self, depth_m: Tensor, magnification: Tensor) -> Cells:
        """Columns are picked one by one; then whole rows are copied, which is far quicker."""
        batch, height, width = depth_m.shape
        columns = self._positions(width, magnification).reshape(batch, 1, -1)
        lines = depth_m.log().gather(2, columns.expand(batch, height, columns.shape[2]))
        lines = lines.reshape(-1, width // CELL)
        first_row = torch.arange(batch, device=depth_m.device).reshape(-1, 1, 1) * height
        rows = (first_row + self._positions(height, magnification)) * _OFFSETS

        def read(chosen: Tensor) -> Tensor:
            values = lines.index_select(0, chosen.flatten())
            return values.reshape(batch, -1, height // CELL, width // CELL)

        centre = read(rows[:, _MIDDLE] + _MIDDLE)
        samples = read(rows.index_select(1, self.pattern[0]) + self.pattern[1, :, None]) - centre
        spread = samples.abs().amax(1, keepdim=True) + FLAT_RANGE
        return Cells(centre, spread, samples / spread)
