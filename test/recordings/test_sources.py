from functools import partial

import numpy as np
import pytest
from recordings import examples as recordings
from recordings.examples import MS, PERIOD_NS, START_NS, record, rewrite, view

from dctnet_ros import Calibration
from dctnet_ros.camera.files import write_color, write_depth
from dctnet_ros.errors import InputError
from dctnet_ros.recordings import as_bag, open_source
from dctnet_ros.recordings.bags import BagWriter
from dctnet_ros.settings import Settings


def stamps(path, with_truth=False):
    with open_source(path, Settings()) as source:
        return [frame.stamps_ns[0] - START_NS for frame in source.frames(with_truth)]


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
    assert stamps(path) == sorted({colors[np.abs(colors - stamp).argmin()] for stamp in depths})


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
    path = record(tmp_path / "bag", truth={}, offset_ns=14 * MS)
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
        truth_m = next(source.load(source.frames(with_truth=True))).truth_m
    known = np.isfinite(truth_m)
    assert known.mean() > 0.9
    assert np.mean(np.abs(truth_m - view(width))[known] > 0.01) < 0.01


def test_frames_between_rare_truths_keep_their_place(tmp_path):
    def thin(records):
        late = START_NS + 3 * PERIOD_NS, START_NS + 70 * PERIOD_NS
        return [r for r in records if "truth" not in r.topic or r.time_ns in late]

    path = rewrite(record(tmp_path / "bag", 75, {"width": 8}), tmp_path / "rare", thin)
    with open_source(path, Settings()) as source:
        frames = list(source.frames(with_truth=True))
    assert [frame.stamps_ns[0] for frame in frames] == [START_NS + n * PERIOD_NS for n in range(75)]
    assert [index for index, frame in enumerate(frames) if frame.load_truth] == [3, 70]


def write_images(folder, **names):
    for role, stems in names.items():
        (folder / role).mkdir(parents=True)
        for stem in stems:
            if role in ("rgb", "color"):
                write_color(folder / role / f"{stem}.jpg", recordings.color(16))
            else:
                write_depth(folder / role / f"{stem}.png", view(8))
    return folder


@pytest.mark.parametrize(
    "name", [lambda ms: f"{ms / 1000:.6f}", str, lambda ms: f"{ms}000", lambda ms: f"{ms}000000"]
)
def test_images_named_by_stamp_pair_with_the_nearest(tmp_path, name):
    def names(*times_ms):
        return [name(START_NS // MS + each) for each in times_ms]

    write_images(tmp_path, rgb=names(0, 33, 66, 99), depth=names(-14, 30, 40, 200), truth=names(33))
    (tmp_path / "rgb/Thumbs.db").touch()
    with open_source(tmp_path, Settings()) as source:
        frames = list(source.frames(with_truth=True))
    assert [[(ns - START_NS) // MS for ns in f.stamps_ns] for f in frames] == [[0, -14], [33, 30]]
    assert [bool(frame.load_truth) for frame in frames] == [False, True]
    assert source.is_sequence and source.skipped.total() == 2


def test_stamps_are_in_numeric_order_and_frame_numbers_are_no_stamps(tmp_path):
    write_images(tmp_path / "a", color=["9.9", "10.0"], depth=["9.9", "10.0"])
    assert stamps(tmp_path / "a") == [9_900 * MS - START_NS, 10_000 * MS - START_NS]
    write_images(tmp_path / "b", rgb=["000001", "000002"], depth=["000001", "000002"])
    with open_source(tmp_path / "b", Settings()) as source:
        assert [frame.stamps_s for frame in source.frames()] == [None, None]
    for depth, cause in (("7.5", "6 s apart"), ("left", "name each by its stamp")):
        with pytest.raises(InputError, match=cause):
            stamps(write_images(tmp_path / depth, rgb=["1.5"], depth=[depth]))


def test_a_folder_as_a_bag_gives_the_same_frames(tmp_path):
    write_images(tmp_path, rgb=["1.00", "1.04"], depth=["1.01", "1.05"], truth=["1.04"])
    rig = Calibration(recordings.camera(8), recordings.camera(16), np.eye(3), (-0.05, 0, 0))
    rig.save(tmp_path / "calibration.json")
    settings = Settings.load(camera="azure_kinect", depth_unit_m=0.0002)
    with open_source(tmp_path, settings) as folder, as_bag(folder) as bag:
        both = [list(each.load(each.frames(with_truth=True))) for each in (folder, bag)]
    for file, message in zip(*both, strict=True):
        assert file.frame.stamps_ns == message.frame.stamps_ns
        assert message.inputs.calibration == rig
        np.testing.assert_array_equal(file.inputs.depth_m, message.inputs.depth_m)
        np.testing.assert_array_equal(file.truth_m, message.truth_m)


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
