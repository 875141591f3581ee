import shlex
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import yaml
from node.scene import COLOR, TOF, zstd_image
from rclpy.serialization import serialize_message
from recordings.examples import (
    MS,
    PERIOD_NS,
    START_NS,
    camera,
    color,
    dctnet,
    record,
    rewrite,
    view,
    write_tf,
)
from scipy.spatial.transform import Rotation

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.recordings import open_source
from dctnet_ros.recordings.bags import BagWriter, Record, Topic
from dctnet_ros.recordings.camera_bag import write_image, write_static_transform
from dctnet_ros.settings import PRESETS, Settings
from dctnet_ros.simulation.demo_scene import demo_rig
from dctnet_ros.tools.doctor.diagnosis import diagnose
from dctnet_ros.tools.doctor.findings import Level, has_fault
from dctnet_ros.tools.replay.demo_bag import write_demo_bag

LAUNCH = "ros2 launch dctnet_ros dctnet.launch.py"


def findings(diagnosis, level):
    return {each.subject: each.text for each in diagnosis.findings if each.level is level}


def arguments(diagnosis):
    """As a real shell splits them."""
    script = "printf '%s\\0' " + diagnosis.launch_line.removeprefix(LAUNCH)
    words = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout
    return dict(word.split(":=", 1) for word in filter(None, words.split("\0")))


def registered(path, rgb_topic, depth_topic, frame="color", depth_m=None):
    with BagWriter(path) as writer:
        for stamp_ns in (START_NS, START_NS + PERIOD_NS):
            write_image(writer, rgb_topic, stamp_ns, frame, color(128), camera(128))
            pixels = view(64) if depth_m is None else depth_m
            write_image(writer, depth_topic, stamp_ns, frame, pixels, camera(64))
    return path


def test_a_sound_bag_on_the_default_topics_needs_no_argument(tmp_path):
    diagnosis = diagnose(record(tmp_path / "bag"), Settings())
    assert diagnosis.launch_line == LAUNCH
    assert not findings(diagnosis, Level.FAULT) | findings(diagnosis, Level.WARNING)
    assert "50 mm" in findings(diagnosis, Level.OK)["TF"]
    assert "30.3 Hz, 32x24" in findings(diagnosis, Level.OK)["depth"]


@pytest.mark.parametrize("name", PRESETS)
def test_each_driver_is_recognised_in_any_namespace(tmp_path, name):
    preset = Settings.load(camera=name)
    for namespace in ("", "/left"):
        topics = {
            key: f"{namespace}/{getattr(preset, key).lstrip('/')}"
            for key in ("rgb_topic", "depth_topic")
        }
        bag = registered(tmp_path / f"bag{len(namespace)}", *topics.values(), "rgb_camera_link")
        given = arguments(diagnose(bag, Settings()))
        assert given["camera"] == name
        assert given.get("namespace", "") == namespace
        assert not given.keys() & topics.keys()


def test_other_topics_are_spelt_out(tmp_path):
    bag = registered(tmp_path / "bag", "/a/rgb/image_raw", "/b/depth/image_raw")
    expected = {"rgb_topic": "/a/rgb/image_raw", "depth_topic": "/b/depth/image_raw"}
    assert arguments(diagnose(bag, Settings())) == expected


def test_a_recognised_preset_never_overrides_the_users_file(tmp_path):
    preset, params = Settings.load(camera="realsense"), tmp_path / "params.yaml"
    params.write_text("/**: {ros__parameters: {lambda_gain: 1.0}}")
    bag = registered(tmp_path / "bag", f"/{preset.rgb_topic}", f"/{preset.depth_topic}")
    given = arguments(diagnose(bag, Settings.load(params), params))
    assert given["camera"] == "realsense" and "lambda_gain" not in given


def test_all_faults_show_at_once_and_no_launch_line_does(tmp_path):
    bag = record(tmp_path / "bag", offset_ns=5000 * MS, tf=None, info=False)
    diagnosis = diagnose(bag, Settings())
    faults = findings(diagnosis, Level.FAULT)
    assert "5000 ms" in faults["stamps"]
    assert "'tof' to 'color'" in faults["TF"]
    assert "/depth/camera_info" in faults["camera_info"]
    assert diagnosis.launch_line is None and "ros2 launch" not in str(diagnosis)


def test_wrong_units_are_a_fault(tmp_path):
    bag = registered(tmp_path / "bag", "/rgb/image", "/depth/image", depth_m=1000 * view(64))
    assert "units" in findings(diagnose(bag, Settings()), Level.FAULT)["depth"]


@pytest.mark.parametrize(("spoilt", "level"), [(1, Level.WARNING), (6, Level.FAULT)])
def test_an_unknown_encoding_is_named(tmp_path, spoilt, level):
    def spoil(records):
        for each in records:
            if each.topic == "/rgb/image_raw" and each.time_ns < START_NS + spoilt * PERIOD_NS:
                each = each._replace(payload=bytes(each.payload).replace(b"rgb8", b"odd8"))
            yield each

    bag = rewrite(record(tmp_path / "clean"), tmp_path / "bag", spoil)
    assert "odd8" in findings(diagnose(bag, Settings()), level)["colour"]


def test_a_body_frame_in_place_of_an_optical_one_is_a_fault(tmp_path):
    def body_tf(writer):
        turn = Rotation.from_quat([-0.5, 0.5, -0.5, 0.5]).as_matrix()
        write_static_transform(writer, START_NS, "color", "tof", turn, np.zeros(3))

    diagnosis = diagnose(record(tmp_path / "bag", tf=body_tf), Settings())
    assert "optical" in findings(diagnosis, Level.FAULT)["TF"]


