"""Colour images, depth images and point clouds on disk."""

import io
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import cv2
import numpy as np
import tifffile
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import MAX_PIXELS, check_size, is_known, to_metres
from dctnet_ros.camera.codecs import encode_millimetres, stored_to_rgb
from dctnet_ros.camera.compression import decode_checked, decompress, decompress_depth
from dctnet_ros.errors import InputError

COLOR_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp")
DEPTH_SUFFIXES = (".png", ".tif", ".tiff", ".npy")
FARTHEST_PNG_M = 65.534  # The next value marks an invalid pixel.

_MAX_FILE_BYTES = 9 * MAX_PIXELS  # Four uncompressed 16-bit channels, and headers.
_TIFF_SIGNATURES = (b"II", b"MM")
_PLY_TYPES = {"x": "<f4", "y": "<f4", "z": "<f4", "red": "u1", "green": "u1", "blue": "u1"}

Decoded = TypeVar("Decoded")


def read_color(path: str | Path) -> NDArray[np.uint8]:
    """H×W×3 RGB as the sensor saw it: an orientation tag would part it from its depth."""
    return _read(Path(path), lambda payload: stored_to_rgb(_pixels(payload, decompress)))


def read_depth(path: str | Path, unit_m: float = 0.001) -> NDArray[np.float32]:
    """h×w metres, NaN where unknown, from integer counts of `unit_m` or from float metres."""

    def decode(payload: NDArray[np.uint8]) -> NDArray[np.float32]:
        is_array = payload[:6].tobytes() == np.lib.format.MAGIC_PREFIX
        stored = _npy_pixels(Path(path)) if is_array else _pixels(payload, decompress_depth)
        is_wide_count = stored.dtype.kind in "iu" and stored.itemsize > 1 and stored.dtype != "u2"
        if is_wide_count and stored.size and stored.max() > np.iinfo(np.uint16).max:
            return to_metres(stored * unit_m)
        return to_metres(stored.clip(0).astype(np.uint16) if is_wide_count else stored, unit_m)

    return _read(Path(path), decode)


def write_color(path: str | Path, rgb: NDArray[np.uint8]) -> None:
    _write_image(Path(path), cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), COLOR_SUFFIXES)


def write_depth(path: str | Path, depth_m: NDArray[np.float32]) -> None:
    """A PNG holds 16-bit millimetres, with 0 for unknown. A TIFF or .npy holds float metres."""
    path = Path(path)
    if path.suffix.lower() == ".npy":
        with path.open("wb") as file:
            np.save(file, depth_m.astype(np.float32))
    elif path.suffix.lower() == ".png":
        _write_image(path, _png_millimetres(path, depth_m), DEPTH_SUFFIXES)
    else:
        _write_image(path, depth_m.astype(np.float32), DEPTH_SUFFIXES)


def write_cloud(path: str | Path, cloud: NDArray[np.void]) -> None:
    """The known points of an `organised_cloud`, as a binary PLY file in metres."""
    points = cloud[np.isfinite(cloud["z"])]
    blue, green, red, _ = np.ascontiguousarray(points["rgb"]).view(np.uint8).reshape(-1, 4).T
    columns = points["x"], points["y"], points["z"], red, green, blue
    vertices = np.empty(points.size, list(_PLY_TYPES.items()))
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {points.size}"]
    for (name, kind), column in zip(_PLY_TYPES.items(), columns, strict=True):
        vertices[name] = column
        header.append(f"property {'uchar' if kind == 'u1' else 'float'} {name}")
    Path(path).write_bytes("\n".join([*header, "end_header\n"]).encode() + vertices.tobytes())


def _read(path: Path, decode: Callable[[NDArray[np.uint8]], Decoded]) -> Decoded:
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise InputError(f"the file is past the limit of {_MAX_FILE_BYTES // 10**6} MB")
        return decode(np.fromfile(path, np.uint8))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _pixels(
    payload: NDArray[np.uint8], decode: Callable[[NDArray[np.uint8]], NDArray[Any]]
) -> NDArray[Any]:
    return _tiff_pixels(payload) if payload[:2].tobytes() in _TIFF_SIGNATURES else decode(payload)


def _tiff_pixels(payload: NDArray[np.uint8]) -> NDArray[Any]:
    """As stored. OpenCV has the codecs, but always obeys the orientation tag, so that is reset."""
    damaged = InputError("the TIFF image is truncated or damaged")
    try:
        with tifffile.TiffFile(io.BytesIO(payload.data)) as tiff:
            page = tiff.pages.first
            size = int(page.imagewidth), int(page.imagelength)
            if tag := page.tags.get("Orientation"):
                upright = tiff.byteorder + tifffile.TIFF.DATA_FORMATS[tag.dtype]
                struct.pack_into(upright, payload.data, tag.valueoffset, 1)
    except Exception:  # On a damaged file, the parser raises errors of any type.
        raise damaged from None
    check_size(*size, "the TIFF image")
    return decode_checked(payload, damaged)


def _npy_pixels(path: Path) -> NDArray[Any]:
    """Mapped, so that a header which claims a huge array allocates nothing."""
    try:
        array = np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))
    except Exception as error:  # The header is Python text, which fails to parse in many ways.
        raise InputError(f"it is not a whole array of numbers: {error}") from None
    while array.ndim > 2 and array.shape[0] == 1:  # A batch of one, as networks save it.
        array = array[0]
    return array


def _png_millimetres(path: Path, depth_m: NDArray[np.float32]) -> NDArray[np.uint16]:
    millimetres = encode_millimetres(depth_m)
    if (lost_m := depth_m[is_known(depth_m) & (millimetres == 0)]).size:
        raise InputError(
            f"{path}: a PNG holds 0.001 to {FARTHEST_PNG_M} m, and {lost_m.size} pixels lie at"
            f" {lost_m.min():.4g} to {lost_m.max():.4g} m: write .tiff or .npy, or set max_range_m"
        )
    return millimetres


def _write_image(path: Path, image: NDArray[Any], suffixes: tuple[str, ...]) -> None:
    suffix = path.suffix.lower()
    if suffix not in suffixes:
        raise InputError(f"{path}: this image can be written only as {', '.join(suffixes)}")
    path.write_bytes(cv2.imencode(suffix, image)[1].data)
