"""Damaged messages give an image or an InputError, and nothing else.

For a longer search: DCTNET_FUZZ_ROUNDS=100000 pytest test/camera/test_fuzz.py
"""

import contextlib
import copy
import os
import random

import numpy as np
import pytest
from camera.messages import (
    DEPTH_M,
    DEPTH_MM,
    RGB,
    RVL_PAYLOAD,
    color_encodings,
    compressed,
    depth_header,
    image,
    stored,
)

from dctnet_ros.camera.codecs import COLOR_ENCODINGS, DEPTH_ENCODINGS, decode_color, decode_depth
from dctnet_ros.errors import InputError

ROUNDS = int(os.environ.get("DCTNET_FUZZ_ROUNDS", 200))
SEEDS = {
    "rgb8": image(RGB, "rgb8", padding=1),
    "nv12": image(color_encodings()["nv12"], "nv12"),
    "32FC1": image(DEPTH_M, "32FC1"),
    "jpeg": compressed(stored(RGB, "JPEG"), "rgb8; jpeg compressed bgr8"),
    "bmp": compressed(stored(RGB, "BMP"), "bmp"),
    "tiff": compressed(stored(DEPTH_M, "TIFF"), "tiff"),
    "colour tiff": compressed(stored(RGB, "TIFF"), "bayer_rggb8; tiff compressed "),
    "png": compressed(depth_header(1e4, -1e3) + stored(DEPTH_MM, "PNG"), "32FC1; compressedDepth"),
    "rvl": compressed(depth_header(1e4, -1e3) + RVL_PAYLOAD, "32FC1; compressedDepth rvl"),
}


def damaged(message, rng):
    message, data = copy.copy(message), bytearray(message.data)
    for _ in range(rng.randrange(4)):
        at = rng.randrange(min(len(data), rng.choice([40, 200, 5000])))
        data[at] = rng.choice([0, 1, 2, 3, 4, 255, rng.randrange(256)])
    message.data = bytes(data[: rng.randrange(len(data))] if rng.random() < 0.2 else data)
    if hasattr(message, "step"):
        message.encoding = rng.choice([*COLOR_ENCODINGS, *DEPTH_ENCODINGS])
        for field in rng.sample(["width", "height", "step", "is_bigendian"], 3):
            setattr(message, field, rng.choice([0, 1, 2, 3, 4, 8, 97, 2**32 - 1]))
    return message


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")
@pytest.mark.parametrize("name", SEEDS)
def test_damage_is_decoded_or_refused(name):
    rng = random.Random(name)
    for _ in range(ROUNDS):
        message = damaged(SEEDS[name], rng)
        with contextlib.suppress(InputError):
            rgb = decode_color(message)
            assert (rgb.dtype, rgb.shape[2:]) == (np.uint8, (3,))
        with contextlib.suppress(InputError):
            depth_m = decode_depth(message)
            assert (depth_m.dtype, depth_m.ndim) == (np.float32, 2)
            assert not (depth_m[np.isfinite(depth_m)] <= 0).any()
