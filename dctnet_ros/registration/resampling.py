"""Registration when depth and colour show the same view."""

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import gather
from dctnet_ros.camera.lens import Floats
from dctnet_ros.jit import compiled
from dctnet_ros.registration.thin import SAME_SURFACE, restore_thin

Size = tuple[int, int]
"""Width, height."""
Window = tuple[slice, slice]
"""Rows, columns."""
WHOLE: Window = slice(None), slice(None)


class Resampling:
    """Each output pixel takes the sample under its centre."""

    def __init__(self, source: Size, output: Size, offset_px: Floats) -> None:
        self.magnification = float(np.sqrt(np.prod(np.divide(output, source))))
        self.window = WHOLE
        self._shrinks = output[0] < source[0] or output[1] < source[1]
        self._is_identity = source == output and not offset_px.any()
        axes = list(zip(source, output, offset_px, strict=True))
        self._columns, self._rows = (_sample_under_each_pixel(*axis) for axis in axes)
        self._u, self._v = (_position_of_each_sample(*axis) for axis in axes)
        in_view = (self._rows >= 0)[:, None] & (self._columns >= 0)
        in_view.flags.writeable = False
        self._in_view = None if in_view.all() else in_view

    def __call__(
        self, depth_m: NDArray[np.float32], values_m: NDArray[np.float32]
    ) -> tuple[NDArray[np.float32], NDArray[np.bool_] | None]:
        """`values_m` on the output grid, and where it is in view. It may return `values_m` itself.

        `depth_m` decides which samples are too thin to lose.
        """
        if self._is_identity:
            return values_m, None
        placed_m = self._gather(values_m)
        if self._shrinks:
            measured_m = placed_m if values_m is depth_m else self._gather(depth_m)
            missed = _nearer_than_placed(depth_m, self._u, self._v, measured_m)
            restore_thin(measured_m, missed, placed_m)
        return placed_m, self._in_view

    def _gather(self, depth_m: NDArray[np.float32]) -> NDArray[np.float32]:
        placed_m = gather(depth_m, self._rows.clip(0), self._columns.clip(0))
        placed_m[self._rows < 0] = placed_m[:, self._columns < 0] = np.nan
        return placed_m


def _sample_under_each_pixel(samples: int, pixels: int, offset_px: float) -> NDArray[np.intp]:
    """-1 where there is none."""
    index = np.floor((np.arange(pixels) + 0.5 - offset_px) * samples / pixels)
    return np.where((index >= 0) & (index < samples), index, -1).astype(np.intp)


def _position_of_each_sample(samples: int, pixels: int, offset_px: float) -> NDArray[np.float32]:
    positions = (np.arange(samples) + 0.5) * pixels / samples - 0.5 + offset_px
    return positions.clip(-1, pixels).astype(np.float32)


@compiled
def _nearer_than_placed(
    depth_m: NDArray[np.float32],
    u: NDArray[np.float32],
    v: NDArray[np.float32],
    placed_m: NDArray[np.float32],
) -> NDArray[np.float32]:
    """N×3 (u, v, z): the samples that the pixel they fall in doesn't stand for."""
    columns = np.minimum(np.maximum(u + 0.5, 0), placed_m.shape[1] - 1).astype(np.uint32)
    rows = np.minimum(np.maximum(v + 0.5, 0), placed_m.shape[0] - 1).astype(np.uint32)
    missed = np.empty((depth_m.size, 3), np.float32)
    count = 0
    for y in range(v.size):
        samples, pixels = depth_m[y], placed_m[rows[y]]
        for x in range(u.size):
            z = samples[x]
            if not pixels[columns[x]] <= z * SAME_SURFACE and z == z:
                missed[count, 0], missed[count, 1], missed[count, 2] = u[x], v[y], z
                count += 1
    return missed[:count]
