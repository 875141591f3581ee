"""Small images of a frame, all through one distortion-free lens, for tracking."""

from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.lens import Camera, Floats
from dctnet_ros.jit import compiled

Real = np.float32
Image: TypeAlias = NDArray[Any]
"""Of float32."""

LEVELS = 3
DEPTH, GREY = range(2)
_PIXELS = 80 * 60
_THUMBNAIL_PIXELS = 320 * 240


class Level(NamedTuple):
    images: Image
    """Inverse depth and brightness, at `DEPTH` and `GREY`. NaN where nothing is known."""
    lens: tuple[Real, ...]
    """fx, fy, cx, cy."""

    @property
    def inverse_depth(self) -> Image:
        return np.asarray(self.images[DEPTH])


def thumbnail(rgb: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The small copy of a colour image that tracking and self-alignment share."""
    return np.asarray(cv2.resize(rgb, _thumbnail_size(rgb.shape[1], rgb.shape[0])), np.uint8)


@lru_cache(maxsize=4)
def thumbnail_camera(color: Camera) -> Camera:
    return color.scaled(*_thumbnail_size(color.width, color.height))


def _thumbnail_size(width: int, height: int) -> tuple[int, int]:
    scale = min(1.0, (_THUMBNAIL_PIXELS / (width * height)) ** 0.5)
    return max(1, round(width * scale)), max(1, round(height * scale))


class Pyramids:
    """Colour is turned to face as depth does. It keeps its own viewpoint and its own instant."""

    def __init__(self, rig: Calibration) -> None:
        depth, color = rig.depth, thumbnail_camera(rig.color)
        shrink = (depth.width * depth.height / _PIXELS) ** 0.5
        coarsest = 2 ** (LEVELS - 1)
        size = (
            coarsest * max(1, round(n / shrink / coarsest)) for n in (depth.width, depth.height)
        )
        self.camera = depth.pinhole().scaled(*size)
        (fx, _, cx), (_, fy, cy), _ = self.camera.K
        self._lenses = [
            tuple(np.array([fx / n, fy / n, (cx + 0.5) / n - 0.5, (cy + 0.5) / n - 0.5], Real))
            for n in 2 ** np.arange(LEVELS)
        ]
        rays = np.dstack([self.camera.rays(), np.ones((self.camera.height, self.camera.width))])
        self._depth_block = max(1, round(shrink))
        self._depth_map = _shrunk(depth.project(rays), self._depth_block)
        block = round(color.focal_px / self.camera.focal_px)
        self._grey_block = max(1, min(block, color.width, color.height))
        self._grey_map = _shrunk(color.project(rays @ rig.R.T), self._grey_block)

    def __call__(self, thumbnail: NDArray[np.uint8], depth_m: Image) -> list[Level]:
        """The finest level comes first."""
        grey: Image = cv2.cvtColor(thumbnail, cv2.COLOR_RGB2GRAY).astype(np.float32)
        scale = 1 / self._grey_block
        grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        grey = _warped(grey, self._grey_map)
        inverse = _warped(_block_means(depth_m, self._depth_block, True), self._depth_map)
        images = [np.array([inverse, grey])]
        for _ in range(LEVELS - 1):  # One lies above the other, and their heights are even.
            _, height, width = images[-1].shape
            halved = _block_means(images[-1].reshape(-1, width), 2, False)
            images.append(halved.reshape(2, height // 2, width // 2))
        return list(map(Level, images, self._lenses))


def _shrunk(pixels: Floats, block: int) -> Image:
    """The same places in an image of block means."""
    places = np.nan_to_num((pixels + 0.5) / block - 0.5, nan=-2).clip(-2, 1e4)
    return np.asarray(places.round(3), np.float32)


def _warped(image: Image, places: Image) -> Image:
    warped = cv2.remap(image, places, None, cv2.INTER_LINEAR, None, cv2.BORDER_CONSTANT, np.nan)
    return np.asarray(warped, np.float32)


@compiled
def _block_means(image: Image, block: int, invert: bool) -> Image:
    """The mean of each block's finite values, or of their inverses."""
    height, width = max(1, image.shape[0] // block), max(1, image.shape[1] // block)
    means = np.empty((height, width), np.float32)
    sums, counts = np.empty(image.shape[1], np.float32), np.empty(image.shape[1], np.float32)
    for y in range(height):
        sums[:], counts[:] = 0, 0
        for row in range(y * block, min((y + 1) * block, image.shape[0])):
            line = image[row]
            for x in range(line.size):
                known = abs(line[x]) < np.inf
                value = np.float32(1) / line[x] if invert else line[x]
                sums[x] += value if known else np.float32(0)
                counts[x] += np.float32(known)
        for x in range(width):
            total = count = np.float32(0)
            for column in range(x * block, min((x + 1) * block, sums.size)):
                total, count = total + sums[column], count + counts[column]
            means[y, x] = total / count
    return means
