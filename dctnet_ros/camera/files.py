"""Colour and depth images on disk."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import MAX_PIXELS, to_metres
from dctnet_ros.camera.codecs import encode_millimetres, stored_to_rgb
from dctnet_ros.camera.compression import decompress, decompress_depth
from dctnet_ros.errors import InputError

_MAX_FILE_BYTES = 9 * MAX_PIXELS  # Four uncompressed 16-bit channels, and headers.

Decoded = TypeVar("Decoded")


def read_color(path: str | Path) -> NDArray[np.uint8]:
    """H×W×3 RGB as the sensor saw it: EXIF's rotation would part it from its depth."""
    return _read(Path(path), lambda payload: stored_to_rgb(decompress(payload)))


def read_depth(path: str | Path, unit_m: float = 0.001) -> NDArray[np.float32]:
    """h×w metres, NaN where unknown, from 16-bit counts of `unit_m` or a TIFF of float metres."""
    return _read(Path(path), lambda payload: to_metres(decompress_depth(payload), unit_m))


def write_color(path: str | Path, rgb: NDArray[np.uint8]) -> None:
    suffixes = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp")
    _write(Path(path), cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), suffixes)


def write_depth(path: str | Path, depth_m: NDArray[np.float32]) -> None:
    """Write 16-bit millimetres, with 0 for unknown."""
    _write(Path(path), encode_millimetres(depth_m), (".png", ".tif", ".tiff"))


def _read(path: Path, decode: Callable[[NDArray[np.uint8]], Decoded]) -> Decoded:
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise InputError(f"the file is past the limit of {_MAX_FILE_BYTES // 10**6} MB")
        return decode(np.fromfile(path, np.uint8))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _write(path: Path, image: NDArray[Any], suffixes: tuple[str, ...]) -> None:
    suffix = path.suffix.lower()
    if suffix not in suffixes:
        raise InputError(f"{path}: this image can be written only as {', '.join(suffixes)}")
    path.write_bytes(cv2.imencode(suffix, image)[1].data)
