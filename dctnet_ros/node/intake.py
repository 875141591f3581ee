"""Pairs the images as they arrive, and hands each pair on with its calibration. Needs no ROS."""

import math
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from dctnet_ros.camera.pairing import EMPTY_DEPTH_STAMP, NO_PARTNER, Pair, Pairer, stamp_ns
from dctnet_ros.node.filter_pairer import FilterPairer
from dctnet_ros.settings import Settings
from dctnet_ros.stream.counters import DEPTH_ONLY, DROPPED, PAIRS, RECEIVED, Counters
from dctnet_ros.stream.health import explain_lag, explain_unpaired
from dctnet_ros.stream.rig import MessagePair, Rig

# Drivers send camera_info just after its image, and TF is discovered apart from both.
_CALIBRATION_WAIT_S = 0.3
_FIRST_COLOR_WAIT_S = 2.0
_RECENT_S = 2.0
_REPORTS_REMEMBERED, _TOO_MANY_RESTARTS = 5, 4
# After a pause, what queued up meanwhile arrives in a burst. It shows by how far its stamps lag.
_PAUSE_S, _BURST_S, _STALE_LAG_S = 1.0, 1.0, 0.5
_RESEND_S = 4.0
"""The burst may be this late, since DDS can wait for its next heartbeat to send it again."""


class Intake:
    """For one thread. Call `poll` ten times a second, and at `pairer.deadline_ns`."""

    def __init__(
        self,
        settings: Settings,
        counters: Counters,
        on_pair: Callable[[MessagePair], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        pairer = FilterPairer if settings.sync == "message_filters" else Pairer
        self.pairer: Pairer = pairer(settings.sync_tolerance_s)
        self.rig = Rig(settings)
        self.heard_s: dict[str, float] = {}
        """When an image last came, by role."""
        self._counters, self._on_pair, self._clock = counters, on_pair, clock
        self._counted_unpaired = 0
        self._reports = deque([(self.pairer.drops.copy(), 0)], maxlen=_REPORTS_REMEMBERED)
        self._paired_s = self._first_depth_s = self._awake_s = math.inf
        self._alone_s = self._paused_s = -math.inf
        self._burst_ends_s = {"rgb": -math.inf, "depth": -math.inf}
        self._delays_s: dict[str, float] = {}
        self._last_rgb: Any = None
        self._held: Pair | None = None
        self._unsettled_since_s: float | None = None

    def configure(self, settings: Settings) -> None:
        self.rig.settings, self.pairer.tolerance_s = settings, settings.sync_tolerance_s

    def add_image(self, role: str, image: Any) -> None:
        now_s = self.heard_s[role] = self._wake()
        self._counters.count(RECEIVED + role)
        delay_s = now_s - stamp_ns(image) / 1e9
        self._burst_ends_s[role] = min(self._burst_ends_s[role], now_s + _BURST_S)
        is_in_burst = now_s < self._burst_ends_s[role]
        if is_in_burst and self._has_waited(role, delay_s, now_s):
            for key in (PAIRS, DROPPED + "stale"):  # Or it would seem to have had no partner.
                self._counters.count(key, role == "depth")
            return
        self._delays_s[role] = min(delay_s, self._delays_s[role]) if is_in_burst else delay_s
        if role == "rgb":
            self._last_rgb = image
        else:
            self._first_depth_s = min(self._first_depth_s, now_s)
        self.pairer.lets_depth_go_alone = (
            self._last_rgb is not None or now_s - self._first_depth_s > _FIRST_COLOR_WAIT_S
        )
        add = self.pairer.add_color if role == "rgb" else self.pairer.add_depth
        self._take(add(stamp_ns(image), image, round(now_s * 1e9)))

    def add_info(self, role: str, camera_info: Any) -> None:
        self.rig.add_info(role, camera_info)
        self._release()

    def add_transforms(self, is_static: bool, tf_message: Any) -> None:
        self.rig.add_transforms(tf_message, is_static)
        self._release()

    def poll(self) -> None:
        self._take(self.pairer.poll(self._wake() * 1e9))
        self._release()

    def problems(self) -> list[str]:
        """What is wrong with the images' timing, if anything. Call once for each report."""
        now_s, pairer = self._clock(), self.pairer
        self._reports.append((pairer.drops.copy(), pairer.restarts))
        drops_before, restarts_before = self._reports[0]
        is_alone = now_s - self._alone_s < _RECENT_S
        is_pairing = 0 <= now_s - self._paired_s < _RECENT_S
        offset_s = pairer.offset_s if is_alone or not is_pairing else None
        problems = [
            is_alone and "colour is missing, so depth goes out without it, at a lambda_gain of 0",
            explain_unpaired(pairer.drops - drops_before, offset_s, pairer.tolerance_s),
            is_pairing and explain_lag(pairer.lag_s),
            pairer.restarts - restarts_before >= _TOO_MANY_RESTARTS
            and "the stamps keep repeating or going back. Is the driver frozen, or running twice?",
        ]
        return [problem for problem in problems if problem]

    def _has_waited(self, role: str, delay_s: float, now_s: float) -> bool:
        """Whether an image may have queued up. A lag that the pause can't explain is a clock's."""
        if role not in self._delays_s:
            return True
        return _STALE_LAG_S < delay_s - self._delays_s[role] < now_s - self._paused_s + _RESEND_S

    def _wake(self) -> float:
        """The time. If this process has been paused, nothing that it holds is of any use."""
        now_s = self._clock()
        if now_s - self._awake_s > _PAUSE_S:
            for role in self._burst_ends_s:
                self._burst_ends_s[role] = now_s + _BURST_S + _RESEND_S * (role in self._delays_s)
            self._paused_s, self._held = self._awake_s, None
            self.pairer.clear()
        self._awake_s = now_s
        return now_s

    def _take(self, pairs: list[Pair]) -> None:
        unpaired = self.pairer.drops[NO_PARTNER] + self.pairer.drops[EMPTY_DEPTH_STAMP]
        self._counters.count(DROPPED + "unpaired", unpaired - self._counted_unpaired)
        self._counted_unpaired = unpaired
        for pair in pairs:
            if pair.color is None:
                self._counters.count(DEPTH_ONLY)
            else:
                self._paired_s = self._clock()
            self._counters.count(PAIRS)
            if self._held:
                self._counters.count(DROPPED + "no_calibration")
            self._held = pair
            self._release()

    def _release(self) -> None:
        """Hand on the held pair, unless its calibration went missing only a moment ago."""
        now_s = self._wake()
        if not self._held:
            return
        color, depth = self._held
        pair = (
            self.rig.alone(depth, self._last_rgb) if color is None else self.rig.pair(color, depth)
        )
        if pair and pair.settled:
            self._unsettled_since_s = None
        else:
            self._unsettled_since_s = self._unsettled_since_s or now_s
            if now_s - self._unsettled_since_s < _CALIBRATION_WAIT_S:
                return
        self._held = None
        if not pair:
            self._counters.count(DROPPED + "no_calibration")
            return
        if not pair.has_color:
            self._alone_s = now_s
        self._on_pair(pair)
