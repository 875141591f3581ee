"""The doctor on a live graph: finds the camera, and records a moment of it to be examined."""

import os
import time
from collections.abc import Collection
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node

from dctnet_ros.errors import InputError
from dctnet_ros.node.large_images import tune_process
from dctnet_ros.recordings.bags.messages import TRANSFORMS
from dctnet_ros.recordings.discovery import NEVER_INPUT, CameraTopics, ImageTopic, find_topics
from dctnet_ros.settings import Settings
from dctnet_ros.stream.health import CAMERA_INFO, POINT_CLOUD, TRANSPORT_TYPES, explain_silence
from dctnet_ros.tools.doctor.findings import Finding, Level
from dctnet_ros.tools.doctor.recorder import Recorder
from dctnet_ros.tools.ros_graph.background_node import spinning_node, wait_until
from dctnet_ros.tools.ros_graph.status import NodeStatus

_DISCOVERY_S = 8.0
_SETTLED_S = 1.0
_FIRST_MESSAGE_S = 4.0
_LARGE_MESSAGE_BYTES = 512 << 10  # Fast DDS's default shared-memory segment.


def survey(settings: Settings, seconds: float, bag: Path) -> list[Finding]:
    """Record the camera into `bag`, or raise InputError. Returns what only a live graph shows."""
    tune_process()
    with spinning_node("dctnet_doctor") as node:
        statuses: dict[str, NodeStatus] = {}
        node.create_subscription(
            DiagnosticArray, "/diagnostics", lambda message: _note(message, statuses), 10
        )
        types = _discover(node)
        readable = (CAMERA_INFO, TRANSFORMS) if find_spec("tf2_msgs") else (CAMERA_INFO,)
        calibration = {topic for topic, kind in types.items() if kind in readable}
        recorder = Recorder(node, types)
        camera = _find_camera(recorder, types, calibration, settings)
        images = {camera.rgb.name, camera.depth.name}
        recorder.listen(images | calibration)
        recorder.keep_images()
        wait_until(recorder.is_full, seconds)
        recorder.listen(())
        for topic in images - recorder.save(bag):
            raise InputError(f"{topic} sent an image, then none for {seconds:g} s: see --seconds")
        findings = [_delivery(recorder, sorted(images))]
    if TRANSFORMS not in readable and TRANSFORMS in types.values():
        findings.append(Finding(Level.WARNING, "TF", "tf2_msgs is not installed, so TF is unread"))
    return findings + [
        Finding(Level.OK if status.is_ok else Level.WARNING, "node", f"{name}: {status.message}")
        for name, status in statuses.items()
    ]


def _note(diagnostics: Any, statuses: dict[str, NodeStatus]) -> None:
    for status in filter(None, map(NodeStatus.of, diagnostics.status)):
        statuses[status.name] = status


def _discover(node: Node) -> dict[str, str]:
    """The published topics and their types, once images are among them and no more appear."""
    types: dict[str, str] = {}
    changed_s = time.monotonic()

    def has_settled() -> bool:
        nonlocal types, changed_s
        seen = {
            topic: publisher.topic_type
            for topic, _ in node.get_topic_names_and_types()
            for publisher in node.get_publishers_info_by_topic(topic)[:1]
            if not NEVER_INPUT.search(topic)
        }
        if seen != types:
            types, changed_s = seen, time.monotonic()
        return len(_images(types)) > 1 and time.monotonic() - changed_s > _SETTLED_S

    wait_until(has_settled, _DISCOVERY_S)
    if not _images(types):
        raise InputError(
            f"no publisher of images in ROS domain {os.environ.get('ROS_DOMAIN_ID', 0)}. Start the "
            "driver, and give it and this shell one ROS_DOMAIN_ID and RMW_IMPLEMENTATION"
        )
    return types


def _images(types: dict[str, str]) -> set[str]:
    return {topic for topic, kind in types.items() if kind in TRANSPORT_TYPES.values()}


def _find_camera(
    recorder: Recorder, types: dict[str, str], calibration: set[str], settings: Settings
) -> CameraTopics:
    """A driver compresses or makes a cloud only for a subscriber, so ask for those last."""

    def sample(topics: Collection[str]) -> None:
        recorder.listen({*topics, *calibration})
        wait_until(lambda: all(topic in recorder.firsts for topic in topics), _FIRST_MESSAGE_S)

    def find() -> CameraTopics:
        heard = {topic: types[topic] for topic in list(recorder.firsts)}
        return find_topics(heard, recorder.first, settings)

    images = _images(types)
    transports = {"raw", settings.rgb_transport, settings.depth_transport}
    streams = [ImageTopic(topic, is_cloud=types[topic] == POINT_CLOUD) for topic in images]
    likely = {stream.name for stream in streams if stream.transport in transports}
    sample(likely)
    others = [
        each for each in streams if each.base not in recorder.firsts and each.name not in likely
    ]
    sample([each.name for each in others if not each.is_cloud])
    with suppress(InputError):
        return find()
    sample([each.name for each in others if each.is_cloud])
    try:
        return find()
    except InputError as error:
        silences = [
            explain_silence("", topic, types[topic], {topic: [types[topic]]})
            for topic in sorted(likely - recorder.firsts.keys())[:3]
        ]
        raise InputError(". ".join([str(error), *silences])) from error


def _delivery(recorder: Recorder, images: list[str]) -> Finding:
    lossy = [topic for topic in images if recorder.is_best_effort(topic)]
    if large := [topic for topic in lossy if len(recorder.firsts[topic]) > _LARGE_MESSAGE_BYTES]:
        advice = "Make the driver publish reliably, or give it config/fastdds_large_images.xml"
        text = f"best effort often loses images as large as those of {' and '.join(large)}"
        return Finding(Level.WARNING, "QoS", f"{text}. {advice}")
    text = f"best effort on {' and '.join(lossy)}, which the node follows" if lossy else "reliable"
    return Finding(Level.OK, "QoS", text)
