"""Stamps, clocks and publishers that come and go."""

import os
import re
import signal
import sys
import time
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from node.peers import (
    BEST_EFFORT,
    LATCHED,
    NODE_COMMAND,
    PERIOD_NS,
    RELIABLE,
    assert_right,
    frame,
    next_stamp_ns,
)
from node.scene import COLOR, REGISTERED, TOF, image, pixels_of
from rosgraph_msgs.msg import Clock

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.lens import Camera
from dctnet_ros.simulation.moving_scene import MovingScene, Sway, furnished_room
from dctnet_ros.simulation.sensor import Sensor
from dctnet_ros.tools.ros_graph.background_node import wait_until

HOUR_NS = 3600 * 10**9


@pytest.fixture(scope="module")
def shared_node(running_node):
    with running_node({"use_sim_time": True, "extrinsics": TOF.pose}) as setup:
        yield setup


@pytest.fixture
def node(shared_node):
    shared_node.stream(frame())
    shared_node.exchange(frame())  # Nothing older is under way once this is out.
    shared_node.listener.received["image"].clear()
    return shared_node


def wall(depth_mm):
    return image(np.full((60, 80), depth_mm, np.uint16), "16UC1")


def test_the_wait_for_a_closer_colour_is_bounded(node):
    stamp = node.driver.send(rgb=COLOR.color())
    node.driver.send(stamp + 19_000_000, depth=REGISTERED.depth())
    assert_right(node.outputs_at(stamp))


def test_a_constant_offset_is_measured(node):
    def send_apart():
        stamp = node.driver.send(rgb=COLOR.color())
        node.driver.send(stamp - 40 * 10**9, depth=REGISTERED.depth())

    status = node.status_with("stamp offset", send_apart)
    offset_s = float(re.search(r"\(([\d.]+) s\) before", status.message)[1])
    assert offset_s == pytest.approx(40, abs=0.1)


def test_depth_stamped_late_on_a_moving_camera_comes_to_pair_with_its_own_colour(node):
    color, rng = COLOR.scaled(2), np.random.default_rng(0)
    rig = Calibration.registered(Camera(color.width, color.height, color.K))
    rig = replace(rig, depth=rig.color.scaled(COLOR.width, COLOR.height))
    scene = MovingScene(rig, furnished_room(rng), Sway(), Sensor(magnification=2))
    infos, start_ns = (
        {"rgb_info": color.info(), "depth_info": COLOR.info()},
        next_stamp_ns() + HOUR_NS,
    )
    received, wrong_shares = node.listener.received["image"], []
    alone_before = node.counters()["depth_only"]
    for index in range(70):
        shot, stamp = scene.shot(index / 30, rng), start_ns + index * 10**9 // 30
        node.driver.send(stamp, rgb=image(shot.rgb, "rgb8"), **infos)
        node.driver.send(stamp + 100_000_000, depth=image(shot.depth_m, "32FC1"))
        if wait_until(partial(node.listener.has, stamp), 0.5 * (index > 2)):
            wrong_shares.append(np.mean(abs(pixels_of(received[stamp]) / shot.truth_m - 1) > 0.1))
    figures = node.counters()
    assert figures["depth_only"] - alone_before < 20
    assert figures["stream/clock_offset_ms"] == pytest.approx(100, abs=10)
    assert np.mean(wrong_shares[-20:]) < np.mean(wrong_shares[:5]) / 4


def test_empty_stamps_are_named(node):
    node.status_with("stamps are empty", lambda: node.driver.send(0, **frame()))
    assert not node.listener.received["image"]


@pytest.mark.parametrize("with_clock", [False, True])
def test_output_resumes_with_the_first_pair_when_time_jumps_either_way(node, with_clock):
    clock = node.peer.create_publisher(Clock, "/clock", 1)
    base_ns = next_stamp_ns()
    for lap, start_ns in enumerate((base_ns, base_ns, base_ns + HOUR_NS, 10**9)):
        node.listener.received["image"].clear()
        for index in range(20):  # Colour outlasts depth by more than any queue's length.
            stamp, now = start_ns + index * PERIOD_NS, Clock()
            now.clock.sec, now.clock.nanosec = divmod(stamp, 10**9)
            if with_clock:
                clock.publish(now)
            if index < 3:
                outputs = node.exchange(frame(depth=wall(1000 + 100 * lap)), stamp)
                np.testing.assert_allclose(pixels_of(outputs["image"]), 1 + 0.1 * lap, rtol=0.01)
            else:
                node.driver.send(stamp, rgb=COLOR.color())
    node.peer.destroy_publisher(clock)


