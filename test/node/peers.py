"""The node as a process, and the driver and subscriber that tests put around it."""

import itertools
import os
import signal
import subprocess
import sys
from collections import deque
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticArray
from node.scene import COLOR, REGISTERED, assert_shows_scene, pixels_of
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, Image, PointCloud2

from dctnet_ros.camera.pairing import stamp_ns
from dctnet_ros.tools.ros_graph.background_node import wait_until

PATIENCE_S = 60.0
PERIOD_NS = 33_000_000
RELIABLE = QoSProfile(depth=10)
BEST_EFFORT = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
NODE_COMMAND = (sys.executable, "-m", "dctnet_ros.node.main")
_stamps_ns = itertools.count(1000 * 10**9, PERIOD_NS)


def topics(rgb, depth):
    rgb_info, depth_info = (f"{topic.rpartition('/')[0]}/camera_info" for topic in (rgb, depth))
    return {"rgb": rgb, "depth": depth, "rgb_info": rgb_info, "depth_info": depth_info}


DEFAULT_TOPICS = topics("rgb/image_raw", "depth/image_raw")


def helper(name):
    """The command that runs a script beside this file, able to import the tests' modules."""
    tests = Path(__file__).parents[1]
    path = os.pathsep.join(filter(None, [str(tests), os.environ.get("PYTHONPATH")]))
    return ("env", f"PYTHONPATH={path}", sys.executable, "-m", f"node.{name}")


def next_stamp_ns():
    return next(_stamps_ns)


def eventually(condition, explain=lambda: "", nudge=lambda: None):
    """Wait for `condition`, calling `nudge` ten times a second meanwhile."""
    for _ in range(round(PATIENCE_S * 10)):
        nudge()
        if wait_until(condition, 0.1):
            return condition()
    raise AssertionError(f"waited in vain: {explain()}")


class Process:
    def __init__(self, command, log, env=None):
        self._log = log
        with log.open("wb") as output:
            self.popen = subprocess.Popen(command, stdout=output, stderr=output, env=env)

    @property
    def log(self):
        return self._log.read_text()

    def wait(self):
        return self.popen.wait(PATIENCE_S)

    def interrupt(self):
        self.popen.send_signal(signal.SIGINT)
        try:
            return self.wait()
        finally:
            self.popen.kill()


class Driver:
    """Each topic is advertised with its first message."""

    def __init__(self, peer, namespace, topics=DEFAULT_TOPICS, qos=RELIABLE, info_qos=None):
        self._peer, self._namespace = peer, namespace
        self._topics = DEFAULT_TOPICS | topics
        self._qos, self._info_qos = qos, info_qos or qos
        self._publishers = {}

    def advertise(self, role, message_type):
        if role not in self._publishers:
            topic = f"{self._namespace}/{self._topics[role]}"
            qos = self._info_qos if role.endswith("info") else self._qos
            self._publishers[role] = self._peer.create_publisher(message_type, topic, qos)
        return self._publishers[role]

    def send(self, stamp=None, **messages):
        stamp = next_stamp_ns() if stamp is None else stamp
        for role, message in messages.items():
            message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, 10**9)
            self.advertise(role, type(message)).publish(message)
        return stamp

    def stop(self):
        while self._publishers:
            self._peer.destroy_publisher(self._publishers.popitem()[1])


def frame(color=COLOR, tof=REGISTERED, **changes):
    """One frame's messages by role. None leaves one out."""
    infos = {"rgb_info": color.info(), "depth_info": tof.info()}
    messages = infos | {"rgb": color.color(), "depth": tof.depth()} | changes
    return {role: message for role, message in messages.items() if message is not None}


class Listener:
    def __init__(self, peer, namespace, outputs):
        self._peer = peer
        self._name = f"{namespace}/dctnet"
        self.received = {name: {} for name in outputs}
        """By output, then by stamp."""
        self.statuses = deque(maxlen=1)
        self._subscriptions = [
            peer.create_subscription(DiagnosticArray, "/diagnostics", self._note_status, 10)
        ]
        for name, by_stamp in self.received.items():
            self._subscriptions.append(
                peer.create_subscription(
                    {"camera_info": CameraInfo, "points": PointCloud2}.get(name, Image),
                    f"{namespace}/depth_hr/{name}",
                    lambda message, into=by_stamp: into.__setitem__(stamp_ns(message), message),
                    RELIABLE,
                )
            )

    def _note_status(self, message):
        self.statuses.extend(s for s in message.status if s.hardware_id == self._name)

    def has(self, stamp):
        return all(stamp in by_stamp for by_stamp in self.received.values())

    def at(self, stamp):
        return {name: by_stamp[stamp] for name, by_stamp in self.received.items()}

    def stop(self):
        while self._subscriptions:
            self._peer.destroy_subscription(self._subscriptions.pop())


class Setup:
    """A running node with a driver before it and a listener behind it."""

    def __init__(self, peer, namespace, process, outputs=("image", "camera_info"), **driver):
        self.peer, self.namespace, self.process = peer, namespace, process
        self.driver = Driver(peer, namespace, **driver)
        self.listener = Listener(peer, namespace, outputs)

    def replace_driver(self, **options):
        self.driver.stop()
        self.driver = Driver(self.peer, self.namespace, **options)

    def wait_for(self, condition, nudge=lambda: None):
        def met():
            assert self.process.popen.poll() is None, self.process.log
            return condition()

        return eventually(met, lambda: f"{self.listener.statuses}\n{self.process.log}", nudge)

    def stream(self, messages):
        """Repeat a frame until it comes out, and return the outputs of the latest that did."""
        sent = []
        self.wait_for(
            lambda: any(map(self.listener.has, sent)),
            lambda: sent.append(self.driver.send(**messages)),
        )
        return self.listener.at(max(filter(self.listener.has, sent)))

    def exchange(self, messages, stamp=None):
        """Send a frame once, over endpoints that are matched already, and return its outputs."""
        return self.outputs_at(self.driver.send(stamp, **messages))

    def outputs_at(self, stamp):
        self.wait_for(lambda: self.listener.has(stamp))
        return self.listener.at(stamp)

    def status_with(self, text, nudge=lambda: None):
        statuses = self.listener.statuses
        statuses.clear()
        return self.wait_for(lambda: [s for s in list(statuses) if text in s.message], nudge)[0]

    def send_until_named(self, messages, cause):
        """Repeat a frame until the diagnostics mention `cause`, and return the stamps sent."""
        sent = []
        self.status_with(cause, lambda: sent.append(self.driver.send(**messages)))
        return sent

    def counters(self):
        self.listener.statuses.clear()
        self.wait_for(lambda: self.listener.statuses)
        values = self.listener.statuses[-1].values
        return {value.key: float(value.value) for value in values if value.key != "backend"}

    def stop(self):
        self.driver.stop()
        self.listener.stop()
        return self.process.interrupt()


def assert_right(outputs, **options):
    assert_shows_scene(pixels_of(outputs["image"]), outputs["camera_info"], **options)
