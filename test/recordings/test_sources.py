from functools import partial

import numpy as np
import pytest
from recordings import examples as recordings
from recordings.examples import MS, PERIOD_NS, START_NS, record, rewrite, view

from dctnet_ros.camera.files import write_color, write_depth
from dctnet_ros.errors import InputError
from dctnet_ros.recordings import open_source
from dctnet_ros.recordings.bags import BagWriter
from dctnet_ros.recordings.truth import TruthRegistrar
from dctnet_ros.settings import Settings


def stamps(path, with_truth=False):
    with open_source(path, Settings()) as source:
        return [frame.stamp_ns - START_NS for frame in source.frames(with_truth)]


def delay(topic, by_ns):
    return lambda records: [
        each._replace(time_ns=each.time_ns + by_ns * (each.topic == topic)) for each in records
    ]


@pytest.mark.parametrize("depth_hz", [5, 15, 45])
@pytest.mark.parametrize("late", ["/rgb/image_raw", "/depth/image_raw"])
def test_each_depth_pairs_with_the_nearest_colour_however_late_it_is(tmp_path, depth_hz, late):
    colors = np.arange(20) * PERIOD_NS
    depths = np.arange(MS, colors[-1], 10**9 // depth_hz)
    with BagWriter(tmp_path / "bag") as writer:
        for stamp_ns in colors:
            recordings.write_color(writer, START_NS + int(stamp_ns), width=16)
        for stamp_ns in depths:
            recordings.write_depth(writer, START_NS + int(stamp_ns), width=4, frame="color")
    path = rewrite(tmp_path / "bag", tmp_path / "late", delay(late, 400 * MS))
    assert stamps(path) == [colors[np.abs(colors - stamp).argmin()] for stamp in depths]


def test_a_recording_of_a_looping_bag_gives_every_lap(tmp_path):
    def laps(records):
        return [r._replace(time_ns=r.time_ns + lap * 200 * MS) for lap in range(3) for r in records]

    path = rewrite(record(tmp_path / "bag", truth={}), tmp_path / "looped", laps)
    assert stamps(path) == stamps(path, True) == [index * PERIOD_NS for index in range(6)] * 3


@pytest.mark.parametrize(
    "tf",
    [
        recordings.write_tf,
        partial(recordings.write_tf, stamp_ns=START_NS + 60_000 * MS),
        partial(recordings.write_tf, stamp_ns=START_NS + 50 * MS, topic="/tf"),
    ],
)
def test_extrinsics_come_from_tf_wherever_it_is(tmp_path, tf):
    with open_source(record(tmp_path / "bag", tf=tf), Settings()) as source:
        assert source.extrinsics() == pytest.approx((-0.05, 0, 0, 0, 0, 0, 1))
        np.testing.assert_allclose(next(source.frames()).load().calibration.t, (-0.05, 0, 0))


def test_camera_info_that_is_recorded_once_and_late_serves_every_frame(tmp_path):
    def keep_last_infos(records):
        infos = {each.topic: each for each in records if "camera_info" in each.topic}
        return [*(each for each in records if each.topic not in infos), *infos.values()]

    path = rewrite(record(tmp_path / "bag"), tmp_path / "once", keep_last_infos)
    with open_source(path, Settings()) as source:
        assert [frame.load().calibration.depth.width for frame in source.frames()] == [32] * 6


def test_a_change_of_size_waits_for_its_camera_info(tmp_path):
    with BagWriter(tmp_path / "bag") as writer:
        recordings.write_tf(writer)
        for index, width in enumerate([32, 32, 64, 64]):
            recordings.write_color(writer, START_NS + index * PERIOD_NS)
            recordings.write_depth(writer, START_NS + index * PERIOD_NS, width=width)
    path = rewrite(tmp_path / "bag", tmp_path / "late", delay("/depth/camera_info", 5 * MS))
    with open_source(path, Settings()) as source:
        pairs = [each.pair for _, pairs in source.walk(()) for each in pairs]
    assert [pair.infos["depth"].width for pair in pairs] == [32, 32, 64, 64]


@pytest.mark.parametrize("delay_ns", [-500 * MS, 0, 500 * MS])
def test_truth_is_matched_by_stamp(tmp_path, delay_ns):
    path = record(tmp_path / "bag", truth={})
    path = rewrite(path, tmp_path / "late", delay("/depth_truth/image_raw", delay_ns))
    with open_source(path, Settings()) as source:
        truths = [frame.load_truth(frame.load())[0] for frame in source.frames(with_truth=True)]
    np.testing.assert_allclose(truths, [view(128, index=index) for index in range(6)], rtol=1e-6)


@pytest.mark.parametrize(
    ("truth", "output_scale", "width"),
    [
        ({}, 1, 128),
        ({}, 0.5, 64),
        ({"width": 384}, 1, 128),
        ({"width": 64}, 1, 64),
        ({"width": 64, "info": True}, 1, 64),
        ({"width": 256, "frame": "lidar", "info": True}, 1, 128),
        ({"width": 64, "frame": "lidar", "info": True}, 1, 64),
        ({"width": 128, "frame": "tof"}, 1, 128),
    ],
)
def test_truth_of_any_size_or_frame_lands_on_the_colours_view(tmp_path, truth, output_scale, width):
    settings = Settings(output_scale=output_scale)
    with open_source(record(tmp_path / "bag", 1, truth), settings) as source:
        (frame,) = source.frames(with_truth=True)
        inputs = frame.load()
        truth_m = TruthRegistrar(settings)(inputs, *frame.load_truth(inputs))
    known = np.isfinite(truth_m)
    assert known.mean() > 0.9
    assert np.mean(np.abs(truth_m - view(width))[known] > 0.01) < 0.01


def test_folders_take_a_single_scene_and_name_what_is_missing(tmp_path):
    scene = tmp_path / "scene"
    scene.mkdir()
    with pytest.raises(InputError, match="neither a bag nor a folder"):
        stamps(tmp_path)
    write_color(scene / "color.jpg", recordings.color(64))
    with pytest.raises(InputError, match=r"scene has no depth\.png"):
        stamps(tmp_path)
    write_depth(scene / "depth.png", view(16))
    for path in tmp_path, scene:
        with open_source(path, Settings()) as source:
            assert not source.has_truth
            assert [(f.name, f.load().depth_m.shape) for f in source.frames()] == [
                ("scene", (12, 16))
            ]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("ros1/compressedDepth.bag", "no colour image topic"),
        ("ros1/raw.bag", "could be the colour: /spot/camera/frontleft/image, /spot/camera/hand_"),
        ("ros1/compressed.bag", "several topics could be the colour"),
        ("ros1/realsense_sdk.bag", "RealSense SDK recording"),
        ("ros2/mcap_talker", "no image topics .*/rosout, /topic"),
        ("ros2/zstd_file", "no image topics"),
    ],
)
def test_real_bags_with_no_usable_camera_are_refused_for_that(data, name, cause):
    with pytest.raises(InputError, match=cause):
        stamps(data / "bags" / name)
