"""Parameters as people write them: the node starts, or says in one line why not."""

import pytest
from node.peers import assert_right, frame
from node.scene import TOF

from dctnet_ros.settings import Settings


def parameter_file(tmp_path, text):
    path = tmp_path / "params.yaml"
    path.write_text(f"/**:\n  ros__parameters:\n    {text}\n")
    return ["--params-file", path]


def test_a_saved_file_and_whole_numbers_are_taken(start_node, tmp_path):
    Settings(extrinsics=TOF.pose, depth_unit_m=1e-3, sync_tolerance_s=1e-5).save(tmp_path / "saved")
    typed = parameter_file(
        tmp_path, "output_scale: 1\n    depth_offset_px: [0, 0]\n    robot_name: rover"
    )
    node = start_node({"lambda_gain": 1}, ["--params-file", tmp_path / "saved", *typed])
    assert_right(node.stream(frame(tof=TOF)))
    assert "ignoring 'robot_name'" in node.process.log


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("lamda_gain: 2.0", "did you mean 'lambda_gain'"),
        ("extrinsics: [0.03, 0, 0, 0, 0, 0, 1]", "same type"),
        ("model: /no/such/weights.safetensors", "/no/such/weights.safetensors"),
    ],
)
def test_a_bad_file_ends_the_node_with_one_line(start_node, tmp_path, text, reason):
    process = start_node(arguments=parameter_file(tmp_path, text)).process
    assert process.wait() == 1
    last_line = process.log.splitlines()[-1]
    assert last_line.startswith("dctnet_node: ")
    assert reason in last_line


def test_with_no_subscriber_it_idles_and_still_reports_faults(start_node, tmp_path):
    as_dumped = parameter_file(tmp_path, "extrinsics: []\n    rgb_info_topic: ''")
    node = start_node(arguments=as_dumped, outputs=[])
    node.send_until_named(frame(), "idle")
    assert node.counters()["published"] == 0
    node.send_until_named(frame(tof=TOF), "no static transform")
