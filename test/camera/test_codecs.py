import struct
import tracemalloc
import zlib

import cv2
import numpy as np
import pytest
from camera.messages import (
    DEPTH_M,
    DEPTH_MM,
    GREY,
    RGB,
    RVL_IMAGE,
    RVL_PAYLOAD,
    color_encodings,
    compressed,
    depth_header,
    image,
    rvl,
    stored,
)
from numpy.testing import assert_allclose, assert_array_equal
from rosbags.highlevel import AnyReader

from dctnet_ros.camera.codecs import COLOR_ENCODINGS, decode_color, decode_depth, encode_millimetres
from dctnet_ros.errors import InputError

RVL = "16UC1; compressedDepth rvl"


def assert_shows(rgb, expected, levels):
    assert rgb.dtype == np.uint8
    assert rgb.flags.c_contiguous
    assert_allclose(
        rgb.astype(int), np.broadcast_to(np.atleast_3d(expected), RGB.shape), atol=levels
    )


@pytest.mark.parametrize("encoding", COLOR_ENCODINGS)
@pytest.mark.parametrize(("padding", "big_endian"), [(0, False), (3, True)])
def test_every_colour_encoding_shows_the_scene(encoding, padding, big_endian):
    rgb = decode_color(image(color_encodings()[encoding], encoding, padding, big_endian))
    levels = 5 if encoding.startswith(("bayer", "yu", "uy", "nv")) else int("16" in encoding)
    assert_shows(rgb, GREY if encoding.startswith(("mono", "8UC1")) else RGB, levels)


def test_rows_padded_by_less_than_a_pixel():
    rgb = np.random.default_rng(0).integers(0, 256, (5, 641, 3), np.uint8)
    assert_array_equal(decode_color(image(rgb, "rgb8", padding=1)), rgb)


@pytest.mark.parametrize(("encoding", "step"), [("rgb8", 0), ("rgb8", 32), ("nv12", 48)])
def test_a_miscounted_step_is_harmless_when_the_buffer_fits_exactly(encoding, step):
    assert_shows(decode_color(image(color_encodings()[encoding], encoding, step=step)), RGB, 5)


@pytest.mark.parametrize(
    ("data", "label", "expected"),
    [
        (stored(RGB, "JPEG", quality=98), "rgb8; jpeg compressed bgr8", RGB),
        (stored(RGB, "JPEG", quality=98), "jpeg", RGB),
        (stored(RGB, "JPEG", quality=98) + bytes(100), "rgb8", RGB),
        (stored(RGB[..., ::-1], "PNG"), "bgr8; png compressed rgb8", RGB),
        (stored(RGB, "PNG"), "bgra8; png compressed bgr8", RGB),
        (stored(color_encodings()["rgba8"], "PNG"), "png", RGB),
        (stored(GREY, "JPEG", quality=98), "mono8; jpeg compressed ", GREY),
        (stored(RGB, "TIFF"), "bgr8; tiff compressed ", RGB),
        (stored(RGB[..., ::-1], "TIFF"), "rgb8; tiff compressed ", RGB),
        (stored(color_encodings()["bayer_grbg8"], "PNG"), "bayer_grbg8; png compressed ", RGB),
        (stored(GREY, "JPEG", quality=98), "bayer_grbg8; jpeg compressed mono8", GREY),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_compressed_colour(data, label, expected):
    assert_shows(decode_color(compressed(data, label)), expected, 5)


@pytest.mark.parametrize(
    "message",
    [
        image(DEPTH_MM, "16UC1"),
        image(DEPTH_MM, "mono16", padding=1),
        image(DEPTH_MM, "16UC1", big_endian=True),
        image(DEPTH_M, "32FC1"),
        image(np.nan_to_num(DEPTH_M), "32FC1", padding=6, big_endian=True),
        image(DEPTH_M.astype(float), "64FC1"),
        compressed(stored(DEPTH_MM, "PNG"), "16UC1; png compressed "),
        compressed(stored(DEPTH_MM, "TIFF"), "16UC1; tiff compressed"),
        compressed(stored(DEPTH_M, "TIFF"), "32FC1; tiff compressed "),
        compressed(depth_header() + stored(DEPTH_MM, "PNG"), "16UC1; compressedDepth"),
        compressed(depth_header() + stored(DEPTH_MM, "PNG"), "16UC1; compressedDepth png"),
        compressed(depth_header() + stored(DEPTH_MM, "PNG"), "16UC1"),
    ],
)
def test_every_depth_encoding_gives_the_same_metres(message):
    assert_array_equal(decode_depth(message), DEPTH_M)


def test_the_unit_scales_counts_and_never_metres():
    assert_allclose(decode_depth(image(DEPTH_MM, "mono16"), 0.00025), DEPTH_M / 4, rtol=1e-6)
    assert_array_equal(decode_depth(image(DEPTH_M, "32FC1"), 0.00025), DEPTH_M)


def test_too_close_and_no_return_stay_distinct():
    sent = np.float32([[-np.inf, np.inf, np.nan, 0, -1, 70]])
    expected = [[-np.inf, np.inf, np.nan, np.nan, np.nan, 70]]
    assert_array_equal(decode_depth(image(sent, "32FC1")), expected)


def test_millimetres_round_and_never_wrap():
    metres = np.float32([[1.0004, 1.0006, 65.534, 65.535, 70, 1e38, np.inf, -np.inf, np.nan, -1]])
    assert encode_millimetres(metres).tolist() == [[1000, 1001, 65534, 0, 0, 0, 0, 0, 0, 0]]


def test_millimetres_survive_a_round_trip():
    counts = np.arange(0xFFFF, dtype=np.uint16).reshape(255, 257)
    assert_array_equal(encode_millimetres(decode_depth(image(counts, "16UC1"))), counts)


def test_rvl_worked_out_by_hand():
    depth_m = decode_depth(compressed(depth_header() + RVL_PAYLOAD, RVL))
    assert_array_equal(encode_millimetres(depth_m), RVL_IMAGE)


@pytest.mark.parametrize(
    ("codec", "body"), [("png", stored(RVL_IMAGE, "PNG")), ("rvl", RVL_PAYLOAD)]
)
def test_float_depth_is_quantised_inverse_depth(codec, body):
    message = compressed(depth_header(10100, -1009) + body, f"32FC1; compressedDepth {codec}")
    expected = np.where(RVL_IMAGE, 10100 / (RVL_IMAGE + 1009.0), np.nan)
    assert_allclose(decode_depth(message, 0.5), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (compressed(stored(GREY, "JPEG"), "16UC1; jpeg compressed mono8"), "JPEG is lossy"),
        (compressed(stored(GREY, "PNG"), "png"), "not 1 of uint8"),
        (compressed(stored(DEPTH_MM, "PNG")[:-40], "png"), "truncated"),
        (compressed(b"", "16UC1; compressedDepth"), "0 bytes are not"),
        (compressed(depth_header() + RVL_PAYLOAD[:-4], RVL), "truncated"),
        (compressed(depth_header() + rvl(2, 1, "30"), RVL), "damaged"),
        (compressed(depth_header() + rvl(1, 1, "011"), RVL), "damaged"),
        (compressed(depth_header() + rvl(1, 1, "F" * 64), RVL), "damaged"),
        (compressed(depth_header() + RVL_PAYLOAD, "32FC1; compressedDepth rvl"), "header"),
        (image(DEPTH_MM, "16UC1", data=bytes(100)), "truncated: 100 bytes of 1536"),
        (image(DEPTH_MM, "16UC1", padding=2, step=10), "step of 10"),
        (image(DEPTH_MM, "16UC1", width=0), "empty"),
        (image(RGB, "rgb8"), "unknown depth encoding 'rgb8'"),
    ],
)
def test_bad_depth_is_refused_with_its_cause(message, cause):
    with pytest.raises(InputError, match=cause):
        decode_depth(message)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (image(DEPTH_MM, "16UC1"), "unknown colour encoding '16UC1'"),
        (image(RGB, "rgb8", height=25), "truncated"),
        (image(RGB[:, :5, :2], "yuv422"), "odd size"),
        (compressed(stored(RGB, "JPEG")[:-30], "jpeg"), "truncated"),
        (compressed(b"\0\0\0\1gd", "h264"), "not a PNG, JPEG"),
        (compressed(stored(DEPTH_MM, "PNG"), "16UC1; png compressed "), "which is depth"),
    ],
)
def test_bad_colour_is_refused_with_its_cause(message, cause):
    with pytest.raises(InputError, match=cause):
        decode_color(message)


