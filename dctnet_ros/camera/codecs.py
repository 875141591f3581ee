"""`sensor_msgs/Image` and `CompressedImage` to arrays, from any library's message objects."""

import struct
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import INVALID_COUNT, check_size, to_metres
from dctnet_ros.camera.compression import decompress, decompress_depth, unpack_zstd, zstd_header
from dctnet_ros.camera.rvl import decode_rvl
from dctnet_ros.errors import InputError
from dctnet_ros.jit import compiled


class _Layout(NamedTuple):
    dtype: str
    channels: int = 1
    to_rgb: int | None = None
    block: tuple[int, int] = (1, 1)
    """Width and height must be multiples of these."""


_NV12, _NV21 = cv2.COLOR_YUV2RGB_NV12, cv2.COLOR_YUV2RGB_NV21
_BY_CHANNEL_ORDER = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    # OpenCV names a Bayer pattern by its second row.
    "bayer_rggb": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2RGB),
}
COLOR_ENCODINGS = {
    **{f"{name}8": _Layout("u1", *rest) for name, rest in _BY_CHANNEL_ORDER.items()},
    **{f"{name}16": _Layout("u2", *rest) for name, rest in _BY_CHANNEL_ORDER.items()},
    **dict.fromkeys(("yuv422", "uyvy"), _Layout("u1", 2, cv2.COLOR_YUV2RGB_UYVY, (2, 1))),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), _Layout("u1", 2, cv2.COLOR_YUV2RGB_YUY2, (2, 1))),
    "nv12": _Layout("u1", 1, _NV12, (2, 2)),
    "nv21": _Layout("u1", 1, _NV21, (2, 2)),
    # What cv_bridge calls an OpenCV image that was given no encoding.
    "8UC1": _Layout("u1", *_BY_CHANNEL_ORDER["mono"]),
    "8UC3": _Layout("u1", *_BY_CHANNEL_ORDER["bgr"]),
    "8UC4": _Layout("u1", *_BY_CHANNEL_ORDER["bgra"]),
}
DEPTH_ENCODINGS = {
    "16UC1": _Layout("u2"),
    "mono16": _Layout("u2"),
    "32FC1": _Layout("f4"),
    "64FC1": _Layout("f8"),
}

_DEPTH_HEADER = struct.Struct("<iff")


def decode_color(message: Any) -> NDArray[np.uint8]:
    """H×W×3 RGB. It may share the message's memory."""
    message = _unpacked(message)
    if hasattr(message, "format"):
        return _decode_compressed_color(message.format, _bytes_of(message))
    layout = _layout(message.encoding, COLOR_ENCODINGS, "colour")
    return _to_rgb(_raw_pixels(message, layout), layout.to_rgb)


def decode_depth(message: Any, unit_m: float = 0.001) -> NDArray[np.float32]:
    """h×w metres, NaN where unknown and ±Inf as sent. `unit_m` is one count of 16-bit depth."""
    message = _unpacked(message)
    if hasattr(message, "format"):
        return to_metres(_decode_compressed_depth(message.format, _bytes_of(message)), unit_m)
    layout = _layout(message.encoding, DEPTH_ENCODINGS, "depth")
    return to_metres(_raw_pixels(message, layout), unit_m)


def encoding_of(message: Any) -> str:
    """What a message says of its pixels, without decoding them."""
    if _is_zstd(message):
        return zstd_header(_bytes_of(message)).encoding
    return str(getattr(message, "encoding", "") or getattr(message, "format", ""))


def encode_millimetres(depth_m: NDArray[np.floating[Any]]) -> NDArray[np.uint16]:
    """REP 118's 16UC1. What it can't hold, such as ±Inf or 70 m, becomes 0: unknown."""
    millimetres = np.empty(depth_m.shape, np.uint16)
    _round_to_millimetres(np.ravel(depth_m).astype(np.float32, copy=False), millimetres.reshape(-1))
    return millimetres


def stored_to_rgb(image: NDArray[Any]) -> NDArray[np.uint8]:
    """RGB of what `decompress` gave."""
    if image.dtype not in (np.uint8, np.uint16):
        raise InputError(f"colour must have 8 or 16 bits a channel, not {image.dtype}")
    order = "mono" if image.ndim == 2 else "bgr" if image.shape[2] == 3 else "bgra"
    return _to_rgb(image, _BY_CHANNEL_ORDER[order][1])


