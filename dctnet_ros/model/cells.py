"""Depth as a real-time network sees it: samples around each cell of 4×4 pixels."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor, nn

CELL = 4
PIXELS = CELL * CELL
MIN_SPACING_PX = 2.0


class Offset(NamedTuple):
    """Along one axis, from the cell's middle pixel: the first past its centre."""

    sensor_px: int = 0
    """Never less than `MIN_SPACING_PX` each."""
    footprints: float = 0
    """Sensor pixels again, but never less than a cell each."""
    px: int = 0


Place = tuple[Offset, Offset]
"""Down, and to the right."""

MIDDLE = Offset()
_PIXEL_STEPS = [Offset(px=at - CELL // 2) for at in range(CELL)]
_SENSOR_STEPS = [Offset(sensor_px=at) for at in range(-2, 3)]
OWN_PIXELS: list[Place] = list(product(_PIXEL_STEPS, _PIXEL_STEPS))
NEIGHBOURS: list[Place] = sorted(
    product(_SENSOR_STEPS, _SENSOR_STEPS),
    key=lambda place: place[0].sensor_px ** 2 + place[1].sensor_px ** 2,
)[1:]
"""The rest of the 5×5 sensor pixels around the middle, nearest first."""


class CellSampler(nn.Module):
    """Reads log depth at the same `places` around every cell."""

    offsets: Tensor
    places: Tensor

    def __init__(self, places: Sequence[Place]) -> None:
        super().__init__()
        offsets = sorted({offset for place in places for offset in place})
        indices = [[offsets.index(offset) for offset in place] for place in places]
        self.register_buffer("offsets", torch.tensor(offsets).float().T, persistent=False)
        self.register_buffer("places", torch.tensor(indices).T, persistent=False)
        self._middle, self._offset_count = offsets.index(MIDDLE), len(offsets)

    def _positions(self, size: int, magnification: Tensor) -> Tensor:
        """B×offsets×cells: along one axis, the pixels that each cell reads."""
        sensor, footprint, pixel = self.offsets[..., None]
        scale = magnification.reshape(-1, 1, 1)
        offsets = scale.clamp(min=MIN_SPACING_PX) * sensor + scale.clamp(min=CELL) * footprint
        middles = torch.arange(CELL // 2, size, CELL, device=scale.device).float()
        positions = middles + torch.floor(offsets + pixel + 0.5)
        return torch.minimum(positions.clamp(min=0), middles.max() + (CELL // 2 - 1)).long()

    def forward(self, depth_m: Tensor, magnification: Tensor) -> tuple[Tensor, Tensor]:
        """The middle pixel (B×1×h×w), and a channel for each place.

        Whole rows are far quicker to copy than single pixels, so columns are copied as rows too.
        """
        batch, height, width = depth_m.shape
        frame = torch.arange(batch, device=depth_m.device).reshape(-1, 1, 1)
        columns = frame * width + self._positions(width, magnification)
        lines = depth_m.log().transpose(1, 2).flatten(0, 1).index_select(0, columns.flatten())
        lines = lines.reshape(batch, -1, height).transpose(1, 2).reshape(-1, width // CELL)
        rows = (frame * height + self._positions(height, magnification)) * self._offset_count

        def read(chosen: Tensor) -> Tensor:
            values = lines.index_select(0, chosen.flatten())
            return values.reshape(batch, -1, height // CELL, width // CELL)

        middle = read(rows[:, self._middle] + self._middle)
        return middle, read(rows.index_select(1, self.places[0]) + self.places[1, :, None])
