import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from dctnet_ros.errors import InputError
from dctnet_ros.recordings.bags import Bag, BagWriter, Record, Topic
from dctnet_ros.recordings.bags.messages import serialize
from dctnet_ros.stream.health import IMAGE

TEXT = Topic("/text", "std_msgs/msg/String")
MESSAGE_COUNTS = {
    "ros2/mcap_talker": 20,
    "ros2/mcap_talker/talker.mcap": 20,
    "ros2/sqlite3_talker": 20,
    "ros2/sqlite3_talker/metadata.yaml": 20,
    "ros2/sqlite3_talker/talker.db3": 20,
    "ros2/mcap_split": 6074,
    "ros2/zstd_file": 775,
    "ros2/zstd_message": 1127,
    "ros1/raw.bag": 4,
    "ros1/compressed.bag": 4,
    "ros1/compressedDepth.bag": 1,
    "ros1/realsense_sdk.bag": 135,
}


def contents(path):
    with Bag(path) as bag:
        return [(topic, time_ns, bytes(payload)) for topic, time_ns, payload in bag.records()]


def foreign_bag(path, storage="SQLITE3", compression="NONE", count=50):
    """Written by rosbags alone."""
    types = get_typestore(Stores.ROS2_HUMBLE)
    writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
    writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connection = writer.add_connection(TEXT.name, TEXT.type, typestore=types)
        for index in range(count):
            message = types.types[TEXT.type](f"{index} " * 2000)
            writer.write(connection, 1000 + index, types.serialize_cdr(message, TEXT.type))
    return path


@pytest.mark.parametrize(("name", "count"), MESSAGE_COUNTS.items())
def test_real_bags_are_read_whole_and_copied_whole(data, tmp_path, name, count):
    with Bag(data / "bags" / name) as bag, BagWriter(tmp_path / "copy") as writer:
        records = list(bag.records())
        assert len(records) == count
        assert Counter(record.topic for record in records) == Counter(
            {topic.name: topic.count for topic in bag.topics.values()}
        )
        assert [record.time_ns for record in records] == sorted(r.time_ns for r in records)
        for topic in bag.topics.values():
            writer.add_topic(topic)
        for record in records:
            writer.copy(record)
    with AnyReader([tmp_path / "copy"]) as reader:
        copied = [(c.topic, time_ns, payload) for c, time_ns, payload in reader.messages()]
        assert sorted(copied) == sorted(contents(data / "bags" / name))
        for connection, _, payload in reader.messages():
            if connection.topic != "/rosout":  # One bag's own definition of it is wrong.
                reader.deserialize(payload, connection.msgtype)


def test_ros1_images_arrive_unchanged(data):
    path = data / "bags/ros1/raw.bag"
    with Bag(path) as bag, AnyReader([path]) as reader:
        for connection, _, payload in reader.messages():
            theirs, ours = reader.deserialize(payload, IMAGE), bag.first(connection.topic)
            assert (ours.encoding, ours.step) == (theirs.encoding, theirs.step)
            assert ours.header.stamp.nanosec == theirs.header.stamp.nanosec
            np.testing.assert_array_equal(ours.data, theirs.data)


def test_ros1s_old_transform_type_is_converted(tmp_path):
    types, old = get_typestore(Stores.ROS1_NOETIC), "tf/msg/tfMessage"
    types.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", old))
    with rosbag1.Writer(tmp_path / "tf.bag") as writer:
        connection = writer.add_connection("/tf", old, typestore=types, latching=1)
        writer.write(connection, 5, types.serialize_ros1(types.types[old]([]), old))
    with Bag(tmp_path / "tf.bag") as bag:
        assert bag.topics["/tf"].type == "tf2_msgs/msg/TFMessage"
        assert bag.topics["/tf"].qos[0].durability.name == "TRANSIENT_LOCAL"
        assert bag.first("/tf").transforms == []


@pytest.mark.parametrize(
    ("storage", "compression"),
    [("MCAP", "STORAGE"), ("MCAP", "FILE"), ("MCAP", "MESSAGE"), ("SQLITE3", "FILE")],
)
def test_compressed_bags_equal_plain_ones_even_as_bare_files(tmp_path, storage, compression):
    expected = contents(foreign_bag(tmp_path / "plain"))
    packed = foreign_bag(tmp_path / "packed", storage, compression)
    assert contents(packed) == contents(next(packed.glob("packed*"))) == expected


