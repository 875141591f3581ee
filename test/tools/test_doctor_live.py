"""The doctor on a live graph. Its checks of the images are tested on bags, with the harness."""

import pytest
from node.conftest import publish_tf  # noqa: F401
from node.peers import BEST_EFFORT, Driver, frame
from node.scene import COLOR, REGISTERED, TOF, compressed, millimetres
from sensor_msgs.msg import Image
from tools.commands import dctnet

from dctnet_ros.errors import InputError
from dctnet_ros.settings import Settings
from dctnet_ros.tools.doctor import survey
from dctnet_ros.tools.doctor.diagnosis import diagnose
from dctnet_ros.tools.doctor.findings import Level
from dctnet_ros.tools.ros_graph.background_node import spinning_node
from dctnet_ros.tools.ros_graph.isolation import private_graph

REALSENSE = {
    "rgb": "camera/camera/color/image_raw",
    "rgb_info": "camera/camera/color/camera_info",
    "depth": "camera/camera/depth/image_rect_raw",
    "depth_info": "camera/camera/depth/camera_info",
}


@pytest.fixture
def peer():
    with private_graph(), spinning_node("driver") as node:
        yield node


def stream(peer, namespace, messages, **options):
    driver = Driver(peer, namespace, **options)
    peer.create_timer(0.1, lambda: driver.send(**messages))


def test_a_best_effort_driver_with_latched_tf_gets_its_preset(peer, publish_tf):  # noqa: F811
    publish_tf((COLOR.frame, "link", (0, 0, 0, 0, 0, 0, 1)))
    publish_tf(("link", TOF.frame, TOF.pose))
    stream(peer, "", frame(tof=TOF), topics=REALSENSE, qos=BEST_EFFORT)
    run = dctnet("doctor", "--seconds", 1)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "80 mm" in run.stdout and "best effort" in run.stdout
    assert run.stdout.splitlines()[-1] == (
        "ros2 launch dctnet_ros dctnet.launch.py camera:=realsense depth_rectified:=true"
    )


def test_compressed_topics_serve_when_raw_ones_are_silent(peer, tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "_FIRST_MESSAGE_S", 2.0)
    peer.create_publisher(Image, "/cam/rgb/image_raw", 1)
    depth = compressed(millimetres(REGISTERED.view()[1]), ".png", "16UC1; png compressed ")
    messages = frame(rgb=compressed(COLOR.view()[0], ".jpg", "jpeg"), depth=depth)
    stream(
        peer, "/cam", messages, topics={r: f"{r}/image_raw/compressed" for r in ("rgb", "depth")}
    )
    live = survey.survey(Settings(), 1, tmp_path / "heard")
    assert [(finding.level, finding.text) for finding in live] == [(Level.OK, "reliable")]
    assert diagnose(tmp_path / "heard", Settings()).launch_line.split()[4:] == [
        "namespace:=/cam",
        "rgb_transport:=compressed",
        "depth_transport:=compressed",
    ]


def test_a_publisher_that_sends_nothing_is_named(peer, tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "_FIRST_MESSAGE_S", 0.5)
    for role in ("rgb", "depth"):
        peer.create_publisher(Image, f"/cam/{role}/image_raw", 1)
    with pytest.raises(InputError, match="/cam/depth/image_raw has a publisher, but no message"):
        survey.survey(Settings(), 1, tmp_path / "heard")


def test_an_empty_graph_points_to_the_domain(peer, tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "_DISCOVERY_S", 0.1)
    with pytest.raises(InputError, match=r"no publisher.*ROS_DOMAIN_ID"):
        survey.survey(Settings(), 1, tmp_path / "heard")
