"""The sizes of the real-time network. Importing this needs no PyTorch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sizes:
    """Stored with the weights. A pair is channels, and residual blocks."""

    fine: tuple[int, int] = (32, 1)
    """On the grid of cells. The next two are at a half and a quarter of its size."""
    middle: tuple[int, int] = (32, 1)
    coarse: tuple[int, int] = (64, 2)
    coupled_blocks: int = 1
    solved_channels: int = 16
    review: tuple[int, int] | None = None
    """Of a `Review`, on a grid of 2×2 pixels. It is too slow for a CPU."""
    fits_colour: bool = True
    """Whether the solve also follows a `ColourFit`, which needs cells as large as sensor pixels."""
    neighbours: int = 12
    """How many sensor pixels around a cell its surfaces are made of, up to 24."""
    max_magnification: float = 4.0
    """At this magnification a cell is one sensor pixel, and the grid gets no finer."""
    tile_margin_px: int = 32
    """See `Contract`."""


SIZES = {
    "default": Sizes(),
    "large": Sizes((48, 1), (64, 2), (96, 3), review=(32, 4), tile_margin_px=0),
}