def test_a_split_bag_without_metadata_is_read_in_order_of_time(data, tmp_path):
    for index, path in enumerate(sorted((data / "bags/ros2/mcap_split").glob("*.mcap"))):
        shutil.copy(path, tmp_path / f"part_{index + 8}.mcap")
    assert contents(tmp_path) == contents(data / "bags/ros2/mcap_split")


def test_files_that_were_recorded_side_by_side_are_merged(tmp_path):
    for first_ns, name in enumerate("ab"):
        with BagWriter(tmp_path / name) as writer:
            for time_ns in range(first_ns + 1, 7, 2):
                writer.write(TEXT, time_ns, {"data": name})
        shutil.copy(tmp_path / name / f"{name}.mcap", tmp_path)
    assert [time_ns for _, time_ns, _ in contents(tmp_path)] == [1, 2, 3, 4, 5, 6]


def test_a_definition_that_the_recorder_did_not_find_is_not_called_damage(tmp_path):
    path = foreign_bag(tmp_path / "bag")
    with closing(sqlite3.connect(path / "bag.db3", isolation_level=None)) as storage:
        storage.execute("UPDATE message_definitions SET encoding = 'unknown'")
    with pytest.raises(InputError, match="definition of kind 'unknown'"):
        Bag(path)


def test_a_name_that_means_something_in_a_uri_is_only_a_name(tmp_path):
    path = foreign_bag(tmp_path / "bag").rename(tmp_path / "run #2? 50%25 é")
    assert len(contents(path)) == 50


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.97])
@pytest.mark.parametrize(
    "name",
    [
        "ros1/raw.bag",
        "ros2/mcap_talker/talker.mcap",
        "ros2/zstd_message/message_compression_0.db3",
        "ros2/zstd_file/file_compression_0.db3.zstd",
    ],
)
def test_a_cut_bag_is_whole_or_refused_in_one_line(data, tmp_path, name, share):
    whole = data / "bags" / name
    cut = tmp_path / whole.name
    cut.write_bytes(whole.read_bytes()[: int(share * whole.stat().st_size)])
    with pytest.raises(InputError, match=rf"^{cut} is cut short or damaged \(.+\).*\Z"):
        contents(cut)


def test_a_missing_part_and_bad_metadata_are_named(data, tmp_path):
    path = shutil.copytree(
        data / "bags/ros2/mcap_split", tmp_path / "b", copy_function=shutil.copyfile
    )
    path.chmod(0o755)
    (path / "wbag_3.mcap").unlink()
    with pytest.raises(InputError, match=r"incomplete.*wbag_3\.mcap"):
        Bag(path)
    (path / "metadata.yaml").write_text("rosbag2_bagfile_information: [")
    with pytest.raises(InputError, match=r"metadata\.yaml is damaged"):
        Bag(path)


def test_messages_still_in_sqlites_journal_are_not_silently_lost(tmp_path):
    path = foreign_bag(tmp_path / "bag")
    recorder = sqlite3.connect(path / "bag.db3", isolation_level=None)
    recorder.execute("PRAGMA journal_mode=WAL")
    recorder.execute("INSERT INTO messages SELECT NULL, 1, 2000, data FROM messages LIMIT 1")
    with pytest.raises(InputError, match="still being recorded"):
        Bag(path)
    recorder.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    assert len(contents(path)) == 51
    recorder.close()


def test_what_is_not_a_bag_is_named(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        Bag(tmp_path / "missing")
    with pytest.raises(InputError, match="is not a bag"):
        Bag(tmp_path)


def test_a_topic_with_no_definition_is_copied(tmp_path):
    record = Record("/own", 7, bytes(serialize({"data": "x"}, TEXT.type)))
    with BagWriter(tmp_path / "bag") as writer:
        writer.add_topic(Topic("/own", "my_msgs/msg/Own"))
        writer.copy(record)
    with AnyReader([tmp_path / "bag"]) as reader:
        assert [(c.topic, time_ns, data) for c, time_ns, data in reader.messages()] == [record]


def test_an_interrupted_writer_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), BagWriter(tmp_path / "bag") as writer:
        writer.write(TEXT, 1, {"data": "x"})
        assert not (tmp_path / "bag").exists()
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_nothing_is_overwritten_even_if_it_appears_meanwhile(tmp_path):
    with pytest.raises(InputError, match="never overwritten"), BagWriter(tmp_path / "bag"):
        (tmp_path / "bag").write_text("mine")
    with pytest.raises(InputError, match="never overwritten"), BagWriter(tmp_path / "bag"):
        pytest.fail("the work must not start")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
