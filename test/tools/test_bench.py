"""The benchmark's arithmetic and wiring. No test here judges a speed."""

import json
import os

import cv2
import numpy as np
import pytest
import torch
from recordings.examples import camera, color, view
from torch.utils.flop_counter import FlopCounterMode
from typer.testing import CliRunner

from dctnet_ros import Calibration
from dctnet_ros.camera.files import write_color, write_depth
from dctnet_ros.cli.main import app
from dctnet_ros.model.catalog import resolve
from dctnet_ros.model.weights import load_network
from dctnet_ros.runtime.backend import Size
from dctnet_ros.runtime.graph import Graph
from dctnet_ros.runtime.verification import probes
from dctnet_ros.settings import Settings
from dctnet_ros.tools.bench import paper, run
from dctnet_ros.tools.bench.cost import frame_cost


def test_operations_agree_with_pytorchs_counter(monkeypatch):
    monkeypatch.setattr(torch.onnx, "is_in_onnx_export", lambda: True)  # Sums become products.
    size, weights = Size(320, 240), resolve("default")
    network, feeds = load_network(weights), probes(size)[0]
    inputs = [torch.from_numpy(feeds[name]) for name in network.inputs]
    with FlopCounterMode(display=False) as counter:
        outputs = network(*inputs)
    cost = frame_cost(Graph.load(weights), size, "fp32")
    assert 2e9 * cost["gmac"] == pytest.approx(counter.get_total_flops())
    assert 1e6 * cost["copied_mb"] == pytest.approx(
        sum(part.nbytes for part in (*inputs, *outputs))
    )


def bench(tmp_path, *arguments):
    options = [
        "--backend",
        "onnxruntime",
        "--size",
        "100x60",
        "--seconds",
        "0",
        *map(str, arguments),
    ]
    command = ["bench", *options, "--json", f"{tmp_path}/b.json"]
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    return json.loads((tmp_path / "b.json").read_text()), result.output


def test_each_figure_stands_beside_its_peers(tmp_path, monkeypatch):
    for module in paper, run:
        monkeypatch.setattr(module, "VGA", Size(32, 32))
    for name in "aligned", "beside":
        (tmp_path / name).mkdir()
        write_color(tmp_path / name / "color.jpg", color(128))
        write_depth(tmp_path / name / "depth.png", view(32))
    rig = Calibration(camera(32), camera(128), np.eye(3), (-0.05, 0, 0))
    rig.save(tmp_path / "beside/calibration.json")
    pairs = "--pair", tmp_path / "aligned", "--pair", tmp_path / "beside"
    figures, text = bench(tmp_path, "--no-bags", *pairs)
    row = figures["pipeline"]["100x60"]
    reached_gflops = 2 * row["gmac"] / (row["stage_ms"]["infer"] / 1e3)
    assert row["matrix_share_pct"] == pytest.approx(100 * reached_gflops / figures["matrix_gflops"])
    assert [each["peer"] for each in figures["peers"]] == [
        "the smoother",
        "cv2.registerDepth, then the smoother",
        "paper-x4 in ONNX Runtime",
    ]
    assert "beside, 32x24 to 128x96" in text
    for each in figures["peers"]:
        assert f"{each['peer_ms'] / each['ms']:.2f}\n" in text


def test_the_real_node_is_measured_and_what_is_lacking_is_named(monkeypatch):
    pytest.importorskip("rclpy")
    monkeypatch.delattr(cv2, "ximgproc", raising=False)
    cores, measure = os.sched_getaffinity(0), run.Bench(Settings(backend="onnxruntime"), 0)
    measure.by_size([Size(100, 60)], with_peers=True)
    measure.node(with_peers=True)
    for figures in measure.figures["node"]["640x480"], measure.figures["node"]["1280x720"]:
        assert figures["frames_out"] > 0
        assert f"{figures['memory_mb']:.2f}" in str(measure)
    assert "Skipped filters: this OpenCV has no contrib modules" in str(measure)
    assert os.sched_getaffinity(0) == cores
