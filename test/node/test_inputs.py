"""Images and camera_info as real drivers send them: right depth, or the cause."""

import cv2
import numpy as np
import pytest
from node.peers import assert_right, frame
from node.scene import (
    COLOR,
    REGISTERED,
    TOF,
    Lens,
    compressed,
    image,
    millimetres,
    pixels_of,
    zstd_image,
)
from sensor_msgs.msg import CameraInfo, RegionOfInterest

RGB = COLOR.view()[0]
DEPTH_M = REGISTERED.view()[1]
DEPTH_MM = millimetres(DEPTH_M)
TOF_MM = millimetres(TOF.view()[1])


@pytest.fixture(scope="module")
def node(running_node):
    with running_node({"extrinsics": TOF.pose}, outputs=("image", "camera_info", "rgb")) as setup:
        setup.stream(frame())
        yield setup


def outputs_of(node, messages):
    """With camera_info sent ahead, since another test's may still be in force."""
    node.stream(messages)
    return node.exchange(messages)


def in_encoding(encoding):
    y, u, v = cv2.split(cv2.cvtColor(RGB, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]])
    y = (16 + y * (219 / 255)).astype(np.uint8)
    u, v = ((128 + (plane - 128.0) * (224 / 255)).astype(np.uint8) for plane in (u, v))
    if encoding.startswith("nv"):
        chroma = np.dstack([u, v] if encoding == "nv12" else [v, u])[::2, ::2].reshape(60, -1)
        return image(np.vstack([y, chroma]), encoding, height=120, step=160)
    if encoding.startswith("bayer"):
        channels = np.reshape(["rgb".index(letter) for letter in encoding[6:10]], (2, 2))
        return image(np.take_along_axis(RGB, np.tile(channels, (60, 80))[..., None], 2), encoding)
    chroma, alpha = np.dstack([u, v])[:, ::2].reshape(120, -1), np.full_like(y, 255)
    pixels = {
        "bgr8": RGB[..., ::-1],
        "rgba8": np.dstack([RGB, alpha]),
        "bgra8": np.dstack([RGB[..., ::-1], alpha]),
        "yuv422": np.dstack([chroma, y]),
        "yuv422_yuy2": np.dstack([y, chroma]),
    }
    return image(pixels[encoding], encoding)


@pytest.mark.parametrize(
    "encoding",
    ["bgr8", "rgba8", "bgra8", "yuv422", "yuv422_yuy2", "nv12", "nv21", "bayer_grbg8"],
)
def test_colour_encodings(node, encoding):
    outputs = node.exchange(frame(rgb=in_encoding(encoding)))
    assert_right(outputs)
    assert np.abs(pixels_of(outputs["rgb"]) - RGB.astype(int)).mean() < 3


def test_grey_images(node):
    assert_right(node.exchange(frame(rgb=image(RGB[..., 0], "mono8"))))


def test_depth_encodings_give_the_same_depth(running_node):
    """Without fusion, under which no two frames of a stream are treated alike."""
    holed_m, holed_mm = DEPTH_M.copy(), DEPTH_MM.copy()
    holed_m[:8, :8], holed_mm[:8, :8] = np.nan, 0
    depths = (
        image(holed_mm, "16UC1"),
        image(holed_mm, "mono16"),
        image(holed_m, "32FC1"),
        image(holed_mm.astype(">u2"), "16UC1", is_bigendian=1),
        image(holed_m.astype(">f4"), "32FC1", is_bigendian=1),
    )
    with running_node({"temporal": False}) as node:
        node.stream(frame())
        clean, *others = (pixels_of(node.exchange(frame(depth=each))["image"]) for each in depths)
    for other in others:
        np.testing.assert_allclose(other, clean, rtol=1e-5)


def test_padded_rows(node):
    color = Lens(641, 481, 480.0)
    rows = np.pad(color.view()[0].reshape(481, -1), ((0, 0), (0, 1)), constant_values=255)
    outputs = outputs_of(node, frame(color, TOF.scaled(4), rgb=image(rows, "rgb8", width=641)))
    assert outputs["rgb"].data == color.color().data
    assert_right(outputs)


def test_a_wall_registers_without_a_grid_of_holes(node):
    wall = image(np.full((240, 320), 2000, np.uint16), "16UC1", TOF.frame)
    tof = Lens(320, 240, 200.0, TOF.frame)
    outputs = outputs_of(node, frame(COLOR.scaled(4), tof, depth=wall))
    np.testing.assert_allclose(pixels_of(outputs["image"]), 2.0, rtol=0.002)


def test_what_the_depth_camera_cannot_see_stays_unknown(node):
    outputs = outputs_of(node, frame(COLOR.scaled(2), TOF.scaled(4)))
    assert_right(outputs)
    # The box's left edge is at x = 123.5, and hides 12.8 px of the wall from the depth camera.
    assert np.isnan(pixels_of(outputs["image"])[110:160, 114:120]).all()


