"""Pairs each depth frame with the colour frame nearest in time. Needs no ROS and no clock."""

from collections import Counter, deque
from itertools import islice, pairwise
from statistics import median_low
from typing import Any, NamedTuple

EMPTY_COLOR_STAMP = "empty colour stamp"
EMPTY_DEPTH_STAMP = "empty depth stamp"
NO_PARTNER = "no colour of its own within tolerance"

HOLD_S = 2.0
"""A frame waits for its partner until its own stream's stamps are this much further on."""
_HOLD_NS = round(HOLD_S * 1e9)
_HOLD_BYTES = 384 << 20
_HISTORY, _RECENT = 64, 8
_JITTER_MARGIN = 0.9
_MIN_PERIOD_NS = 4_000_000  # Assumed until the pace is known: no camera is faster.
# How long overdue colour is waited for: at first (plus its period), at most, and once it is absent.
_FIRST_PATIENCE_NS, _MOST_PATIENCE_NS, _LATER_PATIENCE_NS = 120_000_000, 220_000_000, 20_000_000


def stamp_ns(message: Any) -> int:
    stamp = message.header.stamp
    return int(stamp.sec) * 10**9 + int(stamp.nanosec)


class Pair(NamedTuple):
    color: Any
    """None for depth that goes on alone."""
    depth: Any


class _Frame(NamedTuple):
    stamp_ns: int
    arrival_ns: int
    item: Any = None


class _Stream:
    def __init__(self) -> None:
        self.waiting: deque[_Frame] = deque()
        self.history: deque[_Frame] = deque(maxlen=_HISTORY)
        self.restarted = False
        """Its time went back, and no pair has gone out since."""
        self.repeated = False
        """Its latest stamp came twice."""

    @property
    def recent(self) -> list[_Frame]:
        return list(islice(reversed(self.history), _RECENT))

    @property
    def period_ns(self) -> int:
        """The shortest of late, or 0 while it is unknown."""
        return min((a.stamp_ns - b.stamp_ns for a, b in pairwise(self.recent)), default=0)

    @property
    def earliest_next_ns(self) -> int:
        step_ns = max(_MIN_PERIOD_NS, round(_JITTER_MARGIN * self.period_ns))
        return self.history[-1].stamp_ns + step_ns

    def is_overfull(self) -> bool:
        held = sum(len(getattr(frame.item, "data", ())) for frame in self.waiting)
        return len(self.waiting) > 1 and (
            self.waiting[-1].stamp_ns - self.waiting[0].stamp_ns > _HOLD_NS or held > _HOLD_BYTES
        )


