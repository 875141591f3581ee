"""`sync: message_filters`: ROS's ApproximateTimeSynchronizer behind the interface of our Pairer."""

from typing import Any

from dctnet_ros.camera.pairing import Pair, Pairer
from dctnet_ros.errors import InputError

_QUEUE_LENGTH = 10
_COLOR, _DEPTH = 0, 1


class FilterPairer:
    deadline_ns = None
    """It never waits for a closer partner."""

    def __init__(self, tolerance_s: float) -> None:
        # The synchroniser can't say why it makes no pair. Ours sees the same stamps, and can.
        self._witness = Pairer(tolerance_s)
        self.drops = self._witness.drops
        self._slop_s = tolerance_s + 1e-9  # Its limit is exclusive.
        self._pairs: list[Pair] = []
        self._restart()

    @property
    def offset_s(self) -> float | None:
        return self._witness.offset_s

    def add_color(self, stamp_ns: int, message: Any, now_ns: int) -> list[Pair]:
        self._witness.add_color(stamp_ns, None, now_ns)
        return self._add(_COLOR, stamp_ns, message)

    def add_depth(self, stamp_ns: int, message: Any, now_ns: int) -> list[Pair]:
        self._witness.add_depth(stamp_ns, None, now_ns)
        return self._add(_DEPTH, stamp_ns, message)

    def poll(self, now_ns: int) -> list[Pair]:
        return []

    def _add(self, stream: int, stamp_ns: int, message: Any) -> list[Pair]:
        if not stamp_ns:
            return []
        # Full queues evict their lowest stamp, so after a jump back they would evict each new one.
        if stamp_ns < self._latest_ns[stream]:
            self._restart()
        self._latest_ns[stream] = stamp_ns
        self._inputs[stream].signalMessage(message)
        pairs, self._pairs = self._pairs, []
        return pairs

    def _restart(self) -> None:
        try:
            from message_filters import ApproximateTimeSynchronizer, SimpleFilter
        except ImportError as error:
            raise InputError(
                f"sync is message_filters, but ROS 2's package of that name won't load: {error}"
            ) from error
        self._latest_ns = [0, 0]
        self._inputs = [SimpleFilter(), SimpleFilter()]
        self._synchronizer = ApproximateTimeSynchronizer(self._inputs, _QUEUE_LENGTH, self._slop_s)
        self._synchronizer.registerCallback(lambda *images: self._pairs.append(Pair(*images)))
