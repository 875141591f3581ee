"""Pairs each depth frame with the colour frame nearest in time. Needs no ROS and no clock."""

from collections import Counter, deque
from itertools import pairwise
from statistics import median_low
from typing import Any, NamedTuple

EMPTY_COLOR_STAMP = "empty colour stamp"
EMPTY_DEPTH_STAMP = "empty depth stamp"
NO_PARTNER = "no colour within tolerance"

_HISTORY = 32
_JITTER_MARGIN = 0.9
_MIN_PERIOD_NS = 4_000_000  # Assumed until the pace is known: no colour camera is faster.


def stamp_ns(message: Any) -> int:
    stamp = message.header.stamp
    return int(stamp.sec) * 10**9 + int(stamp.nanosec)


class Pair(NamedTuple):
    color: Any
    depth: Any


class _Timing(NamedTuple):
    stamp_ns: int
    arrival_ns: int


class _Frame(NamedTuple):
    stamp_ns: int
    arrival_ns: int
    item: Any


class _Stream:
    def __init__(self) -> None:
        self.waiting: deque[_Frame] = deque()
        self.history: deque[_Timing] = deque(maxlen=_HISTORY)
        self.restarted = False
        """Its time went back, and no pair has gone out since."""


class Pairer:
    """Holds at most `capacity` frames of each stream. Not thread-safe.

    A pair goes out as soon as no closer colour frame can arrive, and at the latest `max_wait_s`
    after both its frames are there. `now_ns` is any clock that never goes back.
    """

    def __init__(self, tolerance_s: float, max_wait_s: float = 0.1, capacity: int = 12) -> None:
        self._tolerance_ns = round(tolerance_s * 1e9)
        self._max_wait_ns = round(max_wait_s * 1e9)
        self._capacity = capacity
        self._color, self._depth = _Stream(), _Stream()
        self.drops: Counter[str] = Counter()
        """Frames lost, by cause. Colour that no depth asked for is not a loss."""
        self.restarts = 0
        """How often time went back, as when a bag loops."""

    def add_color(self, stamp_ns: int, item: Any, now_ns: int) -> list[Pair]:
        if not stamp_ns:
            self.drops[EMPTY_COLOR_STAMP] += 1
            return []
        return self._add(self._color, self._depth, _Frame(stamp_ns, now_ns, item))

    def add_depth(self, stamp_ns: int, item: Any, now_ns: int) -> list[Pair]:
        if not stamp_ns:
            self.drops[EMPTY_DEPTH_STAMP] += 1
            return []
        return self._add(self._depth, self._color, _Frame(stamp_ns, now_ns, item))

    def poll(self, now_ns: float) -> list[Pair]:
        """The pairs that are due, oldest first."""
        pairs = []
        while (match := self._oldest_match()) and (
            self._is_final(*match) or now_ns >= self._deadline_ns(*match)
        ):
            color, depth = match
            while self._depth.waiting.popleft() is not depth:
                self.drops[NO_PARTNER] += 1
            while self._color.waiting[0] is not color:  # It stays: the next depth may want it.
                self._color.waiting.popleft()
            self._color.restarted = self._depth.restarted = False
            pairs.append(Pair(color.item, depth.item))
        return pairs

    def flush(self) -> list[Pair]:
        """The pairs that still wait, for when nothing more will come."""
        pairs = self.poll(float("inf"))
        self._trim(0)
        return pairs

    @property
    def deadline_ns(self) -> int | None:
        """When `poll` will next give a pair even if nothing arrives."""
        match = self._oldest_match()
        return self._deadline_ns(*match) if match else None

    @property
    def offset_s(self) -> float | None:
        """Depth's stamp minus colour's, for frames that arrive together."""
        colors, depths = self._color.history, self._depth.history
        if not (colors and depths):
            return None
        # Only frames that arrived while both streams were flowing can be compared.
        slack_ns = self._max_wait_ns
        first_ns, last_ns = colors[0].arrival_ns - slack_ns, colors[-1].arrival_ns + slack_ns
        offsets_ns = [
            stamp_ns - min(colors, key=lambda color: abs(color.arrival_ns - arrival_ns)).stamp_ns
            for stamp_ns, arrival_ns in depths
            if first_ns <= arrival_ns <= last_ns
        ]
        return median_low(offsets_ns) / 1e9 if offsets_ns else None

    def _add(self, stream: _Stream, other: _Stream, frame: _Frame) -> list[Pair]:
        pairs = []
        if stream.history and frame.stamp_ns <= stream.history[-1].stamp_ns:
            if other.restarted:  # What the other stream holds is from after the jump.
                self._drop_oldest(stream, keep=0)
            else:
                pairs = self.flush()
                self.restarts += 1
            stream.history.clear()
            stream.restarted = True
        stream.history.append(_Timing(frame.stamp_ns, frame.arrival_ns))
        stream.waiting.append(frame)
        pairs += self.poll(frame.arrival_ns)
        self._trim(self._capacity)
        return pairs

    def _trim(self, keep: int) -> None:
        self._drop_oldest(self._color, keep)
        self._drop_oldest(self._depth, keep)

    def _drop_oldest(self, stream: _Stream, keep: int) -> None:
        while len(stream.waiting) > keep:
            stream.waiting.popleft()
            if stream is self._depth:
                self.drops[NO_PARTNER] += 1

    def _oldest_match(self) -> tuple[_Frame, _Frame] | None:
        """The oldest depth frame that has colour within the tolerance, after that colour."""
        for depth in self._depth.waiting if self._color.waiting else ():
            color = min(self._color.waiting, key=lambda frame: _gap_ns(frame, depth))
            if _gap_ns(color, depth) <= self._tolerance_ns:
                return color, depth
        return None

    def _is_final(self, color: _Frame, depth: _Frame) -> bool:
        """Whether the next colour frame, at the fastest recent pace, would be no closer."""
        history = self._color.history
        period_ns = min((b.stamp_ns - a.stamp_ns for a, b in pairwise(history)), default=0)
        next_ns = history[-1].stamp_ns + max(_MIN_PERIOD_NS, round(_JITTER_MARGIN * period_ns))
        return next_ns - depth.stamp_ns >= _gap_ns(color, depth)

    def _deadline_ns(self, color: _Frame, depth: _Frame) -> int:
        return max(color.arrival_ns, depth.arrival_ns) + self._max_wait_ns


def _gap_ns(color: _Frame, depth: _Frame) -> int:
    return abs(color.stamp_ns - depth.stamp_ns)
