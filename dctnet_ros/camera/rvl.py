"""Decodes RVL (Wilson, "Fast Lossless Depth Image Compression", 2017)."""

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import check_size
from dctnet_ros.errors import InputError
from dctnet_ros.jit import compiled

_MAX_NUMBER_BITS = 30


def decode_rvl(payload: NDArray[np.uint8]) -> NDArray[np.uint16]:
    """The image in `payload`: its width, its height, then the stream, all as 32-bit words."""
    words = np.frombuffer(payload, "<u4", payload.size // 4).astype(np.uint32)
    if words.size < 2:
        raise InputError("the RVL image is truncated: it has no size")
    width, height = int(words[0]), int(words[1])
    check_size(width, height, "the RVL image")
    image = np.zeros((height, width), np.uint16)
    if not _decode_runs(words[2:], image.reshape(-1)):
        raise InputError(f"the {width}x{height} RVL image is truncated or damaged")
    return image


@compiled
def _decode_runs(words: NDArray[np.uint32], pixels: NDArray[np.uint16]) -> bool:
    """Fill zeroed `pixels`. False if the stream ends early or leaves the image or 16 bits."""
    nibble = filled = value = 0
    while filled < pixels.size:
        zeros, nibble = _read_number(words, nibble)
        count, nibble = _read_number(words, nibble)
        if zeros < 0 or count < 0 or filled + zeros + count > pixels.size:
            return False
        filled += zeros
        for _ in range(count):
            zigzag, nibble = _read_number(words, nibble)
            value += (zigzag >> 1) ^ -(zigzag & 1)
            if zigzag < 0 or not 0 < value <= 0xFFFF:
                return False
            pixels[filled] = value
            filled += 1
    return True


@compiled
def _read_number(words: NDArray[np.uint32], nibble: int) -> tuple[int, int]:
    """The number that starts at `nibble` (-1 if there is none), and where the next one starts."""
    number = shift = 0
    while nibble < 8 * words.size and shift < _MAX_NUMBER_BITS:
        bits = words[nibble >> 3] >> (28 - 4 * (nibble & 7))
        nibble += 1
        number |= (bits & 7) << shift
        if not bits & 8:
            return number, nibble
        shift += 3
    return -1, nibble