@compiled
def _round_to_millimetres(depth_m: NDArray[np.float32], millimetres: NDArray[np.uint16]) -> None:
    for i in range(depth_m.size):
        rounded = np.rint(depth_m[i] * np.float32(1000))
        millimetres[i] = np.int32(rounded if 0 < rounded < INVALID_COUNT else np.float32(0))


def _unpacked(message: Any) -> Any:
    return unpack_zstd(_bytes_of(message)) if _is_zstd(message) else message


def _is_zstd(message: Any) -> bool:
    return getattr(message, "format", "") == "zstd"


def _bytes_of(message: Any) -> NDArray[np.uint8]:
    return np.frombuffer(message.data, np.uint8)


def _layout(encoding: str, known: dict[str, _Layout], stream: str) -> _Layout:
    for name, layout in known.items():
        if name.lower() == encoding.lower():
            return layout
    raise InputError(f"unknown {stream} encoding {encoding!r}: use one of {', '.join(known)}")


def _raw_pixels(message: Any, layout: _Layout) -> NDArray[Any]:
    """Rows×width×channels in this machine's byte order, without the rows' padding."""
    width, height, step = int(message.width), int(message.height), int(message.step)
    name = f"the {width}x{height} {message.encoding} image"
    check_size(width, height, f"the {message.encoding} image")
    if width % layout.block[0] or height % layout.block[1]:
        raise InputError(f"{name} has an odd size, which that encoding can't hold")
    data, dtype = _bytes_of(message), np.dtype(layout.dtype)
    rows = height * 3 // 2 if layout.to_rgb in (_NV12, _NV21) else height
    row_bytes = width * layout.channels * dtype.itemsize
    if data.size == rows * row_bytes and step * height <= data.size:
        step = row_bytes  # There is no room for padding, whatever the step counts.
    if step < row_bytes:
        raise InputError(f"{name} has a step of {step} bytes, but a row takes {row_bytes}")
    if data.size < rows * step:
        raise InputError(f"{name} is truncated: {data.size} bytes of {rows * step}")
    packed = np.ascontiguousarray(data[: rows * step].reshape(rows, step)[:, :row_bytes])
    pixels = packed.view(dtype.newbyteorder(">" if message.is_bigendian else "<"))
    return pixels.astype(dtype, copy=False).reshape(rows, width, layout.channels)


def _to_rgb(pixels: NDArray[Any], conversion: int | None) -> NDArray[np.uint8]:
    if conversion is not None:
        pixels = cv2.cvtColor(pixels, conversion)
    if pixels.dtype != np.uint8:
        pixels = cv2.convertScaleAbs(pixels, alpha=255 / 65535)
    return pixels


def _decode_compressed_color(label: str, payload: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """`label` is "<original encoding>; <codec> compressed <stored encoding>", or just a codec."""
    original, _, codec = label.lower().partition(";")
    if "compresseddepth" in codec or original in ("16uc1", "32fc1"):
        raise InputError(f"the colour image's format is {label!r}, which is depth")
    image = decompress(payload)
    if original.startswith("bayer") and image.ndim == 2 and "mono" not in codec:
        return _to_rgb(image, _layout(original, COLOR_ENCODINGS, "colour").to_rgb)
    rgb = stored_to_rgb(image)
    # image_transport stores a TIFF's channels as they came, and says so by naming no order.
    stored_as = codec.partition("compressed")[2].strip() or (original if "tiff" in codec else "")
    return np.ascontiguousarray(rgb[..., ::-1]) if stored_as.startswith("rgb") else rgb


def _decode_compressed_depth(label: str, payload: NDArray[np.uint8]) -> NDArray[Any]:
    original, _, codec = label.partition(";")
    # The oldest compressedDepth names no codec, and shows only by the header before its PNG.
    has_header = "compressedDepth" in codec or payload[12:16].tobytes() == b"\x89PNG"
    if not has_header:
        return decompress_depth(payload)
    body = payload[_DEPTH_HEADER.size :]
    counts = decode_rvl(body) if codec.split()[-1:] == ["rvl"] else decompress_depth(body)
    if _layout(original.strip(), DEPTH_ENCODINGS, "depth").dtype == "u2":
        return counts
    _, scale, offset = _DEPTH_HEADER.unpack_from(payload.data)
    if not (0 < scale < np.inf and -np.inf < offset < 1):
        raise InputError(f"the compressedDepth header is damaged: A = {scale}, B = {offset}")
    with np.errstate(all="ignore"):
        return np.where(counts > 0, scale / (counts.astype(np.float32) - offset), np.float32(0))
