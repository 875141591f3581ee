"""The node keeps running or exits with the cause, and never publishes wrong or stale depth."""

import signal
import sys
import time
from pathlib import Path

import psutil
import pytest
from node.peers import LATCHED, Process, assert_right, eventually, frame, helper
from node.scene import COLOR
from rcl_interfaces.msg import Log
from sensor_msgs.msg import Image

SUBSCRIBER = """
import sys, rclpy
from rcl_interfaces.msg import Log
from sensor_msgs.msg import Image
rclpy.init(args=["--ros-args", "--disable-external-lib-logs"])
node = rclpy.create_node("fickle")
node.create_subscription(Image, sys.argv[1], lambda _: print("got one", flush=True), 1)
rclpy.spin(node)
"""


@pytest.fixture(scope="module")
def fault(tmp_path_factory):
    return tmp_path_factory.mktemp("fault") / "fault"


@pytest.fixture(scope="module")
def faulty(fault):
    return {
        "parameters": {"backend": "onnxruntime"},
        "command": helper("faulty_node"),
        "env": {"FAULT": str(fault)},
    }


@pytest.fixture(scope="module")
def shared_node(running_node, faulty, fault):
    fault.write_text("")
    with running_node(**faulty) as setup:
        yield setup


@pytest.fixture
def node(shared_node, fault):
    fault.write_text("")
    shared_node.stream(frame())
    shared_node.exchange(frame())
    return shared_node


@pytest.mark.parametrize(("kind", "cause"), [("raise", "device lost"), ("nan", "not finite")])
def test_a_back_end_that_fails_for_a_while(node, fault, kind, cause):
    fault.write_text(kind)
    stamp = node.driver.send(**frame())
    node.status_with(cause)
    fault.write_text("")
    assert_right(node.exchange(frame()))
    assert not node.listener.has(stamp)
    assert node.counters()["dropped/backend"] >= 1


def test_a_warning_of_any_of_the_packages_loggers_reaches_rosout(node, fault):
    heard = []
    subscription = node.peer.create_subscription(Log, "/rosout", heard.append, LATCHED)
    fault.write_text("fall back")
    node.stream(frame())
    warnings = node.wait_for(lambda: [log for log in heard if "falling back" in log.msg])
    assert warnings[0].level == 30
    node.wait_for(lambda: node.listener.statuses[-1].values[0].value == "fallback")
    node.peer.destroy_subscription(subscription)


def test_ten_times_too_much_input_drops_old_pairs_and_keeps_the_newest(node, fault):
    fault.write_text("slow")
    before, messages, sent = node.counters(), frame(), []
    for _ in range(60):
        sent.append(node.driver.send(**messages))
        time.sleep(0.02)
    behind = sum(map(node.listener.has, sent))
    assert_right(node.outputs_at(sent[-1]))
    out = [stamp for stamp in node.listener.received["image"] if stamp >= sent[0]]
    assert out == sorted(out)
    assert len(out) - behind <= 4  # One in each stage at most, and no backlog.
    assert node.counters()["dropped/busy"] - before["dropped/busy"] >= 20


def test_a_frame_that_a_stall_has_aged_is_not_published(node, fault):
    fault.write_text("stall")
    stalled = node.driver.send(**frame())
    node.status_with("stalled")
    for _ in range(5):
        newest = node.driver.send(**frame())
        node.status_with("stalled")
    fault.write_text("")
    assert_right(node.outputs_at(newest))
    assert not any(stalled <= stamp < newest for stamp in node.listener.received["image"])
    assert node.counters()["dropped/stale"] >= 1


def test_a_subscriber_that_freezes_and_then_vanishes(node, tmp_path):
    command = [sys.executable, "-c", SUBSCRIBER, f"{node.namespace}/depth_hr/image"]
    subscriber = Process(command, tmp_path / "log")
    large = frame(COLOR.scaled(3))
    try:
        node.wait_for(lambda: "got one" in subscriber.log, lambda: node.driver.send(**large))
        for number in (signal.SIGSTOP, signal.SIGKILL):
            subscriber.popen.send_signal(number)
            for _ in range(6):
                outputs = node.exchange(large)
            assert_right(outputs)
    finally:
        subscriber.popen.kill()
        subscriber.wait()


def test_a_subscriber_with_incompatible_qos_is_named(node):
    topic = f"{node.namespace}/depth_hr/labels"
    subscription = node.peer.create_subscription(Image, topic, lambda _: None, LATCHED)
    node.status_with(f"incompatible QoS or type: a subscriber of {topic}")
    node.peer.destroy_subscription(subscription)


def test_a_back_end_that_keeps_failing_ends_the_node_with_the_cause(start_node, faulty, tmp_path):
    fault = tmp_path / "fault"
    fault.write_text("")
    node = start_node(**faulty | {"env": {"FAULT": str(fault)}})
    node.stream(frame())
    fault.write_text("raise")
    eventually(node.process.popen.poll, nudge=lambda: node.driver.send(**frame()))
    assert node.process.wait() == 1
    assert "device lost" in node.process.log.splitlines()[-1]


def catches_sigterm(process):
    status = Path(f"/proc/{process.popen.pid}/status").read_text()
    return int(status.split("SigCgt:")[1].split()[0], 16) >> (signal.SIGTERM - 1) & 1


@pytest.mark.parametrize("moment", ["importing", "loading", "streaming"])
def test_ctrl_c_is_clean_at_any_moment(start_node, moment):
    node = start_node()
    if moment == "importing":
        node.wait_for(lambda: catches_sigterm(node.process))
    elif moment == "loading":
        node.wait_for(lambda: psutil.Process(node.process.popen.pid).num_threads() > 4)
    else:
        node.stream(frame())
        node.driver.send(**frame())
    node.process.popen.send_signal(signal.SIGINT)
    assert node.process.interrupt() == 0
    assert all(
        line.startswith("[INFO]") or "WARN" in line for line in node.process.log.splitlines()
    )


def test_engine_builds_are_shared_survive_a_bad_cache_and_yield_to_ctrl_c(start_node, tmp_path):
    """On a stand-in for TensorRT's runtime, with the real cache, lock and verification."""
    pytest.importorskip("dctnet_ros.runtime.tensorrt_backend", exc_type=ImportError)
    gate, cache = tmp_path / "gate", tmp_path / "cache"
    env = {"GATE": str(gate), "DCTNET_CACHE": str(cache)}
    command = helper("tensorrt_node")
    gate.touch()
    first, second = (start_node({"backend": "tensorrt"}, command=command, env=env) for _ in "12")
    for node in (first, second):
        node.send_until_named(frame(), "TensorRT engine for")
    gate.unlink()
    for node in (first, second):
        assert_right(node.stream(frame()))
    assert (first.process.log + second.process.log).count("BUILD") == 1

    (engine,) = cache.rglob("*.engine")
    engine.write_bytes(engine.read_bytes()[:1000])
    engine.with_suffix(".partial").symlink_to("/dev/full")
    assert_right(first.stream(frame(COLOR.scaled(2))))
    assert_right(first.stream(frame()))
    assert "can't be cached" in first.process.log

    gate.touch()
    second.send_until_named(frame(COLOR.scaled(1.5)), "TensorRT engine for")
    assert second.process.interrupt() == 0
