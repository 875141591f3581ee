"""Our decoders against ROS 2's cv_bridge, wherever that is installed."""

import numpy as np
import pytest
from camera.messages import DEPTH_M, DEPTH_MM, RGB, color_encodings, image
from numpy.testing import assert_allclose, assert_array_equal

from dctnet_ros.camera.codecs import decode_color, decode_depth

pytest.importorskip("rclpy")
# Only a built cv_bridge has this: PyPI's is ROS 1's, and reads 16UC1 as 8-bit.
pytest.importorskip("cv_bridge.boost.cv_bridge_boost", exc_type=ImportError)

ENCODINGS = [
    name for name in color_encodings() if not name.startswith(("nv", "8UC", "uyvy", "yuyv"))
]


@pytest.fixture
def bridge():
    from cv_bridge import CvBridge

    return CvBridge()


def ros_image(*arguments, **options):
    from sensor_msgs.msg import Image

    fields = vars(image(*arguments, **options))
    return Image(**fields | {"is_bigendian": int(fields["is_bigendian"])})


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_colour(bridge, encoding):
    like = color_encodings()[encoding]
    noise = np.random.default_rng(0).integers(0, np.iinfo(like.dtype).max, like.shape, like.dtype)
    message = ros_image(noise, encoding)
    assert_allclose(decode_color(message), bridge.imgmsg_to_cv2(message, "rgb8"), atol=0)


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize(
    ("pixels", "encoding", "per_metre"),
    [(DEPTH_MM, "16UC1", 1000), (DEPTH_MM, "mono16", 1000), (DEPTH_M, "32FC1", 1)],
)
def test_depth(bridge, pixels, encoding, per_metre, big_endian):
    message = ros_image(pixels, encoding, big_endian=big_endian)
    theirs = np.nan_to_num(bridge.imgmsg_to_cv2(message)) / per_metre
    assert_allclose(np.nan_to_num(decode_depth(message)), theirs, rtol=1e-6)


@pytest.mark.parametrize("codec", ["jpg", "png", "tiff"])
def test_compressed_colour(bridge, codec):
    message = bridge.cv2_to_compressed_imgmsg(RGB, codec)
    assert_array_equal(decode_color(message), bridge.compressed_imgmsg_to_cv2(message, "rgb8"))
