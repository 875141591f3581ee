import os

import pytest

from dctnet_ros.errors import DctnetError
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
    before = dict(os.environ)
    with private_graph():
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
