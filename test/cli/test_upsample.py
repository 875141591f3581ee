import shutil

import cv2
import numpy as np
import pytest
from recordings import examples as recordings
from recordings.examples import MS, PERIOD_NS, START_NS, cut_images, dctnet, record, rewrite
from rosbags.highlevel import AnyReader

from dctnet_ros import Calibration, Upsampler
from dctnet_ros.camera.files import write_color, write_depth
from dctnet_ros.camera.pairing import stamp_ns
from dctnet_ros.errors import BackendError, InputError
from dctnet_ros.recordings import BagSource
from dctnet_ros.recordings.bags import Bag
from dctnet_ros.settings import Settings
from dctnet_ros.tools.upsampling import upsample_bag

CALIBRATION = Calibration(recordings.camera(32), recordings.camera(128), np.eye(3), (-0.05, 0, 0))
NEW_TOPICS = ("camera_info", "image", "image_raw", "labels")


def messages(path):
    """By topic, as another reader sees them."""
    found = {}
    with AnyReader([path]) as reader:
        for connection, _, payload in reader.messages():
            message = reader.deserialize(payload, connection.msgtype)
            found.setdefault(connection.topic, []).append(message)
    return found


def expected_m(index=0, gain=1.0, stream=None):
    depth_mm = (1000 * recordings.view(32, "tof", index)).astype(np.uint16)
    stamps_s = stream and tuple((START_NS + index * PERIOD_NS + gap) / 1e9 for gap in (0, MS))
    upsample = stream or Upsampler()
    return upsample(recordings.color(128, index), depth_mm, CALIBRATION, gain, stamps_s).depth_m


@pytest.fixture
def pair(tmp_path):
    write_color(tmp_path / "rgb.png", recordings.color(128))
    write_depth(tmp_path / "depth.png", recordings.view(32, "tof"))
    return "--rgb", tmp_path / "rgb.png", "--depth", tmp_path / "depth.png"


def test_one_pair_comes_out_in_millimetres(tmp_path, pair):
    CALIBRATION.save(tmp_path / "calibration.json")
    out = tmp_path / "new/out.png"
    dctnet("upsample", *pair, "--calibration", tmp_path / "calibration.json", "--out", out)
    depth_mm = cv2.imread(str(out), cv2.IMREAD_UNCHANGED)
    assert depth_mm.dtype == np.uint16
    np.testing.assert_allclose(depth_mm, 1000 * np.nan_to_num(expected_m()), atol=0.51)


def test_an_input_is_not_overwritten_and_the_two_forms_do_not_mix(tmp_path, pair):
    with pytest.raises(InputError, match="is one of the inputs"):
        dctnet("upsample", *pair, "--out", pair[-1])
    for arguments in [tmp_path, *pair], pair[:2], []:
        with pytest.raises(InputError, match="give either"):
            dctnet("upsample", *arguments, "--out", tmp_path / "out.png")


