"""The arrays that the pipeline takes, and its limits on their size."""

from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.errors import InputError
from dctnet_ros.jit import compiled

Pixel = TypeVar("Pixel", bound=np.generic)

INVALID_COUNT = 0xFFFF
"""Some drivers send this, and not 0, where 16-bit depth is unknown."""
MAX_SIDE = 8192
MAX_PIXELS = 1 << 25  # Just above 8K video.
PAST_THE_LIMIT = f"past the limit of {MAX_SIDE} pixels a side and {MAX_PIXELS // 10**6} megapixels"


def check_size(width: int, height: int, what: str = "the image") -> None:
    """Refuse an empty or oversized image. Call this before allocating for it."""
    if width < 1 or height < 1:
        raise InputError(f"{what} is empty ({width}x{height})")
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise InputError(f"{what} is {width}x{height}, {PAST_THE_LIMIT}")


def checked_rgb(rgb: NDArray[Any]) -> NDArray[np.uint8]:
    """`rgb` as a contiguous H×W×3 uint8 array, copied only if it must be."""
    rgb = np.asarray(rgb)
    if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
        raise InputError(f"colour must be HxWx3 uint8, not {rgb.dtype} of shape {rgb.shape}")
    check_size(rgb.shape[1], rgb.shape[0], "the colour image")
    return np.ascontiguousarray(rgb)


def to_metres(depth: NDArray[Any], unit_m: float = 0.001) -> NDArray[np.float32]:
    """A fresh h×w float32 array from uint16 counts of `unit_m`, or from float metres.

    Zero, negative values and the largest count become NaN. ±Inf is kept (REP 117).
    """
    depth = np.asarray(depth)
    if depth.ndim == 3 and depth.shape[2] == 1:
        depth = depth[..., 0]
    is_counts = depth.dtype.kind == "u" and depth.dtype.itemsize == 2
    if depth.ndim != 2 or not (is_counts or depth.dtype.kind == "f"):
        raise InputError(
            "depth must be HxW uint16 millimetres or float32 metres,"
            f" not {depth.dtype} of shape {depth.shape}"
        )
    check_size(depth.shape[1], depth.shape[0], "the depth image")
    if not 0 < unit_m < np.inf:
        raise InputError(f"the depth unit must be a positive number of metres, not {unit_m}")
    with np.errstate(all="ignore"):
        depth_m = depth.astype(np.float32, order="C")
    per_metre, invalid = (1 / unit_m, INVALID_COUNT) if is_counts else (1, 0)
    _scale_and_mark_unknown(depth_m.reshape(-1), np.float32(per_metre), np.float32(invalid))
    return depth_m


@compiled
def _scale_and_mark_unknown(
    values: NDArray[np.float32], per_metre: np.float32, invalid: np.float32
) -> None:
    for i in range(values.size):
        value = values[i] / per_metre
        is_valid = (value > 0 or value == -np.inf) and values[i] != invalid
        values[i] = value if is_valid else np.float32(np.nan)


def is_known(depth_m: NDArray[np.float32]) -> NDArray[np.bool_]:
    return (depth_m > 0) & (depth_m < np.inf)


def resample(image: NDArray[Pixel], shape: tuple[int, ...]) -> NDArray[Pixel]:
    """The same view at another size, by centre-aligned nearest neighbour."""
    if image.shape[:2] == shape[:2]:
        return np.ascontiguousarray(image)
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(np.intp)
        for old, new in zip(image.shape[:2], shape[:2], strict=True)
    )
    return gather(image, rows, columns)


def gather(
    image: NDArray[Pixel], rows: NDArray[np.intp], columns: NDArray[np.intp]
) -> NDArray[Pixel]:
    """`image[rows][:, columns]`, but quicker. No index may be negative or past the image."""
    channels = image[0, 0].size
    elements = (columns[:, None] * channels + np.arange(channels)).astype(np.uint32).ravel()
    gathered = np.empty((rows.size, columns.size, *image.shape[2:]), image.dtype)
    source, target = (
        each.reshape(len(each), -1).view(f"u{image.itemsize}")
        for each in (np.ascontiguousarray(image), gathered)
    )
    _gather(source, rows, elements, target)
    return gathered


@compiled
def _gather(
    source: NDArray[Any], rows: NDArray[np.intp], columns: NDArray[np.uint32], target: NDArray[Any]
) -> None:
    for y in range(rows.size):
        samples, line = source[rows[y]], target[y]
        if y and rows[y] == rows[y - 1]:
            above = target[y - 1]
            for x in range(line.size):
                line[x] = above[x]
        else:
            for x in range(line.size):
                line[x] = samples[columns[x]]


def read_only(rgb: NDArray[np.uint8] | None) -> NDArray[np.uint8]:
    """One type for every image, so that a kernel is compiled once. None gives an empty image."""
    view = np.zeros((0, 0, 3), np.uint8) if rgb is None else rgb.view()
    view.flags.writeable = False
    return view


def resized(rgb: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    """Halving first keeps it free of aliasing: OpenCV's area filter is slow at other ratios."""
    while rgb.shape[1] >= 2 * size[0] and rgb.shape[0] >= 2 * size[1]:
        rgb = cv2.resize(rgb, (rgb.shape[1] // 2, rgb.shape[0] // 2))
    return rgb if rgb.shape[1::-1] == size else cv2.resize(rgb, size)