def png_claiming(side):
    png = stored(DEPTH_MM, "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


def jpeg_claiming(side):
    jpeg = stored(RGB, "JPEG")
    at = jpeg.index(b"\xff\xc0") + 5
    return jpeg[:at] + struct.pack(">HH", side, side) + jpeg[at + 4 :]


@pytest.mark.parametrize(
    ("decode", "message"),
    [
        (decode_color, image(RGB, "rgb8", width=8193)),
        (decode_color, compressed(jpeg_claiming(30000), "jpeg")),
        (decode_color, compressed(png_claiming(6000), "png")),
        (decode_depth, compressed(depth_header() + png_claiming(30000), "16UC1; compressedDepth")),
        (decode_depth, compressed(depth_header() + rvl(2**32 - 1, 2**32 - 1, "0"), RVL)),
    ],
)
def test_oversized_images_are_refused_before_allocating(decode, message):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="past the limit"):
            decode(message)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


def recorded(path):
    with AnyReader([path]) as reader:
        return {
            connection.topic: reader.deserialize(raw, connection.msgtype)
            for connection, _, raw in reader.messages()
            if connection.msgtype.endswith("Image")
        }


def test_image_transport_recordings_equal_their_raw_images(data):
    raw = recorded(data / "bags/ros1/raw.bag")
    packed = recorded(data / "bags/ros1/compressed.bag")
    packed |= recorded(data / "bags/ros1/compressedDepth.bag")
    assert len(packed) == 5
    for topic, message in packed.items():
        original = raw[topic.rpartition("/")[0]]
        if "/depth/" in topic:
            assert 0.3 < np.nanmedian(decode_depth(original)) < 5
            assert_array_equal(decode_depth(message), decode_depth(original))
        else:
            error = np.subtract(decode_color(message), decode_color(original), dtype=np.float32)
            assert np.abs(cv2.blur(error, (8, 8))).mean() < 1  # JPEG drops the sensor's noise.


def test_realsense_recording(data):
    images = recorded(data / "bags/ros1/realsense_sdk.bag")
    assert decode_color(images["/device_0/sensor_1/Color_0/image/data"])[0, 0, 0] == 0xAC
    assert 0.3 < np.nanmedian(decode_depth(images["/device_0/sensor_0/Depth_0/image/data"])) < 5
