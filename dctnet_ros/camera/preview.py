"""Depth as a picture."""

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.jit import compiled

_RANGE_SAMPLES = 10_000
_MIN_RANGE_RATIO = 1.1  # A flat wall stays one colour, and its noise isn't blown up.
_LEVELS = 254
_UNKNOWN = 255

_TURBO_BGR = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[:, None], cv2.COLORMAP_TURBO)
_PALETTE = np.ascontiguousarray(_TURBO_BGR[::-1, 0, ::-1], np.uint8)
_PALETTE[_UNKNOWN] = 0


def depth_range(depth_m: NDArray[np.float32]) -> tuple[float, float]:
    """Near and far limits that leave out the extreme 1 % at each end."""
    known = depth_m[np.isfinite(depth_m) & (depth_m > 0)]
    if not known.size:
        return 1.0, _MIN_RANGE_RATIO
    near_m, far_m = np.percentile(known[:: 1 + known.size // _RANGE_SAMPLES], (1, 99))
    return float(near_m), float(max(far_m, _MIN_RANGE_RATIO * near_m))


def colorize(
    depth_m: NDArray[np.float32], range_m: tuple[float, float] | None = None
) -> NDArray[np.uint8]:
    """H×W×3 RGB: red at the near end of `range_m`, blue at the far end, black where unknown."""
    near_m, far_m = range_m or depth_range(depth_m)
    picture = np.empty((*depth_m.shape, 3), np.uint8)
    flat = np.ravel(depth_m).astype(np.float32, copy=False)
    _paint(flat, float(near_m), _LEVELS / max(far_m - near_m, 1e-9), _PALETTE, picture.reshape(-1))
    return picture


@compiled
def _paint(
    depth_m: NDArray[np.float32],
    near_m: float,
    levels_per_m: float,
    palette: NDArray[np.uint8],
    picture: NDArray[np.uint8],
) -> None:
    for i in range(depth_m.size):
        level = _UNKNOWN
        if 0 < depth_m[i] < np.inf:
            level = int(min(_LEVELS, max(0.0, (depth_m[i] - near_m) * levels_per_m)))
        for channel in range(3):
            picture[3 * i + channel] = palette[level, channel]
