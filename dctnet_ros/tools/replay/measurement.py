"""What one replay measured: latency, rate, load and losses. Times are `time.monotonic`'s."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from dctnet_ros.recordings.feed import patient_pairer
from dctnet_ros.stream.counters import (
    DEPTH_ONLY,
    DROP_CAUSES,
    PAIRS,
    PUBLISHED,
    RECEIVED,
    drops_between,
)

LOSS_CAUSES = {
    "damaged": "the recorded message was damaged",
    "not_received": "it or its colour did not reach the node in time, or overflowed its queue",
    **DROP_CAUSES,
    "not_delivered": "the node published it, and it did not arrive",
    "unfinished": "the node still held it when the replay ended",
}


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
    """When each output arrived, and its latency in milliseconds."""
    sent_s = dict(pairs)
    return [
        (at_s, 1e3 * (at_s - sent_s[stamp_ns]))
        for stamp_ns, at_s in outputs
        if sent_s.get(stamp_ns, math.inf) <= at_s
    ]


class Usage(NamedTuple):
    """The node's CPU time since it started, and its resident memory, at one moment."""

    at_s: float
    cpu_s: float
    memory_mb: float


@dataclass
class Measurement:
    """A frame is one depth image."""

    frames_in: int = 0
    frames_out: int = 0
    damaged: int = 0
    colors_in: int = 0
    pairs_in: int = 0
    rate_in: Rate = field(default_factory=Rate)
    rate_out: Rate = field(default_factory=Rate)
    latencies: list[tuple[float, float]] = field(default_factory=list)
    """When each output arrived, and its latency in milliseconds."""
    usage: list[Usage] = field(default_factory=list)
    lost: dict[str, int] = field(default_factory=dict)
    stage_ms: dict[str, float] = field(default_factory=dict)
    first_frame_s: float | None = None
    player_late_s: float = 0.0
    player_cpu_s: float = 0.0
    backend: str = ""
    node_message: str = ""
    node_log: list[str] = field(default_factory=list)

    def figures(self) -> dict[str, Any]:
        """For JSON. What can't be known is None."""
        first, last = self.usage[0], self.usage[-1]
        duration_s, cpu_s = last.at_s - first.at_s, last.cpu_s - first.cpu_s
        return {
            "frames_in": self.frames_in,
            "frames_out": self.frames_out,
            "lost": self.lost,
            "lost_pct": 100 * sum(self.lost.values()) / max(self.frames_in, 1),
            "rate_in_hz": self.rate_in.hz,
            "rate_hz": self.rate_out.hz,
            "latency_ms": percentiles([ms for _, ms in self.latencies]),
            "stage_ms": self.stage_ms,
            "cpu_pct": 100 * cpu_s / duration_s,
            "cpu_ms_per_frame": 1e3 * cpu_s / self.frames_out if self.frames_out else None,
            "memory_mb": max(usage.memory_mb for usage in self.usage),
            "first_frame_s": self.first_frame_s,
            "duration_s": duration_s,
            "player": {
                "cpu_pct": 100 * self.player_cpu_s / duration_s,
                "most_late_ms": 1e3 * self.player_late_s,
            },
            "backend": self.backend,
        }

    def add_pass(self, sent: Pass, pairs: list[Event], outputs: list[Event]) -> None:
        """Depth that went out alone, under a stamp of its own, counts as unpaired."""
        depths = sent.depths()
        color_stamps = {event.stamp_ns for role, event in sent.images if role == "rgb"}
        outputs = [output for output in outputs if output.stamp_ns in color_stamps]
        self.frames_in += len(depths) + sent.damaged
        self.frames_out += len(outputs)
        self.damaged += sent.damaged
        self.colors_in += len(sent.images) - len(depths)
        self.pairs_in += len(pairs)
        self.rate_in.add_run(depths)
        self.rate_out.add_run(outputs)
        self.latencies += latencies(pairs, outputs)
        self.player_late_s = max(self.player_late_s, sent.most_late_s)

    def account_for_losses(self, before: Mapping[str, float], after: Mapping[str, float]) -> None:
        """Give each lost frame a cause, from the node's counters before and after the replay."""
        keys = (RECEIVED + "rgb", RECEIVED + "depth", PAIRS, PUBLISHED)
        colors, depths, pairs, published = (round(after[key] - before[key]) for key in keys)
        alone = round(after[DEPTH_ONLY] - before[DEPTH_ONLY])
        pairs, published = pairs - alone, max(published - alone, self.frames_out)
        sent = self.frames_in - self.damaged
        unpaired = depths - pairs  # With those that still wait for a partner.
        # The node can't tell colour that is lost or overdue from colour that the bag lacks.
        missed_colors = self.colors_in if alone else self.colors_in - colors
        orphaned = max(0, min(unpaired - (sent - self.pairs_in), missed_colors))
        lost = {
            "damaged": self.damaged,
            "not_received": sent - depths + orphaned,
            **{
                cause: min(
                    count, max(0, pairs - self.frames_out)
                )  # Depth that went alone is counted below.
                for cause, count in drops_between(before, after).items()
            },
            "unpaired": unpaired - orphaned,
            "not_delivered": published - self.frames_out,
        }
        lost["unfinished"] = self.frames_in - self.frames_out - sum(lost.values())
        self.lost = {cause: count for cause, count in lost.items() if count > 0}


def percentiles(latencies_ms: list[float]) -> dict[str, float | None]:
    shares = {"p50": 50, "p99": 99, "max": 100}
    return {
        name: float(np.percentile(latencies_ms, share)) if latencies_ms else None
        for name, share in shares.items()
    }
