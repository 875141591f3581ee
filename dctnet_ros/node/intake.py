"""Pairs the images as they arrive, and hands each pair on with its calibration."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

from dctnet_ros.camera.pairing import EMPTY_DEPTH_STAMP, NO_PARTNER, Pair, Pairer, stamp_ns
from dctnet_ros.node.filter_pairer import FilterPairer
from dctnet_ros.settings import Settings
from dctnet_ros.stream.counters import DROPPED, PAIRS, RECEIVED, Counters
from dctnet_ros.stream.health import explain_unpaired
from dctnet_ros.stream.rig import MessagePair, Rig

# Drivers send camera_info just after its image, and TF is discovered apart from both.
_CALIBRATION_WAIT_S = 0.3
_UNPAIRED_AFTER_S = 2.0


class Intake:
    """For one thread. Call `poll` often, and at `pairer.deadline_ns`."""

    def __init__(
        self, settings: Settings, counters: Counters, on_pair: Callable[[MessagePair], None]
    ) -> None:
        pairer = FilterPairer if settings.sync == "message_filters" else Pairer
        self.pairer: Pairer | FilterPairer = pairer(settings.sync_tolerance_s)
        self.heard_s: dict[str, float] = {}
        """When an image last came, by role."""
        self._rig = Rig(settings)
        self._counters = counters
        self._on_pair = on_pair
        self._counted_unpaired = 0
        self._drop_history = deque([self.pairer.drops.copy()], maxlen=5)
        self._paired_s = time.monotonic()
        self._held: Pair | None = None
        self._unsettled_since_s: float | None = None

    def add_image(self, role: str, image: Any) -> None:
        self.heard_s[role] = time.monotonic()
        self._counters.count(RECEIVED + role)
        add = self.pairer.add_color if role == "rgb" else self.pairer.add_depth
        self._take(add(stamp_ns(image), image, time.monotonic_ns()))

    def add_info(self, role: str, camera_info: Any) -> None:
        self._rig.add_info(role, camera_info)
        self._release()

    def add_transforms(self, tf_message: Any) -> None:
        self._rig.add_transforms(tf_message)
        self._release()

    def poll(self) -> None:
        self._take(self.pairer.poll(time.monotonic_ns()))
        self._release()

    def problems(self) -> list[str]:
        """Why images don't pair, if they don't. Call once for each report."""
        drops = self.pairer.drops
        self._drop_history.append(drops.copy())
        recent = drops - self._drop_history[0]
        tolerance_s = self._rig.settings.sync_tolerance_s
        # A slow camera takes seconds to fill the queue, so don't wait for the first drop.
        if not recent and time.monotonic() - self._paired_s < _UNPAIRED_AFTER_S:
            return []
        reason = explain_unpaired(recent, self.pairer.offset_s, tolerance_s)
        return [reason] if reason else []

    def _take(self, pairs: list[Pair]) -> None:
        unpaired = self.pairer.drops[NO_PARTNER] + self.pairer.drops[EMPTY_DEPTH_STAMP]
        self._counters.count(DROPPED + "unpaired", unpaired - self._counted_unpaired)
        self._counted_unpaired = unpaired
        for pair in pairs:
            self._paired_s = time.monotonic()
            self._counters.count(PAIRS)
            if self._held:
                self._counters.count(DROPPED + "no_calibration")
            self._held = pair
            self._release()

    def _release(self) -> None:
        """Hand on the held pair, unless its calibration went missing only a moment ago."""
        if not self._held:
            return
        pair = self._rig.pair(self._held.color, self._held.depth)
        if pair.settled:
            self._unsettled_since_s = None
        else:
            self._unsettled_since_s = self._unsettled_since_s or time.monotonic()
            if time.monotonic() - self._unsettled_since_s < _CALIBRATION_WAIT_S:
                return
        self._held = None
        self._on_pair(pair)
