"""The frames of a recording."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.codecs import decode_depth
from dctnet_ros.camera.pairing import stamp_ns
from dctnet_ros.camera.transforms import frame_name, to_pose
from dctnet_ros.errors import InputError
from dctnet_ros.recordings.bags import Bag, Record
from dctnet_ros.recordings.discovery import CameraTopics, ImageTopic, find_topics
from dctnet_ros.recordings.feed import Feed, RigReader, TimedPair, patient_pairer
from dctnet_ros.recordings.source import Frame, Source, TruthLoader
from dctnet_ros.registration.holes import Depth
from dctnet_ros.settings import Settings
from dctnet_ros.stream.rig import Inputs, MessagePair, Rig

TRUTH_UNIT_M = 0.001
SDK_TOPIC = "/file_version"
_TRUTH_WAIT_NS = 1_500_000_000


def find_bag_topics(bag: Bag, settings: Settings, truth_topic: str | None = None) -> CameraTopics:
    types = {name: topic.type for name, topic in bag.topics.items() if topic.count}
    if SDK_TOPIC in types and any(name.startswith("/device_0/") for name in types):
        raise InputError(
            f"{bag.path} is a RealSense SDK recording, which has no TF and calls every frame 0: "
            "play it through realsense2_camera (rosbag_filename:=FILE) and record its topics"
        )
    try:
        return find_topics(types, bag.first, settings, truth_topic)
    except InputError as error:
        raise InputError(f"{bag.path}: {error}") from error


class BagSource(Source):
    """Each depth image with its nearest colour image. `topics` says which were chosen."""

    is_sequence = True

    def __init__(self, bag: Bag, settings: Settings, truth_topic: str | None = None) -> None:
        self.bag, self.topics = bag, find_bag_topics(bag, settings, truth_topic)
        super().__init__(bag.path, self.topics.configure(settings))
        self._why_unpaired: str | None = None

    def extrinsics(self) -> tuple[float, ...]:
        """The node's `extrinsics` parameter, from the bag's TF; empty for registered depth."""
        reader = RigReader(self.bag, Rig(self.settings), self.topics.rgb, self.topics.depth)
        pair = reader.first_pair
        if isinstance(pair.pose, str):
            raise InputError(f"{self.path}: {pair.pose}")
        return () if pair.registered else tuple(to_pose(*pair.pose))

    def expected_frames(self, with_truth: bool = False) -> int:
        limits = [self.topics.depth, *[self.topics.truth] * with_truth]
        return min(self.bag.topics[image.name].count if image else 0 for image in limits)

    def frames(self, with_truth: bool = False) -> Iterator[Frame]:
        if with_truth and self.topics.truth:
            return self._frames_with(self.topics.truth)
        return (frame_of(each.pair) for _, pairs in self.walk(()) for each in pairs)

    def walk(self, others: Iterable[str]) -> Iterator[tuple[Record | None, list[TimedPair]]]:
        """Each record of the camera's topics and of `others`, with the pairs that it completes.

        The pairs that the end of the bag completes come with no record.
        """
        self.skipped = Counter()
        feed = Feed(self.bag, Rig(self.settings), self.topics.rgb, self.topics.depth)
        for record in self.bag.records({*feed.topics, *others}):
            yield record, feed.add(record)
        yield None, feed.flush()
        for cause, count in feed.losses().items():
            self.skipped[cause] += count
        self._why_unpaired = None if feed.pairs else feed.why_unpaired()

    def facts(self) -> dict[str, str]:
        topics = {"Colour": self.topics.rgb, "Depth": self.topics.depth, "Truth": self.topics.truth}
        return super().facts() | {role: topic.name for role, topic in topics.items() if topic}

    def no_frames_error(self) -> InputError:
        if self._why_unpaired:
            return InputError(f"no images of {self.path} pair: {self._why_unpaired}")
        return super().no_frames_error()

    def _frames_with(self, topic: ImageTopic) -> Iterator[Frame]:
        """Each frame waits for its truth until a later one has found its own, or time is up."""
        truths = self._truth_reader(topic)
        pairer = patient_pairer(self.settings.sync_tolerance_s / 2)  # No gap is corrected here.
        waiting: deque[TimedPair] = deque()

        def released(matches: Iterable[Any], now_ns: float) -> Iterator[Frame]:
            for truth, timed in matches:
                while any(each is timed for each in waiting):
                    pair = waiting.popleft().pair
                    load = partial(_load_truth, truths.rig.pair(pair.images["rgb"], truth))
                    yield frame_of(pair, load if pair is timed.pair else None)
            while waiting and now_ns - waiting[0].time_ns > _TRUTH_WAIT_NS:
                yield frame_of(waiting.popleft().pair)

        for record, pairs in self.walk({topic.name, *truths.topics}):
            for timed in pairs:
                waiting.append(timed)
                stamp = stamp_ns(timed.pair)  # The output shows the colour's instant.
                yield from released(pairer.add_depth(stamp, timed, timed.time_ns), timed.time_ns)
            with suppress(InputError):  # Counted already, or a frame with no truth.
                if record and record.topic == topic.name:
                    truth, now_ns = self.bag.decode(record), record.time_ns
                    yield from released(pairer.add_color(stamp_ns(truth), truth, now_ns), now_ns)
                elif record:
                    truths.add(record)
        yield from released(pairer.flush(), float("inf"))

    def _truth_reader(self, truth: ImageTopic) -> RigReader:
        """Truth in the depth camera's frame shares that camera's pose and, if it has none, lens."""
        rgb, depth = self.topics.rgb, self.topics.depth
        frame, rgb_frame, depth_frame = (
            frame_name(self.bag.first(each.name).header.frame_id) for each in (truth, rgb, depth)
        )
        borrows = frame == depth_frame != rgb_frame and not truth.info
        is_rectified = (
            truth.is_named_rectified
            or (frame == rgb_frame and self.settings.rgb_rectified)
            or (borrows and self.settings.depth_rectified)
        )
        settings = replace(
            self.settings,
            extrinsics=self.settings.extrinsics if frame == depth_frame else (),
            depth_rectified=is_rectified,
            depth_topic=truth.base,
            depth_info_topic="",
        )
        truth = replace(truth, info=depth.info) if borrows else truth
        return RigReader(self.bag, Rig(settings), rgb, truth)


def frame_of(pair: MessagePair, load_truth: TruthLoader | None = None) -> Frame:
    stamp = pair.header.stamp
    name = f"{stamp.sec}.{stamp.nanosec:09d}"
    stamps_ns = stamp_ns(pair.images["rgb"]), stamp_ns(pair.images["depth"])
    return Frame(name, pair.decode, load_truth, stamps_ns)


def _load_truth(pair: MessagePair, inputs: Inputs) -> tuple[Depth, Calibration | None]:
    truth_m = decode_depth(pair.images["depth"], TRUTH_UNIT_M)
    has_own_lens = "depth" in pair.infos and truth_m.shape != inputs.rgb.shape[:2]
    if not pair.images["depth"].header.frame_id or (pair.registered and not has_own_lens):
        return truth_m, None
    return truth_m, pair.calibration(inputs.rgb.shape[:2], truth_m.shape)
