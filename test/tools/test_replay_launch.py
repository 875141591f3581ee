"""replay.launch.py under the real `ros2 launch` and `ros2 bag`, wherever those are installed."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from recordings.examples import record

# Not `launch`: this repository's folder of that name imports as an empty package.
pytest.importorskip("launch_ros")
pytestmark = pytest.mark.skipif(not shutil.which("ros2"), reason="needs the ros2 command")

LAUNCH_FILE = Path(__file__).parents[2] / "launch" / "replay.launch.py"


def launch(folder, *arguments):
    return subprocess.run(
        ["ros2", "launch", LAUNCH_FILE, *arguments],
        env=os.environ | {"ROS_LOG_DIR": str(folder), "ROS_DOMAIN_ID": "7"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=120,
    )


def test_the_bag_reaches_the_node_in_a_private_domain_and_its_end_ends_the_launch(tmp_path):
    if subprocess.run(["ros2", "bag", "--help"], capture_output=True).returncode:
        pytest.skip("needs ros2 bag")
    bag = record(tmp_path / "my bag", frames=30, tf=None)
    run = launch(tmp_path, f"bag:={bag}", "rate:=0.25", "extrinsics:=[-0.05, 0, 0, 0, 0, 0, 1]")
    assert run.returncode == 0, run.stdout
    assert "idle until something subscribes" in run.stdout  # Said only once a frame has worked.
    assert re.search(r"ROS_DOMAIN_ID=(\d+)", run.stdout)[1] != "7"


def test_a_missing_bag_stops_the_launch(tmp_path):
    run = launch(tmp_path, f"bag:={tmp_path / 'gone'}")
    assert run.returncode != 0 and "gone does not exist" in run.stdout
