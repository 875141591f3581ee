"""A map of a colour image's edges, and how well lines of points lie on them.

The map is H×W×2: each edge's strength, times the cosine and the sine of twice its direction. In
that form, the many directions of a texture cancel out.
"""

from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.lens import Floats
from dctnet_ros.jit import compiled
from dctnet_ros.motion.pyramid import Image

EdgeMap: TypeAlias = NDArray[np.int16]

_GRADIENT_NOISE = np.float32(12)
_NEIGHBOURHOOD_PX = 15
_UNIT = np.float32(1000)


def edge_map(rgb: NDArray[np.uint8]) -> EdgeMap:
    """Strength is relative to the neighbourhood's: about 1 in a texture, and 2 on a lone edge."""
    across, down = (cv2.Sobel(rgb, cv2.CV_16S, *axis).reshape(-1) for axis in ((1, 0), (0, 1)))
    tensor = _structure(across, down)
    usual = cv2.blur(tensor[2].reshape(rgb.shape[:2]), (_NEIGHBOURHOOD_PX, _NEIGHBOURHOOD_PX))
    return _relative(tensor, usual.reshape(-1)).reshape(*rgb.shape[:2], 2)


@compiled
def _structure(across: Image, down: Image) -> Image:
    """3×N, over the three channels: Σx² − y², Σ2xy, and the gradient's size."""
    tensor = np.empty((3, across.size // 3), np.float32)
    for i in range(across.size // 3):
        xx = xy = yy = np.float32(0)
        for channel in range(3):
            x, y = np.float32(across[3 * i + channel]), np.float32(down[3 * i + channel])
            xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
        tensor[0, i], tensor[1, i], tensor[2, i] = xx - yy, xy + xy, np.sqrt(xx + yy)
    return tensor


@compiled
def _relative(tensor: Image, usual: Image) -> EdgeMap:
    edges = np.empty(2 * usual.size, np.int16)
    for i in range(usual.size):
        size = tensor[2, i] + _GRADIENT_NOISE
        gain = _UNIT * np.sqrt(size / (usual[i] + _GRADIENT_NOISE)) / (size * size)
        edges[2 * i] = np.int32(gain * tensor[0, i])
        edges[2 * i + 1] = np.int32(gain * tensor[1, i])
    return edges


@compiled
def profiles(edges: EdgeMap, pixels: Floats, normals: Floats, offsets_px: Floats) -> Floats:
    """N×M: the strength of an edge with each point's normal, at offsets along that normal."""
    height, width = edges.shape[:2]
    strengths = np.zeros((len(pixels), len(offsets_px)))
    for i in range(len(pixels)):
        x, y = normals[i, 0], normals[i, 1]
        cosine, sine = (x * x - y * y) / _UNIT, 2 * x * y / _UNIT
        for k in range(len(offsets_px)):
            u, v = pixels[i, 0] + offsets_px[k] * x, pixels[i, 1] + offsets_px[k] * y
            if 0 <= u < width - 1 and 0 <= v < height - 1:
                for row in (np.uint32(v), np.uint32(v + 1)):
                    for column in (np.uint32(u), np.uint32(u + 1)):
                        value = cosine * edges[row, column, 0] + sine * edges[row, column, 1]
                        strengths[i, k] += (1 - abs(u - column)) * (1 - abs(v - row)) * value
    return strengths


@compiled
def survey(edges: EdgeMap, pixels: Floats, normals: Floats, moves_px: Floats, reach: int) -> Image:
    """The points' mean strength on a grid of two moves, each taken −`reach` to `reach` times.

    `moves_px` is N×2×2: for each point, a column for the grid's rows and one for its columns.
    """
    height, width = edges.shape[:2]
    grid, values = np.zeros((2 * reach + 1, 2 * reach + 1), np.float32), edges.reshape(-1)
    scale = 1 / (_UNIT * len(pixels))
    for i in range(len(pixels)):
        x, y = normals[i, 0], normals[i, 1]
        cosine, sine = np.float32((x * x - y * y) * scale), np.float32(2 * x * y * scale)
        right, down = moves_px[i, 0, 1], moves_px[i, 1, 1]
        for row in range(len(grid)):
            u = pixels[i, 0] + 0.5 + moves_px[i, 0, 0] * (row - reach) - right * reach
            v = pixels[i, 1] + 0.5 + moves_px[i, 1, 0] * (row - reach) - down * reach
            line = grid[row]
            for column in range(line.size):
                if (u >= 0) & (u < width) & (v >= 0) & (v < height):
                    at = np.uint32(2 * (int(v) * width + int(u)))
                    line[column] += cosine * values[at] + sine * values[at + np.uint32(1)]
                u, v = u + right, v + down
    return grid
