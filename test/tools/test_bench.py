"""The benchmark's arithmetic and wiring. No test here judges a speed."""

import json

import cv2
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode
from typer.testing import CliRunner

from dctnet_ros.cli.main import app
from dctnet_ros.model.catalog import resolve
from dctnet_ros.model.weights import load_network
from dctnet_ros.runtime.backend import Size
from dctnet_ros.runtime.graph import Graph
from dctnet_ros.runtime.verification import probes
from dctnet_ros.tools.bench import paper
from dctnet_ros.tools.bench.cost import frame_cost
from dctnet_ros.tools.bench.summary import against_targets


def test_operations_agree_with_pytorchs_counter():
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


def test_a_target_is_met_missed_or_left_out():
    figures = {
        "on_gpu": False,
        "paper": {"ms": 2800},
        "pipeline": {
            "640x480": {"ms": 28, "ns_per_pixel": 100},
            "1920x1080": {"ns_per_pixel": 151},
        },
        "offline": {"upsample": {"ratio": None}},
    }
    rows = [(row["value"], row["target"], row["met"]) for row in against_targets(figures)]
    assert rows == [(100, "≥ 100", True), (1.51, "≤ 1.5", False), (None, "≤ 1.3", False)]


def test_the_command_reports_what_it_measured_and_what_it_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr(paper, "VGA", Size(32, 32))
    monkeypatch.delattr(cv2, "ximgproc", raising=False)
    arguments = [
        "bench",
        "--backend",
        "onnxruntime",
        "--size",
        "100x60",
        "--seconds",
        "0",
        "--no-bags",
        "--json",
    ]
    result = CliRunner().invoke(app, [*arguments, f"{tmp_path}/b.json"], catch_exceptions=False)
    figures = json.loads((tmp_path / "b.json").read_text())
    row = figures["pipeline"]["100x60"]
    assert row["ns_per_pixel"] == pytest.approx(row["ms"] * 1e6 / 6000)
    reached_gflops = 2 * row["gmac"] / (row["stage_ms"]["infer"] / 1e3)
    assert row["matrix_share_pct"] == pytest.approx(100 * reached_gflops / figures["matrix_gflops"])
    assert (figures["format_version"], figures["paper"]["weights"]) == (1, "random")
    assert (
        figures["targets"][0]["value"]
        == figures["registration"]["opencv_ms"] / figures["registration"]["ms"]
    )
    assert f"{row['ms']:.2f}" in result.output
    assert "Skipped filters: this OpenCV has no contrib modules" in result.output
