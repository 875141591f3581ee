from types import SimpleNamespace

import pytest

from dctnet_ros.errors import InputError
from dctnet_ros.recordings.discovery import find_topics
from dctnet_ros.settings import Settings
from dctnet_ros.stream.health import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE

AZURE = {
    "/rgb/image_raw": "bgra8",
    "/rgb/image_raw/compressed": "bgra8; jpeg compressed bgr8",
    "/depth/image_raw": "16UC1",
    "/ir/image_raw": "mono16",
    "/depth_to_rgb/image_raw": "16UC1",
    "/rgb_to_depth/image_raw": "bgra8",
    "/depth_hr/image": "32FC1",
    "/depth_hr/preview": "rgb8",
}
REALSENSE = {
    "/camera/camera/color/image_raw/compressed": "rgb8; jpeg compressed bgr8",
    "/camera/camera/depth/image_rect_raw/compressed": "16UC1; jpeg compressed mono8",
    "/camera/camera/depth/image_rect_raw/compressedDepth": "16UC1; compressedDepth",
    "/camera/camera/aligned_depth_to_color/image_raw": "16UC1",
    "/camera/camera/infra1/image_rect_raw": "mono8",
}
KINECT = {
    "/kinect2/qhd/image_color_rect/compressed": "jpeg",
    "/kinect2/sd/image_depth_rect/compressed": "png",
    "/kinect2/sd/image_ir_rect/compressed": "png",
}
TWO = {
    f"/{side}/{name}/image_raw": encoding
    for side in ("front", "rear")
    for name, encoding in (("rgb", "rgb8"), ("depth", "32FC1"))
}


def find(images, infos=(), truth_topic=None, **parameters):
    def first(name):
        key = "format" if "/compressed" in name else "encoding"
        return SimpleNamespace(header=SimpleNamespace(frame_id=name[:4]), **{key: images.get(name)})

    types = {name: COMPRESSED_IMAGE if "/compressed" in name else IMAGE for name in images}
    types |= dict.fromkeys(infos, CAMERA_INFO)
    return find_topics(types, first, Settings.load(**parameters), truth_topic)


@pytest.mark.parametrize(
    ("images", "rgb", "depth"),
    [
        (AZURE, 0, 2),
        (REALSENSE, 0, 2),
        (KINECT, 0, 1),
        ({"/depth_camera/image_raw": "rgb8", "/depth_camera/depth/image_raw": "32FC1"}, 0, 1),
        ({"/rgb/image_raw": "rgb8", "/depth/image_raw": "64FC1"}, 0, 1),
        ({"/left/image": "mono8", "/tof/amplitude": "32FC1", "/tof/z": "mono16"}, 0, 2),
    ],
)
def test_a_drivers_sensor_topics_are_found_among_its_others(images, rgb, depth):
    topics = find(images)
    assert (topics.rgb.name, topics.depth.name) == (list(images)[rgb], list(images)[depth])
    subscribed = topics.configure(Settings()).topics()
    assert (subscribed["rgb"], subscribed["depth"]) == (topics.rgb.name, topics.depth.name)


@pytest.mark.parametrize("camera", [None, "azure_kinect"])
def test_two_cameras_are_listed_not_guessed(camera):
    with pytest.raises(InputError, match=r"/front/rgb/image_raw, /rear/rgb/image_raw.*--rgb-topic"):
        find(TWO, camera=camera)
    topics = find(TWO, rgb_topic="rear/rgb/image_raw", depth_topic="/rear/depth/image_raw")
    assert topics.rgb.name == "/rear/rgb/image_raw"


def test_a_named_topic_must_be_there():
    with pytest.raises(InputError, match=r"no image on oak/right/image_raw.*/rgb/image_raw"):
        find(AZURE, camera="oak_tof")
    with pytest.raises(InputError, match="no image on /lidar"):
        find(AZURE, truth_topic="/lidar")
    with pytest.raises(InputError, match="no depth image topic"):
        find({"/rgb": "rgb8", "/ir": "mono16"})


def test_truth_is_found_and_is_never_the_input():
    topics = find(AZURE | {"/depth_truth/image_raw": "32FC1"})
    assert (topics.depth.name, topics.truth.name) == ("/depth/image_raw", "/depth_truth/image_raw")


def test_images_named_as_rectified_are_not_undistorted_twice():
    settings = find(KINECT).configure(Settings())
    assert (settings.rgb_rectified, settings.depth_rectified) == (True, True)
    assert not find(AZURE).configure(Settings()).rgb_rectified


@pytest.mark.parametrize("camera", [None, "oak_tof"])
def test_the_oaks_aligned_depth_takes_the_colour_lens(camera):
    images = {"/robot/oak/right/image_raw": "bgr8", "/robot/oak/tof/image_raw": "16UC1"}
    infos = ["/robot/oak/right/camera_info", "/robot/oak/tof/camera_info"]
    assert find(images, infos, camera=camera).depth.info == infos[0]


def test_camera_info_elsewhere_is_matched_by_frame():
    topics = find({"/rgb_image": "rgb8", "/tof_image": "16UC1"}, ["/rgb_info", "/tof_info"])
    assert (topics.rgb.info, topics.depth.info) == ("/rgb_info", "/tof_info")
    assert topics.configure(Settings()).topics()["depth_info"] == "/tof_info"