def test_tf_that_the_node_would_not_read_becomes_an_argument(tmp_path):
    bag = record(tmp_path / "bag", tf=lambda writer: write_tf(writer, topic="/robot/tf_static"))
    extrinsics = yaml.safe_load(arguments(diagnose(bag, Settings()))["extrinsics"])
    assert extrinsics == pytest.approx([-0.05, 0, 0, 0, 0, 0, 1])


def test_a_files_name_stays_one_word_and_its_values_are_not_repeated(tmp_path):
    params = tmp_path / "my 'tuned' $(camera).yaml"
    Settings(lambda_gain=2, depth_offset_px=(1, 0)).save(params)
    diagnosis = diagnose(
        record(tmp_path / "bag"), Settings.load(params, depth_unit_m=0.002), params
    )
    assert arguments(diagnosis) == {"params_file": str(params), "depth_unit_m": "0.002"}


def test_a_missing_model_is_a_fault(tmp_path):
    diagnosis = diagnose(record(tmp_path / "bag"), Settings(model=str(tmp_path / "gone.onnx")))
    assert "gone.onnx" in findings(diagnosis, Level.FAULT)["back end"]


def test_misalignment_is_reported_with_its_correction(tmp_path):
    write_demo_bag(tmp_path / "bag", demo_rig((640, 480), (160, 120)), 12, with_truth=False)
    assert "alignment" in findings(diagnose(tmp_path / "bag", Settings()), Level.OK)
    spoilt = diagnose(tmp_path / "bag", Settings(depth_offset_px=(8, 0)))
    argument = shlex.split(findings(spoilt, Level.WARNING)["alignment"].partition(" Add ")[2])[0]
    correction = yaml.safe_load(argument.removeprefix("depth_offset_px:=").rstrip(","))
    assert correction == pytest.approx([0, 0], abs=1.5)


def test_transforms_on_tf_alone_need_no_argument(tmp_path):
    bag = record(tmp_path / "bag", tf=lambda writer: write_tf(writer, topic="/tf"))
    assert diagnose(bag, Settings()).launch_line == LAUNCH


def test_ray_distance_is_recognised_and_the_launch_line_mends_it(tmp_path):
    range_m = view(64) * np.sqrt(1 + (camera(64).rays() ** 2).sum(-1)).astype(np.float32)
    bag = registered(tmp_path / "bag", "/rgb/image_raw", "/depth/image_raw", depth_m=range_m)
    diagnosis = diagnose(bag, Settings())
    assert "along the ray" in findings(diagnosis, Level.WARNING)["range"]
    assert arguments(diagnosis) == {"depth_is_range": "true"}
    assert not findings(diagnose(bag, Settings(depth_is_range=True)), Level.WARNING)


@pytest.mark.parametrize(("frame", "level"), [("color", Level.OK), ("tof", Level.FAULT)])
def test_a_stream_that_its_driver_has_aligned_is_recognised(tmp_path, frame, level):
    with BagWriter(tmp_path / "bag") as writer:
        write_static_transform(writer, START_NS, "color", "tof", np.eye(3), np.array([0.1, 0, 0]))
        write_image(writer, "/rgb/image_raw", START_NS, "color", color(128), camera(128))
        write_image(writer, "/depth/image_raw", START_NS, frame, view(128), camera(128))
    assert "already aligned" in findings(diagnose(tmp_path / "bag", Settings()), level)["driver"]


def test_a_bag_of_a_cloud_and_zstd_colour(tmp_path):
    messages = {
        "/cam/color/image_raw/zstd": zstd_image(COLOR.color()),
        "/cam/color/camera_info": COLOR.info(),
        "/cam/cloud": TOF.cloud(),
    }
    with BagWriter(tmp_path / "bag") as writer:
        write_static_transform(writer, START_NS, COLOR.frame, TOF.frame, np.eye(3), TOF.position_m)
        for topic, message in messages.items():
            message.header.stamp.sec = START_NS // 10**9
            writer.add_topic(Topic(topic, f"sensor_msgs/msg/{type(message).__name__}"))
            writer.copy(Record(topic, START_NS, serialize_message(message)))
    given = arguments(diagnose(tmp_path / "bag", Settings()))
    assert (given["rgb_transport"], given["depth_transport"]) == ("zstd", "points")
    assert given["depth_topic"] == "/cam/cloud"
    with open_source(tmp_path / "bag", Settings()) as source:
        rgb, depth_m, _ = next(source.frames()).load()
    assert np.array_equal(rgb, COLOR.view()[0])
    np.testing.assert_allclose(depth_m[2:], TOF.view()[1][2:])


def test_a_folder_is_checked_and_a_missing_tilt_is_a_fault(data, tmp_path, capsys):
    folder = data / "cameras/azure_kinect"
    dctnet("doctor", folder)
    assert capsys.readouterr().out.endswith("No fault found.\n")
    replace(Calibration.load(folder / "calibration.json"), R=np.eye(3)).save(tmp_path / "flat.json")
    diagnosis = diagnose(folder, Settings(), calibration=tmp_path / "flat.json")
    assert has_fault(diagnosis.findings)
    assert "nowhere near" in findings(diagnosis, Level.FAULT)["registration"]


def test_an_alignment_that_cannot_be_told_says_what_to_record(tmp_path):
    wall_m = np.full((48, 64), 2, np.float32)
    bag = registered(tmp_path / "bag", "/rgb/image_raw", "/depth/image_raw", depth_m=wall_m)
    text = findings(diagnose(bag, Settings()), Level.UNKNOWN)["alignment"]
    assert text.startswith("Could not tell") and "Record a few seconds" in text
