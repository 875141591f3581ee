"""Corrects, while a stream runs, the rotation that its calibration misses and its clocks' offset.

The work is cut into small pieces, and each frame does the few that its stamp has earned. So no
frame waits for an estimate, and a recording gives the same result every time.
"""

from collections import deque
from collections.abc import Generator
from typing import Literal

import numpy as np

from dctnet_ros.camera.lens import Floats
from dctnet_ros.registration.edge_fit import Fit, fit_edges
from dctnet_ros.registration.keyframe import CLOCK, Keyframe, View, make_keyframe

Verdict = Literal["offset", "aligned", "unknown", "too_large"]

MAX_ROTATION_DEG = 3.0
MIN_KEYFRAMES = 2
_KEYFRAMES, _PATIENCE_KEYFRAMES = 12, 8

# To start correcting, and to improve on a correction: standard errors, and `Fit.moved`.
_TO_START = 3.5, 0.45
_TO_IMPROVE = 2.0, 0.15
_STILL_CAUTION = 1.5
"""A still camera repeats each coincidence in every frame, so it needs this much more."""
_MAX_BLIND = 0.7

_EAGER_PIECES_PER_S, _CALM_PIECES_PER_S = 60.0, 12.0
_EAGER_S = 3.0
"""Work goes at the higher rate for this long after the start and after each sizeable correction,
or until the alignment is confirmed."""
_MAX_PIECES_A_FRAME = 8.0


def judge(fit: Fit, current: Floats) -> Verdict:
    significance, moved = _TO_IMPROVE if current.any() else _TO_START
    if not fit.is_credible:
        return "unknown"
    if np.degrees(np.linalg.norm(fit.correction[:CLOCK])) > MAX_ROTATION_DEG:
        return "too_large"
    caution = _STILL_CAUTION if fit.is_still else 1.0
    if fit.significance >= caution * significance and fit.moved >= caution * moved:
        return "offset"
    return "aligned" if fit.blind <= _MAX_BLIND and fit.moved < _TO_START[1] else "unknown"


class Aligner:
    def __init__(self) -> None:
        self.correction = np.zeros(4)
        """As `keyframe` defines one."""
        self.verdict: Verdict = "unknown"
        """The last that the evidence allowed."""
        self.wanted = self.correction
        """What that evidence asked for, even if it was too large to apply."""
        self._keyframes: deque[Keyframe] = deque(maxlen=_KEYFRAMES)
        self._work: Generator[None, None, None] | None = None
        self._pieces_earned, self._eager_s = 0.0, _EAGER_S

    def advance(self, view: View, elapsed_s: float) -> None:
        rate = _EAGER_PIECES_PER_S if self._eager_s > 0 else _CALM_PIECES_PER_S
        self._eager_s -= elapsed_s
        self._pieces_earned = min(self._pieces_earned + rate * elapsed_s, _MAX_PIECES_A_FRAME)
        while self._pieces_earned >= 1:
            self._pieces_earned -= 1
            self._work = self._work or self._round(view)
            try:
                next(self._work)
            except StopIteration:
                self._work = None
                break

    def _round(self, view: View) -> Generator[None, None, None]:
        keyframe = yield from make_keyframe(view, self.correction)
        if keyframe is None:
            return
        self._keyframes.append(keyframe)
        if len(self._keyframes) < MIN_KEYFRAMES:
            return
        yield
        fit = yield from fit_edges(list(self._keyframes), self.correction)
        verdict = judge(fit, self.correction)
        # While the camera turns at one rate, a rotation and a clock offset look alike.
        if fit.blind > _MAX_BLIND and len(self._keyframes) < _PATIENCE_KEYFRAMES:
            return
        if verdict != "unknown":
            is_news = verdict == "offset" and fit.moved >= _TO_START[1]
            self._eager_s = _EAGER_S if is_news else self._eager_s - _EAGER_S / 4
            self.verdict, self.wanted = verdict, fit.correction
        if verdict == "offset":
            self.correction = fit.correction
