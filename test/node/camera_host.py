"""The robot's side of test_hosts: sends compressed images, and checks what comes back."""

import sys
from types import SimpleNamespace

from node.peers import Setup, assert_right, frame
from node.scene import COLOR, TOF, compressed, millimetres

from dctnet_ros.tools.ros_graph.background_node import spinning_node

color, tof = COLOR.scaled(4), TOF.scaled(4)
depth_mm = millimetres(tof.view()[1])
messages = frame(
    color,
    tof,
    rgb=compressed(color.view()[0], ".jpg", "rgb8; jpeg compressed rgb8"),
    depth=compressed(depth_mm, ".png", "16UC1; compressedDepth png", tof.frame, bytes(12)),
)
topics = {"rgb": "rgb/image_raw/compressed", "depth": "depth/image_raw/compressedDepth"}
on_another_host = SimpleNamespace(popen=SimpleNamespace(poll=lambda: None), log="")

with spinning_node("robot") as peer:
    assert_right(Setup(peer, sys.argv[1], on_another_host, topics=topics).stream(messages))
