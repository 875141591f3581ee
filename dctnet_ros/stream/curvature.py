"""Tells distance along the ray from Z. On a plane, 1/Z is linear in the ray's x and y."""

from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import is_known, resample
from dctnet_ros.camera.lens import Camera

_CELLS = 24  # Across the image. Each is the mean of up to _SAMPLES² pixels, which quiets the noise.
_SAMPLES = 4
_PATCHES = (8, 12)  # Cells on a side.
_LEAST_FILLED = 0.6
_CLEARLY = 1.6
_FEWEST_VOTES = 3
_MAJORITY = 3


def is_flatter_scaled(depth_m: NDArray[np.float32], camera: Camera, power: int) -> bool:
    """Whether surfaces are clearly flatter once depth is multiplied by its ray's length^`power`."""
    rays, inverse = _cells(depth_m, camera)
    lengths = np.sqrt(1 + (rays**2).sum(-1))
    cells = np.dstack([np.ones_like(inverse), rays, inverse, inverse / lengths**power])
    as_given, scaled = np.concatenate([_bends(cells, side) for side in _PATCHES]).T
    votes, objections = (scaled * _CLEARLY < as_given).sum(), (as_given * _CLEARLY < scaled).sum()
    return bool(votes >= min(_FEWEST_VOTES, max(1, scaled.size)) and votes > _MAJORITY * objections)


def _cells(depth_m: NDArray[np.float32], camera: Camera) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each cell's ray and mean inverse depth, which is NaN unless most of it is measured."""
    height, width = (min(side, _CELLS) for side in depth_m.shape)
    samples = resample(depth_m, (height * _SAMPLES, width * _SAMPLES))
    known = is_known(samples)
    with np.errstate(all="ignore"):
        filled, inverse = (
            cv2.resize(each.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA)
            for each in (known, np.where(known, 1 / samples, 0))
        )
        inverse = np.where(filled > _LEAST_FILLED, inverse / filled, np.nan)
    return _rays(camera, width, height), inverse.astype(np.float64)


@lru_cache(maxsize=1)
def _rays(camera: Camera, width: int, height: int) -> NDArray[Any]:
    return camera.scaled(width, height).rays()


def _bends(cells: NDArray[Any], side: int) -> NDArray[Any]:
    """For each patch, how far from a plane its two readings are, as a share of each."""
    rows, columns = (min(side, each) for each in cells.shape[:2])
    patches = sliding_window_view(cells, (rows, columns), (0, 1))[:: side // 4, :: side // 4]
    patches = patches.reshape(-1, cells.shape[2], rows * columns)
    usable = np.isfinite(patches).all(axis=1, keepdims=True)
    patches = np.where(usable, patches, 0)[usable.mean(axis=(1, 2)) > _LEAST_FILLED]
    basis, readings = patches[:, :3].transpose(0, 2, 1), patches[:, 3:].transpose(0, 2, 1)
    across = basis.transpose(0, 2, 1)
    errors = readings - basis @ np.linalg.solve(
        across @ basis + 1e-12 * np.eye(3), across @ readings
    )
    return np.asarray(np.sqrt((errors**2).sum(axis=1) / (readings**2).sum(axis=1)))
