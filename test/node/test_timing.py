"""Stamps, clocks and publishers that come and go."""

import re
import sys

import numpy as np
import pytest
from node.peers import (
    BEST_EFFORT,
    LATCHED,
    NODE_COMMAND,
    PERIOD_NS,
    assert_right,
    frame,
    next_stamp_ns,
)
from node.scene import COLOR, REGISTERED, TOF, image, pixels_of
from rosgraph_msgs.msg import Clock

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


@pytest.mark.parametrize("depth_hz", [5, 15, 30, 45])
def test_each_depth_pairs_with_the_nearest_colour(node, depth_hz):
    start_ns = next_stamp_ns() + depth_hz * HOUR_NS
    colors_ns = start_ns + np.arange(20) * 10**9 // 30
    node.driver.send(int(colors_ns[0]), rgb=COLOR.color())
    sent = 1
    for index in range(4):
        depth_ns = start_ns + 1_000_000 + index * 10**9 // depth_hz
        nearest = int(np.argmin(abs(colors_ns - depth_ns)))
        for color_ns in colors_ns[sent : nearest + 2]:
            node.driver.send(int(color_ns), rgb=COLOR.color())
        sent = max(sent, nearest + 2)
        node.listener.received["image"].clear()
        node.driver.send(depth_ns, depth=wall(1000 + 100 * index))
        depth_m = pixels_of(node.outputs_at(int(colors_ns[nearest]))["image"])
        np.testing.assert_allclose(depth_m, 1 + 0.1 * index, rtol=0.01)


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
    assert not node.listener.received["image"]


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


def test_a_missing_stream_is_named_and_its_old_frames_are_never_used(node):
    old_ns = node.driver.send(depth=wall(5000))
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

    # As a bag plays it when it has no record of the QoS.
    repeat_tf = publish_tf((COLOR.frame, TOF.frame, TOF.pose), qos=BEST_EFFORT)
    node.status_with("ok", lambda: (repeat_tf(), node.driver.send(**images)))
    assert_right(node.stream(images))


def test_registered_depth_needs_neither_tf2_msgs_nor_camera_info(start_node):
    hide_tf = "import runpy, sys; sys.modules['tf2_msgs'] = None; "
    run = f"runpy.run_module({NODE_COMMAND[-1]!r}, run_name='__main__')"
    node = start_node(command=(sys.executable, "-c", hide_tf + run), outputs=["image"])
    images = frame(rgb_info=None, depth_info=None)
    assert_right(node.stream(images) | {"camera_info": COLOR.info()})
    node.status_with("without camera_info", lambda: node.driver.send(**images))
    node.status_with("tf2_msgs is not installed", lambda: node.driver.send(**frame(tof=TOF)))
