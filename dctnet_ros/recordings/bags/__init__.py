"""Recordings, read and written with no ROS. Every message is ROS 2's, whatever the bag was."""

from dctnet_ros.recordings.bags.messages import Record, Topic, deserialize
from dctnet_ros.recordings.bags.reader import Bag, is_bag
from dctnet_ros.recordings.bags.writer import BagWriter

__all__ = ["Bag", "BagWriter", "Record", "Topic", "deserialize", "is_bag"]