def test_a_folder_of_one_scene_can_become_one_file(tmp_path, pair):
    CALIBRATION.save(tmp_path / "calibration.json")
    dctnet("upsample", tmp_path, "--out", tmp_path / "out.npy")
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), expected_m(), atol=0.002)
    with pytest.raises(InputError, match="one of the inputs"):
        dctnet("upsample", tmp_path, "--out", tmp_path / "depth.png")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("bag --out new.png", "new.png names one file"),
        (". --out new.png --also preview", "new.png names one file"),
        (". --out new --depth-format jpg", "--depth-format must be png, tiff or npy"),
        ("bag --out new --depth-format npy", "--depth-format is for images"),
    ],
)
def test_an_unusable_option_is_named(tmp_path, pair, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    record(tmp_path / "bag")
    with pytest.raises(InputError, match=cause):
        dctnet("upsample", *arguments.split())
    assert not list(tmp_path.glob("new*"))


def test_a_bag_keeps_all_it_had_and_gains_the_nodes_topics(tmp_path):
    bag, out = record(tmp_path / "bag", 3, truth={}), tmp_path / "out"
    dctnet("upsample", bag, "--out", out, "--lambda-gain", 2)
    with Bag(bag) as before, Bag(out) as after:
        assert list(after.records(before.topics)) == list(before.records())
        assert after.topics["/tf_static"].qos[0].durability.name == "TRANSIENT_LOCAL"
        assert after.topics.keys() - before.topics.keys() == {f"/depth_hr/{n}" for n in NEW_TOPICS}
    found = messages(out)
    for name in NEW_TOPICS:
        headers = [message.header for message in found[f"/depth_hr/{name}"]]
        assert headers == [message.header for message in found["/rgb/image_raw"]]
    stream = Upsampler()
    for index, image in enumerate(found["/depth_hr/image"]):
        np.testing.assert_array_equal(image.data.view("f4"), expected_m(index, 2, stream).ravel())


def test_more_topics_in_another_namespace(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    dctnet("upsample", record(tmp_path / "bag", 1), "--out", first)
    with pytest.raises(InputError, match="has /depth_hr/camera_info already"):
        dctnet("upsample", first, "--out", second)
    dctnet("upsample", first, "--out", second, "--namespace", "b", "--also", "points")
    (cloud,) = messages(second)["/b/depth_hr/points"]
    assert [field.name for field in cloud.fields] == ["x", "y", "z", "rgb"]
    np.testing.assert_array_equal(cloud.data.view("f4")[2::4], expected_m().ravel())


def test_a_damaged_image_is_copied_and_reported(tmp_path, capsys):
    bag = rewrite(record(tmp_path / "whole"), tmp_path / "bag", cut_images("/depth/image_raw", [2]))
    dctnet("upsample", bag, "--out", tmp_path / "out")
    assert "Left out 1: a message on /depth/image_raw is damaged" in capsys.readouterr().out
    with Bag(tmp_path / "out") as out:
        assert (out.topics["/depth/image_raw"].count, out.topics["/depth_hr/image"].count) == (6, 5)


@pytest.mark.parametrize("error", [KeyboardInterrupt, BackendError])
def test_a_run_that_stops_midway_leaves_nothing(tmp_path, monkeypatch, error):
    bag, refine, calls = record(tmp_path / "bag", 12), Upsampler.refine, iter(range(4, -99, -1))

    def failing(*arguments):
        if not next(calls):
            raise error
        return refine(*arguments)

    monkeypatch.setattr(Upsampler, "refine", failing)
    with Bag(bag) as opened, pytest.raises(error):
        upsample_bag(BagSource(opened, Settings()), tmp_path / "out")
    assert list(tmp_path.iterdir()) == [bag]


def test_a_bag_with_no_pair_gives_no_bag(tmp_path):
    bag = record(tmp_path / "bag", offset_ns=900 * MS)
    with pytest.raises(InputError, match="stamp offset"):
        dctnet("upsample", bag, "--out", tmp_path / "out")
    assert list(tmp_path.iterdir()) == [bag]


def test_the_output_equals_the_live_nodes(tmp_path):
    serialization = pytest.importorskip("rclpy.serialization")
    from node.peers import DEFAULT_TOPICS, NODE_COMMAND, Process, Setup
    from sensor_msgs.msg import CameraInfo, Image

    from dctnet_ros.tools.ros_graph.background_node import spinning_node
    from dctnet_ros.tools.ros_graph.isolation import private_graph

    def ros_messages(bag, topic):
        kind = CameraInfo if topic.endswith("info") else Image
        return [serialization.deserialize_message(r.payload, kind) for r in bag.records([topic])]

    params, out = tmp_path / "params.yaml", tmp_path / "out"
    Settings(lambda_gain=2, output_scale=0.75, extrinsics=(-0.05, 0, 0, 0, 0, 0, 1)).save(params)
    dctnet(
        "upsample",
        record(tmp_path / "bag", 3, offset_ns=0, tf=None),
        "--params",
        params,
        "--out",
        out,
    )
    with Bag(out) as bag:
        inputs = {role: ros_messages(bag, f"/{topic}") for role, topic in DEFAULT_TOPICS.items()}
        offline = {name: ros_messages(bag, f"/depth_hr/{name}") for name in NEW_TOPICS}
    frames = [{role: inputs[role][index] for role in inputs} for index in range(3)]
    with private_graph(), spinning_node("test_peer") as peer:
        command = [*NODE_COMMAND, "--ros-args", "-r", "__ns:=/offline", "--params-file", params]
        node = Setup(peer, "/offline", Process(command, tmp_path / "log"), NEW_TOPICS)
        try:
            node.stream(frames[0])
            for index, frame in enumerate(frames):
                live = node.exchange(frame, stamp_ns(offline["image"][index]))
                assert live == {name: offline[name][index] for name in NEW_TOPICS}
        finally:
            node.stop()


def test_a_cloud_holds_each_known_pixel_with_its_colour(tmp_path, pair):
    with pytest.raises(InputError, match="give --calibration"):
        dctnet("upsample", *pair, "--out", tmp_path / "a.ply")
    CALIBRATION.save(tmp_path / "rig.json")
    dctnet("upsample", *pair, "--calibration", tmp_path / "rig.json", "--out", tmp_path / "a.ply")
    header, body = (tmp_path / "a.ply").read_bytes().split(b"end_header\n", 1)
    points, known = np.frombuffer(body, [("xyz", "<f4", 3), ("rgb", "u1", 3)]), expected_m() > 0
    assert f"element vertex {known.sum()}\nproperty float x".encode() in header
    np.testing.assert_array_equal(points["rgb"], recordings.color(128)[known])
    pixels = CALIBRATION.color.project(points["xyz"])
    np.testing.assert_allclose(pixels, np.argwhere(known)[:, ::-1], atol=1e-3)
    np.testing.assert_array_equal(points["xyz"][:, 2], expected_m()[known])


def test_a_folder_is_upsampled_as_one_stream(tmp_path):
    upsample, rng, expected = Upsampler(), np.random.default_rng(0), []
    for name in "rgb", "depth":
        (tmp_path / "in" / name).mkdir(parents=True)
    CALIBRATION.save(tmp_path / "in/calibration.json")
    for stamps_s in (5.0, 5.01), (5.04, 5.05), (5.08, 5.09):
        depth_m = recordings.view(32, "tof") * rng.normal(1, 0.003, (24, 32)).astype(np.float32)
        write_color(tmp_path / f"in/rgb/{stamps_s[0]}.png", recordings.color(128))
        write_depth(tmp_path / f"in/depth/{stamps_s[1]}.npy", depth_m)
        expected.append(upsample(recordings.color(128), depth_m, CALIBRATION, 1, stamps_s).depth_m)
    out = tmp_path / "out"
    dctnet("upsample", tmp_path / "in", "--out", out, "--depth-format", "npy", "--also", "points")
    np.testing.assert_array_equal([np.load(f) for f in sorted(out.glob("depth/*"))], expected)
    assert sorted(path.name for path in out.glob("points/*")) == ["5.0.ply", "5.04.ply", "5.08.ply"]
    assert Calibration.load(out / "calibration.json") == Calibration.registered(CALIBRATION.color)


def test_a_real_unregistered_pair_without_its_calibration_is_named(data, tmp_path, caplog, capsys):
    camera = data / "cameras/realsense_d435"
    pair = "--rgb", camera / "color.png", "--depth", camera / "depth.png", "--output-scale", 0.25
    dctnet(
        "upsample", *pair, "--calibration", camera / "calibration.json", "--out", tmp_path / "a.png"
    )
    assert "Warning" not in caplog.text
    dctnet("upsample", *pair, "--out", tmp_path / "a.png")
    assert "give a calibration" in caplog.text
    shutil.copytree(camera, tmp_path / "scene", ignore=shutil.ignore_patterns("*.json"))
    dctnet("upsample", tmp_path / "scene", "--out", tmp_path / "out")
    assert "give a calibration" in capsys.readouterr().err


def test_a_png_holds_what_a_16_bit_sensor_saw_and_refuses_a_farther_scene(tmp_path, pair):
    out, far_m = tmp_path / "out.png", np.where(recordings.view(32) > 1, 65.534, 30)
    write_depth(pair[-1], far_m)
    dctnet("upsample", *pair, "--dense", "--out", out)
    assert cv2.imread(str(out), cv2.IMREAD_UNCHANGED).min() > 0
    write_depth(tmp_path / "far.tiff", 2 * far_m)
    with pytest.raises(InputError, match="a PNG holds"):
        dctnet("upsample", *pair[:3], tmp_path / "far.tiff", "--out", tmp_path / "far.png")
    assert not (tmp_path / "far.png").exists()
