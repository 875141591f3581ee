"""Pairs a bag's messages as the node pairs live ones, by the clock of the recording."""

from collections import Counter, deque
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from dctnet_ros.camera.pairing import Pairer, stamp_ns
from dctnet_ros.errors import InputError
from dctnet_ros.recordings.bags import Bag, Record
from dctnet_ros.recordings.bags.messages import TRANSFORMS
from dctnet_ros.recordings.discovery import ImageTopic
from dctnet_ros.stream.health import explain_unpaired
from dctnet_ros.stream.rig import MessagePair, Rig

# A recorder receives in bursts, and offline no one waits for the result.
LONGEST_WAIT_S = 1.0
MOST_WAITING = 32
SETTLING_NS = 100_000_000


class TimedPair(NamedTuple):
    pair: MessagePair
    time_ns: int


def patient_pairer(tolerance_s: float) -> Pairer:
    return Pairer(tolerance_s, max_wait_s=LONGEST_WAIT_S)


class RigReader:
    """Keeps a Rig up to date from a bag, starting from what the bag first says of the cameras."""

    def __init__(self, bag: Bag, rig: Rig, rgb: ImageTopic, depth: ImageTopic) -> None:
        self._bag, self.rig = bag, rig
        self._infos = [(each.info, role) for role, each in (("rgb", rgb), ("depth", depth))]
        images = bag.first(rgb.name), bag.first(depth.name)
        transforms = {name for name, topic in bag.topics.items() if topic.type == TRANSFORMS}
        self.topics = {name for name in transforms if name.endswith("tf_static")}
        if not self._connect(images):  # ROS 1 often repeats static frames on /tf.
            self.topics = transforms
            self._connect(images)
        for name, role in self._infos:
            if name:
                rig.add_info(role, bag.first(name))
                self.topics.add(name)
        self.first_pair = rig.pair(*images)

    def add(self, record: Record) -> None:
        if record.topic not in self.topics:
            return
        message = self._bag.decode(record)
        if self._bag.topics[record.topic].type == TRANSFORMS:
            self.rig.add_transforms(message)
        for name, role in self._infos:
            if name == record.topic:
                self.rig.add_info(role, message)

    def _connect(self, images: tuple[Any, Any]) -> bool:
        """Read transforms until one chain joins the two images' frames."""
        records = self._bag.records(self.topics)
        while isinstance(self.rig.pair(*images).pose, str):
            if (record := next(records, None)) is None:
                return False
            with suppress(InputError):
                self.add(record)
        return True


class Feed:
    """Takes every record in turn, and gives the pairs that each one completes."""

    def __init__(self, bag: Bag, rig: Rig, rgb: ImageTopic, depth: ImageTopic) -> None:
        self._bag, self._rig = bag, rig
        self._roles = {rgb.name: "rgb", depth.name: "depth"}
        self._calibration = RigReader(bag, rig, rgb, depth)
        self._pairer = patient_pairer(rig.settings.sync_tolerance_s)
        self._settling: deque[tuple[Any, Any, int]] = deque()
        self._damaged: Counter[str] = Counter()
        self._now_ns = 0
        self.pairs = 0
        self.topics = {*self._roles, *self._calibration.topics}

    def add(self, record: Record) -> list[TimedPair]:
        if record.topic not in self.topics:
            return []
        self._now_ns = record.time_ns
        pairs = self._pairer.poll(self._now_ns)
        try:
            self._calibration.add(record)
            if role := self._roles.get(record.topic):
                image = self._bag.decode(record)
                add = self._pairer.add_color if role == "rgb" else self._pairer.add_depth
                pairs += add(stamp_ns(image), image, self._now_ns)
        except InputError:
            self._damaged[f"a message on {record.topic} is damaged"] += 1
        return self._settle(pairs, SETTLING_NS)

    def flush(self) -> list[TimedPair]:
        """The pairs that still wait when the bag ends."""
        return self._settle(self._pairer.flush(), 0)

    @property
    def lag_s(self) -> float:
        return self._pairer.lag_s

    def losses(self) -> Counter[str]:
        return self._pairer.drops + self._damaged

    def stamp_problem(self) -> str | None:
        """What is wrong with the stamps, if anything."""
        offset_s, first = self._pairer.offset_s, self._calibration.first_pair.images
        if offset_s is None and not self.pairs:  # The two were never recorded at the same time.
            offset_s = (stamp_ns(first["depth"]) - stamp_ns(first["rgb"])) / 1e9
        return explain_unpaired(self._pairer.drops, offset_s, self._rig.settings.sync_tolerance_s)

    def why_unpaired(self) -> str:
        """Why nothing paired, and what else would have stopped the first two images."""
        cause = self.stamp_problem() or ", ".join(self.losses())
        try:
            self._calibration.first_pair.decode()
        except InputError as error:
            return f"{cause}. Also, {error}"
        return cause

    def _settle(self, pairs: Iterable[Any], patience_ns: int) -> list[TimedPair]:
        """After a change of size, the new camera_info may be recorded just after its image."""
        self._settling.extend((color, depth, self._now_ns) for color, depth in pairs)
        ready = []
        while self._settling:
            color, depth, since_ns = self._settling[0]
            pair = self._rig.pair(color, depth)
            in_time = 0 <= self._now_ns - since_ns < patience_ns
            if not pair.settled and in_time and len(self._settling) < MOST_WAITING:
                break
            self._settling.popleft()
            ready.append(TimedPair(pair, self._now_ns))
        self.pairs += len(ready)
        return ready
