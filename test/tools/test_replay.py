"""The real node, as a process, over real DDS."""

import os
import signal
import subprocess

import psutil
import pytest
from recordings.examples import (
    MS,
    PERIOD_NS,
    START_NS,
    record,
    rewrite,
    write_color,
    write_depth,
    write_tf,
)
from sensor_msgs.msg import Image
from tools.commands import COMMAND, replay

from dctnet_ros.errors import DctnetError, InputError
from dctnet_ros.recordings import open_source
from dctnet_ros.recordings.bags import BagWriter
from dctnet_ros.settings import Settings
from dctnet_ros.tools.evaluate.run import evaluate
from dctnet_ros.tools.replay import run as live
from dctnet_ros.tools.replay.outcome import Requirements
from dctnet_ros.tools.ros_graph.background_node import spinning_node, wait_until
from dctnet_ros.tools.ros_graph.isolation import private_graph

PATIENCE_S = 90
LOSSES_TO_LOAD = {"busy", "stale", "not_received", "not_delivered"}


@pytest.fixture(scope="module")
def still_run(tmp_path_factory):
    """A still, unregistered scene, replayed from a shell whose ROS domain a robot is on."""
    bag = tmp_path_factory.mktemp("still") / "<b>a bag"
    with BagWriter(bag) as writer:
        write_tf(writer)
        for stamp_ns in range(START_NS, START_NS + 8 * PERIOD_NS, PERIOD_NS):
            write_color(writer, stamp_ns)
            write_depth(writer, stamp_ns + MS)
            write_depth(writer, stamp_ns, width=128, frame="color", name="depth_truth", info=False)
    seen = set()
    with private_graph(), spinning_node("robot") as robot:
        robot.create_subscription(Image, "/rgb/image_raw", lambda _: seen.add("an image"), 1)
        robot.create_timer(0.1, lambda: seen.update(robot.get_node_names()))
        limits = ("--max-p99-ms", 60_000, "--max-rmse-mm", 1000)
        run, figures = replay(bag, "--loop", 3, "--rate", 0.25, "--lambda-gain", 2, *limits)
        return bag, run, figures, seen - {robot.get_name()}


def test_met_limits_pass(still_run):
    _, run, figures, _ = still_run
    assert (run.returncode, figures["passed"]) == (0, True)
    assert [limit["met"] for limit in figures["limits"]] == [True, True]


def test_every_loop_is_played_and_answered(still_run):
    figures = still_run[2]
    assert (figures["frames_in"], figures["frames_out"], figures["lost"]) == (24, 24, {})
    assert figures["duration_s"] > 3 * 7 * PERIOD_NS / 1e9 / 0.25


def test_latency_covers_the_nodes_own_stages(still_run):
    figures = still_run[2]
    latency_ms, stage_ms = figures["latency_ms"], figures["stage_ms"]
    assert {"register", "infer", "publish"} <= stage_ms.keys()
    assert 0 < latency_ms["p50"] <= latency_ms["p99"] <= latency_ms["max"]
    assert latency_ms["max"] > stage_ms["register"] + stage_ms["infer"]
    assert figures["first_frame_s"] > 0 and figures["cpu_pct"] > 0 and figures["memory_mb"] > 50


def test_accuracy_is_that_of_the_offline_pipeline(still_run):
    bag, _, figures, _ = still_run
    with open_source(bag, Settings(lambda_gain=2)) as source:
        offline = evaluate(source, source.settings.upsampler()).figures()
    assert figures["rmse_mm"] == pytest.approx(offline["rmse_mm"], abs=0.01)
    nearest, offline_nearest = (each["comparison"]["nearest"] for each in (figures, offline))
    assert nearest["mae_mm"] == pytest.approx(offline_nearest["mae_mm"], abs=0.01)


def test_a_robot_in_the_shells_domain_sees_nothing(still_run):
    assert still_run[3] == set()


