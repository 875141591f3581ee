import os

import pytest

from dctnet_ros.errors import DctnetError
from dctnet_ros.node.large_images import profile_variable
from dctnet_ros.tools.ros_graph import isolation
from dctnet_ros.tools.ros_graph.background_node import spinning_node
from dctnet_ros.tools.ros_graph.isolation import private_environment, private_graph


@pytest.mark.parametrize(("distro", "localhost_only"), [("humble", "1"), ("jazzy", None)])
def test_routes_to_other_hosts_are_closed_and_then_restored(monkeypatch, distro, localhost_only):
    routes = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "FASTRTPS_DEFAULT_PROFILES_FILE")
    for name in routes:
        monkeypatch.setenv(name, "robot")
    monkeypatch.setenv("ROS_DISTRO", distro)
    monkeypatch.setenv("ROS_LOCALHOST_ONLY", "0")
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET")
    monkeypatch.setenv("RMW_IMPLEMENTATION", "rmw_zenoh_cpp")
    before = dict(os.environ)
    with private_graph():
        assert os.environ["RMW_IMPLEMENTATION"] == "rmw_fastrtps_cpp"
        assert not os.environ.keys() & routes
        assert os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
        assert os.environ.get("ROS_LOCALHOST_ONLY") == localhost_only
    assert os.environ == before


def test_neither_the_shells_domain_nor_one_in_use_is_drawn(monkeypatch):
    with private_graph(), monkeypatch.context() as patch:
        patch.setattr(isolation, "_DOMAIN_IDS", [int(os.environ["ROS_DOMAIN_ID"])])
        with pytest.raises(DctnetError, match="in use"):
            private_environment()
        with spinning_node("robot"):
            patch.setenv("ROS_DOMAIN_ID", "0")
            with pytest.raises(DctnetError, match="in use"):
                private_environment()


@pytest.mark.parametrize(
    ("distro", "prefix"), [("humble", "FASTRTPS"), ("", "FASTRTPS"), ("kilted", "FASTDDS")]
)
def test_each_release_gets_the_profile_variable_that_it_reads(monkeypatch, distro, prefix):
    monkeypatch.setenv("ROS_DISTRO", distro)
    assert profile_variable() == f"{prefix}_DEFAULT_PROFILES_FILE"
