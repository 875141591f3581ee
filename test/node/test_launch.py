"""The launch file under the real `ros2 launch`, wherever that and this package are installed."""

import os
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest
from node.peers import PATIENCE_S, Process, Setup, assert_right, frame, topics
from node.scene import TOF

# Not `launch`: this repository's folder of that name imports as an empty package.
pytest.importorskip("launch_ros")
pytestmark = pytest.mark.skipif(not shutil.which("ros2"), reason="needs the ros2 command")

LAUNCH = ["ros2", "launch", str(Path(__file__).parents[2] / "launch" / "dctnet.launch.py")]


def test_arguments_beat_the_file_and_the_preset_and_the_node_respawns(peer, tmp_path):
    params = tmp_path / "my params.yaml"
    params.write_text(
        "dctnet:\n  ros__parameters:\n    output_scale: 0.5\n"
        "    extrinsics: [0.08, 0, 0, 0, 0, 0, 1]\n"
    )
    arguments = ["camera:=realsense", "namespace:=front", "output_scale:=1", "respawn:=true"]
    env = os.environ | {"ROS_LOG_DIR": str(tmp_path)}
    launch = Process([*LAUNCH, *arguments, f"params_file:={params}"], tmp_path / "log", env)
    driver_topics = topics("camera/camera/color/image_raw", "camera/camera/depth/image_rect_raw")
    setup = Setup(peer, "/front", launch, topics=driver_topics)
    try:
        outputs = setup.stream(frame(tof=TOF))
        assert outputs["image"].width == 160
        assert_right(outputs)
        (node,) = psutil.Process(launch.popen.pid).children()
        node.kill()
        setup.wait_for(lambda: not node.is_running())
        assert_right(setup.stream(frame(tof=TOF)))
    finally:
        assert setup.stop() == 0
    assert "finished cleanly" in launch.log


def test_an_unknown_camera_stops_the_launch_and_lists_the_presets(peer, tmp_path):
    env = os.environ | {"ROS_LOG_DIR": str(tmp_path)}
    done = subprocess.run(
        [*LAUNCH, "camera:=kinect"], env=env, capture_output=True, text=True, timeout=PATIENCE_S
    )
    assert done.returncode != 0
    assert "camera must be one of azure_kinect" in done.stdout + done.stderr