def test_depth_goes_on_with_a_warning_when_colour_stops(node):
    sent = []
    status = node.status_with(
        "colour is missing",
        lambda: sent.append(node.driver.send(depth=TOF.depth(), depth_info=TOF.info())),
    )
    assert status.level == status.WARN
    outputs = node.outputs_at(sent[-1])
    assert outputs["image"].header.frame_id == COLOR.frame
    assert_right(outputs)


def test_frames_that_wait_through_a_pause_are_dropped(node):
    stale_before = node.counters()["dropped/stale"]
    messages, start_ns, started_s = frame(), next_stamp_ns() + HOUR_NS, time.monotonic()

    def send():
        return node.driver.send(start_ns + round(1e9 * (time.monotonic() - started_s)), **messages)

    node.outputs_at(send())
    node.process.popen.send_signal(signal.SIGSTOP)
    os.waitpid(node.process.popen.pid, os.WUNTRACED)
    queued = [send() for _ in range(3)]
    time.sleep(2)
    node.process.popen.send_signal(signal.SIGCONT)
    # DDS may deliver late, and more frames would push the queued ones out of its history of five.
    send()
    wait_until(lambda: node.counters()["dropped/stale"] - stale_before >= 3, 10)
    node.wait_for(lambda: max(node.listener.received["image"]) > queued[-1], send)
    assert not any(map(node.listener.has, queued))
    assert node.counters()["dropped/stale"] - stale_before >= 3


def test_missing_depth_is_named_and_its_old_frames_are_never_used(node):
    old_ns = node.driver.send(depth=wall(5000))
    node.outputs_at(old_ns)
    node.listener.received["image"].clear()
    minutes = iter(range(1, 10_000))
    status = node.status_with(
        "depth/image_raw has a publisher, but no message arrives",
        lambda: node.driver.send(old_ns + next(minutes) * 60 * 10**9, rgb=COLOR.color()),
    )
    assert status.level != status.OK
    assert not node.listener.received["image"]
    assert_right(node.exchange(frame(), old_ns + 10_000 * 60 * 10**9))


def test_a_camera_that_stops_and_restarts_best_effort_at_another_resolution(node):
    node.replace_driver(qos=BEST_EFFORT)
    node.status_with(f"no publisher on {node.namespace}/rgb/image_raw")
    assert not node.listener.received["image"]
    outputs = node.stream(frame(COLOR.scaled(1.5), TOF.scaled(0.75)))
    assert outputs["image"].width == 240
    assert_right(outputs, edge_m=0.04)
    node.status_with("is best effort, which loses most large images")
    node.replace_driver()
    assert_right(node.stream(frame(tof=TOF)))


def test_missing_calibration_is_named_until_it_is_sent_once(start_node, publish_tf):
    node = start_node(info_qos=LATCHED)
    images = {"rgb": COLOR.color(), "depth": TOF.depth()}
    for cause, info in (("rgb", COLOR.info()), ("depth", TOF.info())):
        text = f"no camera_info on {node.namespace}/{cause}/camera_info"
        node.status_with(text, lambda: node.driver.send(**images))
        node.driver.send(**{f"{cause}_info": info})
    status = node.status_with("no static transform", lambda: node.driver.send(**images))
    assert status.level == status.ERROR
    assert TOF.frame in status.message
    assert not node.listener.received["image"]

    def reads_tf():
        readers = node.peer.get_subscriptions_info_by_topic("/tf")
        return node.namespace in [reader.node_namespace for reader in readers]

    link = (COLOR.frame, TOF.frame, TOF.pose)
    repeat_tf = publish_tf(link, qos=RELIABLE, topic="/tf")
    node.wait_for(
        lambda: node.listener.received["image"], lambda: (repeat_tf(), node.driver.send(**images))
    )
    assert_right(node.stream(images))
    assert reads_tf()

    # As a bag plays /tf_static when it has no record of the QoS.
    repeat_tf = publish_tf(link, qos=BEST_EFFORT)
    node.wait_for(lambda: not reads_tf(), lambda: (repeat_tf(), node.driver.send(**images)))
    assert_right(node.stream(images))


def test_registered_depth_needs_neither_tf2_msgs_nor_camera_info(start_node):
    hide_tf = "import runpy, sys; sys.modules['tf2_msgs'] = None; "
    run = f"runpy.run_module({NODE_COMMAND[-1]!r}, run_name='__main__')"
    node = start_node(command=(sys.executable, "-c", hide_tf + run), outputs=["image"])
    images = frame(rgb_info=None, depth_info=None)
    assert_right(node.stream(images) | {"camera_info": COLOR.info()})
    node.status_with("without camera_info", lambda: node.driver.send(**images))
    node.status_with("tf2_msgs is not installed", lambda: node.driver.send(**frame(tof=TOF)))
