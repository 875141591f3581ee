"""Messages as plain objects, and one scene in every encoding, made without OpenCV's converters."""

import io
import struct
from types import SimpleNamespace

import numpy as np
from PIL import Image

_Y, _X = np.mgrid[:24, :32]
RGB = np.dstack([200 - 2 * _X, 60 + 3 * _Y, 40 + _X + _Y]).astype(np.uint8)
GREY = RGB[..., 0]
DEPTH_MM = np.where((_X + _Y) % 7, 300 + 61 * _X + 257 * _Y, 0).astype(np.uint16)
DEPTH_M = np.where(DEPTH_MM, DEPTH_MM / 1000, np.nan).astype(np.float32)


def image(pixels, encoding, padding=0, big_endian=False, **fields):
    stored = pixels.astype(pixels.dtype.newbyteorder(">" if big_endian else "<"), order="C")
    rows = np.pad(stored.view(np.uint8).reshape(len(pixels), -1), ((0, 0), (0, padding)))
    header = {
        "height": len(pixels) * 2 // 3 if encoding.startswith("nv") else len(pixels),
        "width": pixels.shape[1],
        "step": rows.shape[1],
        "is_bigendian": big_endian,
        "data": rows.tobytes(),
    }
    return SimpleNamespace(encoding=encoding, **header | fields)


def compressed(data, label):
    return SimpleNamespace(format=label, data=data)


def stored(pixels, kind, **options):
    file = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(pixels)).save(file, kind, **options)
    return file.getvalue()


def depth_header(scale=np.nan, offset=np.nan):
    return struct.pack("<iff", 0, scale, offset)


def _yuv():
    """BT.601 with studio swing."""
    matrix = [[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]]
    yuv = RGB / 255 @ np.transpose(matrix) + (16, 128, 128)
    return np.moveaxis(np.rint(yuv).astype(np.uint8), -1, 0)


def _chroma(first, second):
    return np.dstack([first[:, ::2], second[:, ::2]]).reshape(first.shape)


def _bayer(pattern):
    channels = np.array(["rgb".index(letter) for letter in pattern]).reshape(2, 2)
    return RGB[_Y, _X, channels[_Y % 2, _X % 2]]


def color_encodings():
    """{encoding: pixels}. The mono ones show GREY, and the others RGB."""
    y, u, v = _yuv()
    alpha = np.full_like(GREY, 9)
    by_order = {
        "rgb": RGB,
        "bgr": RGB[..., ::-1],
        "rgba": np.dstack([RGB, alpha]),
        "bgra": np.dstack([RGB[..., ::-1], alpha]),
        "mono": GREY,
        **{f"bayer_{pattern}": _bayer(pattern) for pattern in ("rggb", "bggr", "gbrg", "grbg")},
    }
    return {
        **{f"{name}8": pixels for name, pixels in by_order.items()},
        **{f"{name}16": pixels.astype(np.uint16) * 256 + 128 for name, pixels in by_order.items()},
        **dict.fromkeys(("yuv422", "uyvy"), np.dstack([_chroma(u, v), y])),
        **dict.fromkeys(("yuv422_yuy2", "yuyv"), np.dstack([y, _chroma(u, v)])),
        "nv12": np.vstack([y, _chroma(u, v)[::2]]),
        "nv21": np.vstack([y, _chroma(v, u)[::2]]),
        "8UC1": GREY,
        "8UC3": by_order["bgr"],
        "8UC4": by_order["bgra"],
    }


def rvl(width, height, nibbles):
    """`nibbles` is the stream in hexadecimal, in reading order."""
    nibbles += "0" * (-len(nibbles) % 8)
    words = [int(nibbles[at : at + 8], 16) for at in range(0, len(nibbles), 8)]
    return struct.pack(f"<{2 + len(words)}I", width, height, *words)


# Worked out by hand from the format. Two zeros, three values: +1000 is 2000 = octal 3720, so
# 8 A F 3; +1 is 2; -3 is 5. Two zeros, one value: +4 is 8 = octal 10, so 8 1. Four zeros, no value.
RVL_PAYLOAD = rvl(4, 3, "23" + "8AF3" + "2" + "5" + "21" + "81" + "40")
RVL_IMAGE = np.array([[0, 0, 1000, 1001], [998, 0, 0, 1002], [0, 0, 0, 0]], np.uint16)
