"""Latency and rate, from when messages were sent and received. Times are `time.monotonic`'s."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dctnet_ros.recordings.feed import patient_pairer


class Event(NamedTuple):
    """A message with this stamp left the player, or reached the listener."""

    stamp_ns: int
    at_s: float


@dataclass
class Rate:
    """Events a second over several runs of them, leaving out the pauses between runs."""

    intervals: int = 0
    span_s: float = 0.0

    def add_run(self, events: Sequence[Event]) -> None:
        if events:
            self.intervals += len(events) - 1
            self.span_s += events[-1].at_s - events[0].at_s

    @property
    def hz(self) -> float | None:
        return self.intervals / self.span_s if self.span_s else None


@dataclass
class Pass:
    """The images sent in one playing of a bag, in order, with their roles."""

    images: list[tuple[str, Event]] = field(default_factory=list)
    damaged: int = 0
    """Depth images that the bag holds, but that are no valid message."""
    most_late_s: float = 0.0

    def depths(self) -> list[Event]:
        return [event for role, event in self.images if role == "depth"]

    def pairs(self, tolerance_s: float) -> list[Event]:
        """The outputs to expect: each pair's colour stamp, and when its later image was sent."""
        pairer, pairs = patient_pairer(tolerance_s), []
        for role, event in self.images:
            add = pairer.add_color if role == "rgb" else pairer.add_depth
            pairs += add(event.stamp_ns, event, round(event.at_s * 1e9))
        pairs += pairer.flush()
        return [Event(color.stamp_ns, max(color.at_s, depth.at_s)) for color, depth in pairs]


def latencies(pairs: Iterable[Event], outputs: Iterable[Event]) -> list[tuple[float, float]]:
    """When each output arrived, and its latency in milliseconds.

    Where pairs share a colour image, an output is charged to the oldest: never too little.
    """
    sent_s: defaultdict[int, deque[float]] = defaultdict(deque)
    for stamp_ns, at_s in pairs:
        sent_s[stamp_ns].append(at_s)
    return [
        (at_s, 1e3 * (at_s - sent_s[stamp_ns].popleft()))
        for stamp_ns, at_s in outputs
        if sent_s[stamp_ns] and sent_s[stamp_ns][0] <= at_s
    ]
