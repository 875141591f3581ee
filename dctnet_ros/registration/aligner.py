"""Corrects, while a stream runs, the rotation that its calibration misses and its clocks' offset.

The work is cut into small pieces, and each frame does the few that its stamp has earned. So no
frame waits for an estimate, and a recording gives the same result every time.
"""

from collections.abc import Generator
from typing import Literal

import numpy as np

from dctnet_ros.camera.lens import Floats
from dctnet_ros.registration.edge_fit import Evidence, Fit
from dctnet_ros.registration.keyframe import CLOCK, View, make_keyframe

Verdict = Literal["offset", "aligned", "unknown", "too_large"]

MAX_ROTATION_DEG = 3.0
MIN_KEYFRAMES = 2
_KEYFRAMES, _PATIENCE_KEYFRAMES = 12, 8

# To start correcting, and to improve on a correction: standard errors, and `Fit.moved`.
_SIZEABLE = 0.45
_TO_START = 2.5, _SIZEABLE
_TO_IMPROVE = 2.0, 0.15
_PLAIN = 0.7
"""A smaller first correction needs two fits in a row, since one misjudged frame can suggest it."""
_STILL_CAUTION = 2.1, 1.5
"""A still camera repeats each coincidence in every frame, so it needs this much more of each."""
_MAX_BLIND = 0.7
_ROUNDS_A_SEARCH = {False: 2, True: 8}
"""By whether the fit nearby is credible. There is a search before each sizeable change too."""

_EAGER_PIECES_PER_S, _CALM_PIECES_PER_S = 90.0, 7.5
_EAGER_PIECES = 90
"""This many go at the higher rate after the start, the first credible fit and each sizeable
correction. A calibration that is plainly right ends them sooner."""
_MAX_PIECES_A_FRAME, _SLOW_FRAME_S = 2, 0.08
"""A piece takes about a millisecond. A frame that comes as slowly as that has time for one more."""


def judge(fit: Fit, current: Floats) -> Verdict:
    significance, moved = _TO_IMPROVE if current.any() else _TO_START
    if not fit.is_credible:
        return "unknown"
    if np.degrees(np.linalg.norm(fit.correction[:CLOCK])) > MAX_ROTATION_DEG:
        return "too_large"
    if fit.is_still:
        significance, moved = np.multiply(_STILL_CAUTION, (significance, moved))
    if fit.significance >= significance and fit.moved >= moved:
        return "offset"
    return "aligned" if fit.blind <= _MAX_BLIND and fit.moved < _SIZEABLE else "unknown"


class Aligner:
    def __init__(self) -> None:
        self.correction = np.zeros(4)
        """As `keyframe` defines one."""
        self.verdict: Verdict = "unknown"
        """The last that the evidence allowed."""
        self.wanted = self.correction
        """What that evidence asked for, even if it was too large to apply."""
        self._evidence, self._rounds = Evidence(most=_KEYFRAMES), 0
        self._last_credible: Floats | None = None
        self._was_offset = False
        self._work: Generator[None, None, None] | None = None
        self._pieces_earned, self._eager_pieces = 0.0, _EAGER_PIECES

    def advance(self, view: View, elapsed_s: float) -> None:
        rate = _EAGER_PIECES_PER_S if self._eager_pieces > 0 else _CALM_PIECES_PER_S
        most = _MAX_PIECES_A_FRAME + (elapsed_s > _SLOW_FRAME_S)
        self._pieces_earned = min(self._pieces_earned + rate * elapsed_s, most)
        while self._pieces_earned >= 1:
            self._pieces_earned -= 1
            self._eager_pieces -= 1
            self._work = self._work or self._round(view)
            try:
                next(self._work)
            except StopIteration:
                self._work = None

    def _round(self, view: View) -> Generator[None, None, None]:
        keyframe = yield from make_keyframe(view, self.correction)
        if keyframe is None:
            return
        self._evidence.keyframes.append(keyframe)
        self._rounds += 1
        if self._rounds < MIN_KEYFRAMES:
            return
        yield
        start = self.correction if self._last_credible is None else self._last_credible
        fit = yield from self._evidence.fit(start, self.correction)
        is_news = judge(fit, self.correction) != "unknown" and fit.moved >= _SIZEABLE
        if is_news or self._rounds % _ROUNDS_A_SEARCH[fit.is_credible] == 0:
            fit = yield from self._evidence.search(fit, self.correction)
        if fit.is_credible:
            self._act_on(fit)

    def _act_on(self, fit: Fit) -> None:
        if self._last_credible is None:
            self._eager_pieces = _EAGER_PIECES
        self._last_credible = fit.correction
        # While the camera turns at one rate, a rotation and a clock offset look alike.
        if fit.blind > _MAX_BLIND and self._rounds < _PATIENCE_KEYFRAMES:
            return
        verdict = judge(fit, self.correction)
        is_seconded, self._was_offset = self._was_offset, verdict == "offset"
        is_first = verdict == "offset" and not self.correction.any()
        if is_first and fit.moved < _PLAIN and not is_seconded:
            self._eager_pieces = _EAGER_PIECES
            return
        # A new correction rests on a few keyframes, so each fit that has more replaces it.
        is_settling = self._eager_pieces > 0 and self.correction.any()
        if verdict == "offset" and fit.moved >= _SIZEABLE:
            self._eager_pieces = _EAGER_PIECES
        elif verdict == "aligned" and fit.moved < _SIZEABLE / 2 and not is_settling:
            self._eager_pieces -= _EAGER_PIECES // 4
        if verdict != "unknown":
            self.verdict, self.wanted = verdict, fit.correction
        if verdict == "offset" or (is_settling and verdict != "too_large"):
            self.correction = fit.correction