class Pairer:
    """No frame is in two pairs, so their stamps rise until time goes back. Not thread-safe.

    A pair goes out as soon as no closer frame can arrive, and at the latest `max_wait_s` after both
    its frames are there. `now_ns` is any clock that never goes back.
    """

    def __init__(self, tolerance_s: float, max_wait_s: float = 0.1) -> None:
        self.tolerance_s = tolerance_s
        self.clock_offset_s = 0.0
        """How much later depth's stamps are than they would be on colour's clock."""
        self.lets_depth_go_alone = False
        """Whether depth goes out with None for its colour once that is overdue."""
        self.drops: Counter[str] = Counter()
        """Frames lost, by cause. Colour that no depth asked for is not a loss."""
        self.restarts = 0
        """How often time went back, as when a bag loops."""
        self._max_wait_ns = round(max_wait_s * 1e9)
        self._color, self._depth = _Stream(), _Stream()
        self._lags_ns: deque[int] = deque(maxlen=_RECENT)
        self._color_waits_ns: deque[int] = deque(maxlen=_RECENT)
        self._last_out_ns = 0
        self._is_alone = False

    def add_color(self, stamp_ns: int, item: Any, now_ns: int) -> list[Pair]:
        if not stamp_ns:
            self.drops[EMPTY_COLOR_STAMP] += 1
            return []
        color = _Frame(stamp_ns, now_ns, item)
        if self.lets_depth_go_alone:
            near = (d for d in self._depth.history if self._is_near(color, d))
            self._color_waits_ns.append(max((now_ns - d.arrival_ns for d in near), default=0))
        return self._add(self._color, self._depth, color)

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
            while self._color.waiting.popleft() is not color:
                pass
            self._lags_ns.append(depth.arrival_ns - color.arrival_ns - self._gap_ns(color, depth))
            self._color.restarted = self._depth.restarted = False
            pairs.append(self._release(color, depth))
        if not match and self._overdue(now_ns):
            self._is_alone = True  # Which ends the patience, so that the newest goes.
            pairs.append(self._release(None, self._overdue(now_ns)[-1]))
        return pairs

    def flush(self) -> list[Pair]:
        """The pairs that still wait, for when nothing more will come."""
        pairs = self.poll(float("inf"))
        self.clear()
        return pairs

    def clear(self) -> None:
        for stream in (self._color, self._depth):
            while stream.waiting:
                self._drop_oldest(stream)

    @property
    def deadline_ns(self) -> int | None:
        """When `poll` will next give a pair even if nothing arrives."""
        if match := self._oldest_match():
            return self._deadline_ns(*match)
        return min(map(self._alone_at_ns, self._lone()), default=None)

    @property
    def lag_s(self) -> float:
        """How much longer depth took to arrive than its colour, in the latest pairs."""
        return median_low(self._lags_ns) / 1e9 if self._lags_ns else 0.0

    @property
    def offset_s(self) -> float | None:
        """Depth's stamp minus colour's: at their closest, or if they never overlap, on arrival."""
        colors, depths = self._color.history, self._depth.recent
        if not (colors and depths):
            return None
        if among := [d for d in depths if colors[0].stamp_ns <= d.stamp_ns <= colors[-1].stamp_ns]:
            depths = list(self._depth.history) if len(colors) > 1 else among
            return min((self._gap_ns(c, d) for c in colors for d in depths), key=abs) / 1e9
        # Only frames that arrived while both streams were flowing can be compared.
        slack_ns = self._max_wait_ns
        first_ns, last_ns = colors[0].arrival_ns - slack_ns, colors[-1].arrival_ns + slack_ns
        offsets_ns = [
            self._gap_ns(min(colors, key=lambda c: abs(c.arrival_ns - depth.arrival_ns)), depth)
            for depth in depths
            if first_ns <= depth.arrival_ns <= last_ns
        ]
        return median_low(offsets_ns) / 1e9 if offsets_ns else None

    def _add(self, stream: _Stream, other: _Stream, frame: _Frame) -> list[Pair]:
        pairs = []
        step_ns = frame.stamp_ns - stream.history[-1].stamp_ns if stream.history else 1
        stream.repeated = step_ns == 0
        if step_ns < 0:
            pairs = self._restart(stream, other)
        elif stream.repeated:
            stream.history.pop()
            if stream.waiting:
                self._drop_newest(stream)
            if other.repeated:  # A loop of one frame.
                stream.repeated = other.repeated = False
                self._last_out_ns = 0
                self.restarts += 1
        stream.history.append(frame._replace(item=None))
        stream.waiting.append(frame)
        pairs += self.poll(frame.arrival_ns)
        while stream.is_overfull():
            self._drop_oldest(stream)
        return pairs

    def _restart(self, stream: _Stream, other: _Stream) -> list[Pair]:
        pairs = []
        if other.restarted:  # What the other stream holds is from after the jump.
            while stream.waiting:
                self._drop_oldest(stream)
        else:
            pairs = [pair for pair in self.flush() if pair.color is not None]
            self.restarts += 1
        stream.history.clear()
        stream.restarted, self._is_alone, self._last_out_ns = True, False, 0
        return pairs

    def _drop_oldest(self, stream: _Stream) -> None:
        stream.waiting.popleft()
        if stream is self._depth:
            self.drops[NO_PARTNER] += 1

    def _drop_newest(self, stream: _Stream) -> None:
        stream.waiting.rotate()
        self._drop_oldest(stream)

    def _release(self, color: _Frame | None, depth: _Frame) -> Pair:
        while self._depth.waiting[0] is not depth:
            self._drop_oldest(self._depth)
        self._depth.waiting.popleft()
        self._is_alone, self._last_out_ns = color is None, (color or depth).stamp_ns
        return Pair(color and color.item, depth.item)

    def _oldest_match(self) -> tuple[_Frame, _Frame] | None:
        """The oldest depth frame with colour within the tolerance that is no nearer to the next."""
        colors = [color for color in self._color.waiting if color.stamp_ns > self._last_out_ns]
        tolerance_ns = round(self.tolerance_s * 1e9)
        depths = list(self._depth.waiting) if colors else []
        for depth, later in zip(depths, [*depths[1:], None], strict=False):
            gaps = ((abs(self._gap_ns(color, depth)), color) for color in colors)
            free = [
                (gap_ns, color)
                for gap_ns, color in gaps
                if gap_ns <= tolerance_ns
                and not (later and abs(self._gap_ns(color, later)) < gap_ns)
            ]
            if free:
                return min(free, key=lambda each: each[0])[1], depth
        return None

    def _is_final(self, color: _Frame, depth: _Frame) -> bool:
        """Whether each stream's next frame, at its fastest recent pace, would be no closer."""
        gap_ns = abs(self._gap_ns(color, depth))
        next_color, next_depth = (
            _Frame(stream.earliest_next_ns, 0) for stream in (self._color, self._depth)
        )
        return -self._gap_ns(next_color, depth) >= gap_ns <= self._gap_ns(color, next_depth)

    def _deadline_ns(self, color: _Frame, depth: _Frame) -> int:
        return max(color.arrival_ns, depth.arrival_ns) + self._max_wait_ns

    def _lone(self) -> list[_Frame]:
        waiting = self._depth.waiting if self.lets_depth_go_alone else ()
        return [depth for depth in waiting if depth.stamp_ns > self._last_out_ns]

    def _overdue(self, now_ns: float) -> list[_Frame]:
        return [depth for depth in self._lone() if now_ns >= self._alone_at_ns(depth)]

    def _alone_at_ns(self, depth: _Frame) -> int:
        """When its colour is overdue, given how late colour has been arriving."""
        recent, period_ns = self._color.recent, self._color.period_ns
        lag_ns = 0
        if recent and depth.arrival_ns - recent[0].arrival_ns < _MOST_PATIENCE_NS + 2 * period_ns:
            # By the stamps, and by the waits seen, which hold for a bag that is played slowly too.
            by_stamps_ns = max(c.arrival_ns + self._gap_ns(c, depth) for c in recent)
            lags_ns = [by_stamps_ns - depth.arrival_ns, *self._color_waits_ns]
            lag_ns = max(lag for lag in [0, *lags_ns] if lag <= _HOLD_NS)
        patience_ns = min(_FIRST_PATIENCE_NS + (period_ns or _MOST_PATIENCE_NS), _MOST_PATIENCE_NS)
        patience_ns = _LATER_PATIENCE_NS if self._is_alone else patience_ns
        return depth.arrival_ns + lag_ns + patience_ns

    def _is_near(self, color: _Frame, depth: _Frame) -> bool:
        return abs(self._gap_ns(color, depth)) <= self.tolerance_s * 1e9 / 2

    def _gap_ns(self, color: _Frame, depth: _Frame) -> int:
        """How much later the depth was taken."""
        return depth.stamp_ns - round(self.clock_offset_s * 1e9) - color.stamp_ns
