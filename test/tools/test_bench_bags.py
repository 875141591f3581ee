"""The benchmark's rows that start processes. No test here judges a speed."""

import os

import pytest

from dctnet_ros import Upsampler
from dctnet_ros.settings import Settings
from dctnet_ros.tools.bench.bags import time_node
from dctnet_ros.tools.bench.summary import against_targets

pytest.importorskip("rclpy")


def test_the_real_node_gives_every_figure_that_a_target_reads():
    cores, upsample = os.sched_getaffinity(0), Upsampler(backend="onnxruntime")
    node = time_node(Settings.load(backend="onnxruntime"), upsample, seconds=0)
    assert node["640x480"]["frames_out"] > 0
    assert node["1280x720"]["frames_out"] > 0
    assert len(list(against_targets({"on_gpu": False, "node": node}))) == 5
    assert os.sched_getaffinity(0) == cores
