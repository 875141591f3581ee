"""Each preset, against a publisher with its driver's topics, encodings, frames and quirks."""

from dataclasses import replace

import numpy as np
from node.peers import assert_right, frame, topics
from node.scene import Lens, compressed, image, millimetres
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import RegionOfInterest

NO_MOTION = (0, 0, 0, 0, 0, 0, 1)
TO_OPTICAL = (0, 0, 0, -0.5, 0.5, -0.5, 0.5)
FEMTO_D = (16.1704, 8.44953, 0.0, 0.0, 0.324469, 16.4805, 13.9441, 1.99604)
TILTED = {"position_m": (-0.032, -0.002, 0.004), "rotation": Rotation.from_euler("x", -6, True)}


def colour_in(tof):
    back = tof.rotation.inv()
    return (*back.apply(-np.array(tof.position_m)), *back.as_quat())


def test_azure_kinect(start_node, publish_tf):
    lens = {"model": "rational_polynomial"}
    color_D = (0.33, -2.489, 0.0, 0.0, 1.454, 0.209, -2.303, 1.375)
    color = Lens(256, 192, 190.0, "rgb_camera_link", color_D, **lens)
    tof = Lens(128, 128, 110.0, "depth_camera_link", FEMTO_D, **lens, **TILTED)
    publish_tf(("camera_base", tof.frame, TO_OPTICAL), (tof.frame, color.frame, colour_in(tof)))
    node = start_node({"camera": "azure_kinect"})
    bgra = np.dstack([color.view()[0][..., ::-1], np.full((192, 256), 255, np.uint8)])
    messages = frame(color, tof, rgb=image(bgra, "bgra8", color.frame))
    assert_right(node.stream(messages))

    depth_ns = node.driver.send(depth=image(tof.view()[1], "32FC1", tof.frame))
    assert_right(node.exchange({"rgb": messages["rgb"]}, depth_ns + 300_000))


def test_orbbec_femto(start_node, publish_tf):
    color = Lens(240, 180, 187.0, "camera_color_optical_frame", (0.08, -0.1, 0, 0, 0.04, 0, 0, 0))
    tof = Lens(160, 144, 126.0, "camera_depth_optical_frame", FEMTO_D, **TILTED)
    publish_tf(("camera_link", tof.frame, TO_OPTICAL), (tof.frame, color.frame, colour_in(tof)))
    driver_topics = topics("camera/color/image_raw", "camera/depth/image_raw")
    node = start_node({"camera": "orbbec_femto"}, topics=driver_topics, namespace="")
    assert tof.info().distortion_model == "plumb_bob"
    assert_right(node.stream(frame(color, tof)))

    rectify = color.info(roi=RegionOfInterest(do_rectify=True))
    assert_right(node.exchange(frame(color, color, depth_info=rectify)))


def test_realsense(start_node, publish_tf):
    color = Lens(240, 135, 170.0, "camera_color_optical_frame")
    stereo = Lens(212, 120, 106.0, "camera_depth_optical_frame", position_m=(0.059, 0.0, 0.0))
    publish_tf(
        ("camera_link", "camera_depth_frame", NO_MOTION),
        ("camera_depth_frame", stereo.frame, TO_OPTICAL),
    )
    publish_tf(
        ("camera_link", "camera_color_frame", (0, 0.059, 0, 0, 0, 0, 1)),
        ("camera_color_frame", color.frame, TO_OPTICAL),
    )
    driver_topics = topics("camera/camera/color/image_raw", "camera/camera/depth/image_rect_raw")
    node = start_node({"camera": "realsense"}, topics=driver_topics)
    assert_right(node.stream(frame(color, stereo)), edge_m=0.02)

    decimated = stereo.scaled(0.5)
    assert_right(node.exchange(frame(color, stereo, depth=decimated.depth())))
    assert_right(node.exchange(frame(color, decimated)))


def test_kinect_v2(start_node, publish_tf):
    color = Lens(240, 135, 135.0, "kinect2_rgb_optical_frame")
    tof = Lens(128, 106, 91.0, "kinect2_ir_optical_frame", position_m=(-0.052, 0.0, 0.0))
    publish_tf(("kinect2_link", color.frame, NO_MOTION), (color.frame, tof.frame, tof.pose))
    driver_topics = topics("kinect2/hd/image_color_rect", "kinect2/sd/image_depth_rect")
    driver_topics["depth"] += "/compressed"
    node = start_node(
        {"camera": "kinect_v2", "depth_transport": "compressed"}, topics=driver_topics
    )
    already_removed = [0.6, -0.2, 0.0, 0.0, 0.1]
    messages = {
        "rgb_info": color.info(d=already_removed),
        "depth_info": tof.info(d=already_removed),
        "rgb": image(color.view()[0][..., ::-1], "bgr8", color.frame),
    }
    for kind in ("tiff", "png"):
        depth_mm = millimetres(tof.view()[1])
        depth = compressed(depth_mm, f".{kind}", f"16UC1; {kind} compressed", tof.frame)
        outputs = node.stream(messages | {"depth": depth})
        assert not any(outputs["camera_info"].d)
        assert_right(outputs, edge_m=0.02)


def test_oak_tof(start_node):
    right = Lens(256, 160, 160.0, "oak_right_camera_optical_frame", (-0.1, 0.05, 0.0, 0.0, 0.0))
    driver_topics = topics("oak/right/image_raw", "oak/tof/image_raw")
    node = start_node({"camera": "oak_tof"}, topics=driver_topics)
    messages = {
        "rgb_info": right.info(),
        "depth_info": replace(right, width=128, height=96, focal_px=95.0).info(),
        "rgb": image(right.view()[0][..., ::-1], "bgr8", right.frame, is_bigendian=1),
    }
    assert_right(node.stream(messages | {"depth": right.depth()}))
    smaller = messages | {"depth": right.scaled(0.5).depth()}
    assert_right(node.exchange(smaller))