def test_the_report_has_plots_and_keeps_names_as_text(still_run):
    bag, run, _, _ = still_run
    page = bag.with_suffix(".html").read_text()
    assert str(bag.with_suffix(".html")) in run.stdout
    assert "&lt;b&gt;a bag" in page and "<b>" not in page
    assert "The spread of latency" in page and "Shaded surfaces" in page


def test_losses_have_causes_and_a_missed_limit_fails(tmp_path):
    def spoil(records):
        for each in records:
            place = each.topic, (each.time_ns - START_NS) // PERIOD_NS
            if place == ("/rgb/image_raw", 0):
                yield each._replace(payload=bytes(each.payload).replace(b"rgb8", b"odd8"))
            elif place == ("/depth/image_raw", 2):
                yield each._replace(payload=bytes(each.payload)[:40])
            elif place != ("/rgb/image_raw", 4):
                yield each

    bag = rewrite(record(tmp_path / "clean", frames=7), tmp_path / "bag", spoil)
    run, figures = replay(bag, "--rate", 0.2, "--max-p99-ms", 0.001, "--max-memory-mb", 10**6)
    assert (run.returncode, figures["passed"], figures["rmse_mm"]) == (1, False, None)
    assert figures["verdict"][0].startswith("Missed --max-p99-ms 0.001")
    assert figures["lost"] == {"bad_input": 1, "damaged": 1, "unpaired": 1}
    assert (figures["frames_in"], figures["frames_out"]) == (7, 4)


def test_a_run_with_no_output_fails_with_the_cause(tmp_path):
    run, figures = replay(record(tmp_path / "bag", offset_ns=600 * MS))
    assert (run.returncode, figures["frames_out"], figures["latency_ms"]["p99"]) == (1, 0, None)
    assert "stamp offset" in run.stdout
    assert figures["lost"] == {"unpaired": 6}


def test_a_real_kinect_recording(data):
    """Its stamps are uneven, it has no camera_info, and a metre is 5000 units."""
    outcome = live.replay(data / "video", Settings(depth_unit_m=0.0002, output_scale=0.5))
    figures, example = outcome.figures(), outcome.accuracy.card.example
    assert outcome.passed and figures["frames_in"] == 30
    assert set(figures["lost"]) <= LOSSES_TO_LOAD
    assert figures["comparison"]["dctnet"]["measurement_agreement_pct"] > 90
    assert example.depths_m["dctnet"].shape == (240, 320)


def test_a_node_that_cannot_start_gives_its_reason(tmp_path):
    environment = dict(os.environ)
    with pytest.raises(DctnetError, match=r"the node ended.*nothing\.onnx"):
        live.replay(record(tmp_path / "bag"), Settings(model=str(tmp_path / "nothing.onnx")))
    assert os.environ == environment


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_node_ends_with_the_replay(tmp_path, ending):
    command = [*COMMAND, "replay", record(tmp_path / "bag"), "--loop", "100000"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, cwd=tmp_path, env=environment) as player:
        try:
            assert wait_until(lambda: any(tmp_path.glob("dctnet-replay-*/log")), PATIENCE_S)
            assert wait_until(psutil.Process(player.pid).children, PATIENCE_S)
            (node,) = psutil.Process(player.pid).children()
            assert wait_until(lambda: "--ros-args" in node.cmdline(), PATIENCE_S)
            player.send_signal(ending)
            assert b"Traceback" not in player.communicate(timeout=PATIENCE_S)[1]
        finally:
            player.kill()
    assert wait_until(lambda: not is_alive(node), PATIENCE_S)
    assert player.returncode != 0


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("bag", "options", "cause"),
    [
        ({"tf": None}, {}, "no static transform"),
        ({}, {"limits": Requirements(max_rmse_mm=50)}, "needs truth"),
        ({}, {"rate": 0}, "--rate"),
        ({}, {"rate": float("nan")}, "--rate"),
        ({}, {"loops": 0}, "--loop"),
    ],
)
def test_what_cannot_work_is_refused_before_the_node_starts(tmp_path, bag, options, cause):
    with pytest.raises(InputError, match=cause):
        live.replay(record(tmp_path / "bag", **bag), Settings(), **options)
