"""`sync: message_filters`: ROS's ApproximateTimeSynchronizer behind the interface of our Pairer."""

from typing import Any

from dctnet_ros.camera import pairing
from dctnet_ros.camera.pairing import Pair, Pairer
from dctnet_ros.errors import InputError

_QUEUE_LENGTH = 30
_COLOR, _DEPTH = 0, 1


class FilterPairer(Pairer):
    """The synchroniser makes the pairs. The base class, which sees the same frames, says why none
    is made, and lets depth go on alone."""

    def __init__(self, tolerance_s: float) -> None:
        super().__init__(tolerance_s)
        self._pairs: list[Pair] = []
        self._sent_ns = 0
        self._new_synchronizer()

    def add_color(self, stamp_ns: int, item: Any, now_ns: int) -> list[Pair]:
        return self._signal(_COLOR, stamp_ns, item) + super().add_color(stamp_ns, item, now_ns)

    def add_depth(self, stamp_ns: int, item: Any, now_ns: int) -> list[Pair]:
        return self._signal(_DEPTH, stamp_ns, item) + super().add_depth(stamp_ns, item, now_ns)

    def poll(self, now_ns: float) -> list[Pair]:
        return self._rising([pair for pair in super().poll(now_ns) if pair.color is None])

    def _signal(self, stream: int, stamp_ns: int, message: Any) -> list[Pair]:
        if not stamp_ns:
            return []
        # Full queues evict their lowest stamp, so after a jump back they would evict each new one.
        if stamp_ns < self._latest_ns[stream] or self._slop_s != self.tolerance_s:
            self._new_synchronizer()
        self._latest_ns[stream] = stamp_ns
        self._inputs[stream].signalMessage(message)
        pairs, self._pairs = self._pairs, []
        return self._rising(pairs)

    def _rising(self, pairs: list[Pair]) -> list[Pair]:
        kept = []
        for pair in pairs:
            if (stamp_ns := pairing.stamp_ns(pair.color or pair.depth)) > self._sent_ns:
                self._sent_ns = stamp_ns
                kept.append(pair)
        return kept

    def _new_synchronizer(self) -> None:
        try:
            from message_filters import ApproximateTimeSynchronizer, SimpleFilter
        except ImportError as error:
            raise InputError(
                f"sync is message_filters, but ROS 2's package of that name won't load: {error}"
            ) from error
        self._latest_ns, self._sent_ns, self._slop_s = [0, 0], 0, self.tolerance_s
        self._inputs = [SimpleFilter(), SimpleFilter()]
        slop_s = self._slop_s + 1e-9  # Its limit is exclusive.
        self._synchronizer = ApproximateTimeSynchronizer(self._inputs, _QUEUE_LENGTH, slop_s)
        self._synchronizer.registerCallback(lambda *images: self._pairs.append(Pair(*images)))
