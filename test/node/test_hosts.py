"""Two cameras on one host, and a camera and a node on two."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from node.peers import NODE_COMMAND, Process, eventually, frame, helper
from node.scene import COLOR, TOF, image, pixels_of


def test_two_cameras_at_once_keep_apart(start_node):
    walls = {start_node(): (1000, COLOR), start_node(): (2500, COLOR.scaled(2))}
    frames = {
        node: frame(color, depth=image(np.full((60, 80), depth_mm, np.uint16), "16UC1"))
        for node, (depth_mm, color) in walls.items()
    }
    for node, messages in frames.items():
        node.stream(messages)
    stamps = {node: node.driver.send(**messages) for node, messages in frames.items()}
    for node, (depth_mm, color) in walls.items():
        expected = np.full((color.height, color.width), depth_mm / 1000)
        np.testing.assert_allclose(
            pixels_of(node.outputs_at(stamps[node])["image"]), expected, 0.01
        )


def ip(*arguments):
    return subprocess.run(["ip", *arguments], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def hosts():
    """Command prefixes for two network namespaces, joined to each other and to nothing else."""
    names = [f"dctnet-{os.getpid()}-{role}" for role in ("robot", "gpu")]
    if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", names[0]]).returncode:
        pytest.skip("needs iproute2, and the right to make network namespaces")
    try:
        ip("netns", "add", names[1])
        ip("-n", names[0], "link", "add", "eth0", "type", "veth", "peer", "eth0", "netns", names[1])
        for number, name in enumerate(names, 1):
            ip("-n", name, "address", "add", f"10.77.0.{number}/24", "dev", "eth0")
            for link in ("lo", "eth0"):
                ip("-n", name, "link", "set", link, "up")
        # Fast DDS only uses the links that have a carrier when it starts.
        eventually(lambda: all("state UP" in ip("-n", name, "link") for name in names))
        own_memory = ("sh", "-c", 'mount -t tmpfs tmpfs /dev/shm && exec "$@"', "sh")
        yield [("ip", "netns", "exec", name, *own_memory) for name in names]
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name])


def test_camera_and_node_on_two_hosts_over_compressed_topics(peer, hosts, start_node, tmp_path):
    robot, gpu = hosts
    subnet = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "ROS_LOCALHOST_ONLY": "0"}
    transports = {"rgb_transport": "compressed", "depth_transport": "compressedDepth"}
    parameters = transports | {"extrinsics": TOF.pose}
    node = start_node(parameters, command=(*gpu, *NODE_COMMAND), env=subnet)
    command = [*robot, *helper("camera_host"), node.namespace]
    camera = Process(command, tmp_path / "log", os.environ | subnet)
    try:
        assert camera.wait() == 0, camera.log + node.process.log
    finally:
        camera.popen.kill()
