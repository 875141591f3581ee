"""The outputs that are kept for scoring once the clock has stopped."""

import hashlib
import heapq
from collections.abc import Container

MOST_FRAMES = 64
MOST_BYTES = 256 << 20


class OutputSample:
    """A fair sample of bounded size. Stamps decide it, so that two runs score the same frames."""

    def __init__(self, eligible: Container[int] | None = None) -> None:
        self.payloads: dict[int, bytes] = {}
        """Serialized images, by stamp."""
        self._eligible = eligible
        self._lots: list[tuple[bytes, int]] = []
        self._bytes = 0

    def offer(self, stamp_ns: int, payload: bytes) -> None:
        if stamp_ns in self.payloads or not (self._eligible is None or stamp_ns in self._eligible):
            return
        # Not every nth frame, which could fall in step with the scene.
        heapq.heappush(self._lots, (hashlib.sha256(b"%d" % stamp_ns).digest(), stamp_ns))
        self.payloads[stamp_ns] = payload
        self._bytes += len(payload)
        while len(self._lots) > MOST_FRAMES or self._bytes > MOST_BYTES:
            self._bytes -= len(self.payloads.pop(heapq.heappop(self._lots)[1]))