@pytest.mark.parametrize(
    "info",
    [
        TOF.scaled(2).info(),
        TOF.scaled(2).info(binning_x=2, binning_y=2),
        Lens(200, 100, 50.0).info(
            roi=RegionOfInterest(x_offset=60, y_offset=14, width=80, height=72)
        ),
    ],
    ids=["old size", "binning", "roi"],
)
def test_intrinsics_follow_the_image(node, info):
    assert_right(outputs_of(node, frame(tof=TOF, depth_info=info)))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"depth_info": CameraInfo()}, "depth/camera_info"),
        ({"depth_info": Lens(200, 72, 50.0).info()}, "200x72"),
        ({"depth_info": TOF.info(k=np.eye(3).ravel().tolist())}, "focal length"),
        ({"rgb": image(RGB, "h264")}, "h264"),
        ({"depth": image(DEPTH_MM, "16UC1", height=61)}, "bytes"),
        ({"depth": image(DEPTH_MM, "16UC1", width=60000, height=60000)}, "60000"),
        ({"depth": image(DEPTH_M * 1000, "32FC1")}, "implausible depth units"),
        ({"depth": image(DEPTH_M.astype(np.uint16), "16UC1")}, "depth_unit_m"),
    ],
)
def test_an_unusable_frame_is_named_and_the_next_works(node, changes, cause):
    sent = node.send_until_named(frame(tof=TOF, **changes), cause)
    assert cause in node.process.log
    assert_right(outputs_of(node, frame(tof=TOF)))
    if "depth_info" not in changes:
        assert not any(map(node.listener.has, sent))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"depth": image(0 * TOF_MM, "16UC1", TOF.frame)}, "next to no measurements"),
        ({"depth": image(np.roll(TOF_MM, 8, 0), "16UC1", TOF.frame)}, "nowhere near"),
        ({"depth_info": TOF.info(k=TOF.scaled(0.5).K.ravel().tolist())}, "another size"),
    ],
)
def test_depth_that_is_probably_wrong_goes_out_but_not_as_ok(node, changes, cause):
    messages = frame(tof=TOF, **changes)
    status = node.status_with(cause, lambda: node.driver.send(**messages))
    assert status.level != status.OK
    node.stream(messages)


def test_empty_depth_a_single_sample_and_a_tiny_image(node):
    def depth_from(depth_mm, color=COLOR):
        messages = frame(color, color, depth=image(depth_mm, "16UC1"))
        return pixels_of(outputs_of(node, messages)["image"])

    depth_mm = np.zeros_like(DEPTH_MM)
    assert np.isnan(depth_from(depth_mm)).all()
    depth_mm[30, 40] = 1500
    known = depth_from(depth_mm)[54:68, 74:88]
    assert 4 <= np.isfinite(known).sum() == np.isfinite(depth_from(depth_mm)).sum()
    np.testing.assert_allclose(known[np.isfinite(known)], 1.5, rtol=0.005)  # ToF noise.
    tiny = depth_from(np.full((3, 5), 1500, np.uint16), Lens(5, 3, 4.0))
    np.testing.assert_allclose(tiny, np.full((3, 5), 1.5), rtol=0.002)


def test_compressed_topics_follow_a_remap_and_survive_bad_payloads(start_node):
    node = start_node(
        {"rgb_transport": "compressed", "depth_transport": "compressedDepth", "depth_unit_m": 2e-4},
        ["-r", "rgb/image_raw:=left/image"],
        topics={
            "rgb": "left/image/compressed",
            "rgb_info": "left/camera_info",
            "depth": "depth/image_raw/compressedDepth",
        },
    )
    depth = compressed(DEPTH_MM * 5, ".png", "16UC1; compressedDepth png", prefix=bytes(12))
    good = frame(rgb=compressed(RGB, ".jpg", "rgb8; jpeg compressed rgb8"), depth=depth)
    assert_right(node.stream(good))
    assert_right(node.exchange(good | {"rgb": compressed(RGB, ".png", "png")}))

    cut = compressed(RGB, ".jpg", "jpeg")
    del cut.data[len(cut.data) * 3 // 4 :]
    as_jpeg = compressed((DEPTH_MM >> 8).astype(np.uint8), ".jpg", "16UC1; jpeg compressed ")
    for changes, cause in (({"rgb": cut}, "truncated"), ({"depth": as_jpeg}, "JPEG")):
        sent = node.send_until_named(good | changes, cause)
        assert_right(node.exchange(good))
        assert not any(map(node.listener.has, sent))


def test_a_cloud_alone_and_zstd_colour(start_node):
    node = start_node(
        {"rgb_transport": "zstd", "depth_transport": "points", "extrinsics": TOF.pose},
        topics={"rgb": "rgb/image_raw/zstd", "depth": "depth/points"},
    )
    assert_right(
        node.stream(frame(rgb=zstd_image(COLOR.color()), depth=TOF.cloud(), depth_info=None))
    )
