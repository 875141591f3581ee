"""The correction that lays depth's outlines on colour's edges, and whether to believe it.

Each segment of an outline votes for the offset across it at which colour's edge is strongest. A
robust line fit explains the votes by the correction, and by growth: how much too fat the sensor
draws objects, which would otherwise pass for an offset.
"""

from collections import deque
from collections.abc import Generator, Iterable, Sequence
from itertools import compress
from typing import NamedTuple
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.lens import Floats
from dctnet_ros.jit import compiled
from dctnet_ros.motion.pyramid import Image
from dctnet_ros.registration.keyframe import CELL_RAD, CELLS, CLOCK, Keyframe

# Lengths are in units: a pixel of the thumbnail, or half a sensor pixel if that is more.
_OFFSETS = np.arange(-6.0, 7.0)
"""Where each segment looks for its edge."""
_PREFERENCE = 1 - 0.15 * (_OFFSETS / _OFFSETS[-1]) ** 2
"""Of two like edges, such as a pole's sides, the nearer wins."""
_NEIGHBOURS = np.array([[-1], [0], [1]])
_MIN_STRENGTH = 0.5
_POINTS_A_PLACE = 8
_WELL_SEEN = 0.5
"""A place with less than this share of the usual points may be noise, and counts for less."""
_JITTER_S = 0.005
"""Blur and uneven stamps make a moving edge's place unsure, by its travel in this time."""
_PRIOR_PRECISION = np.diag(np.array([*np.radians([1.0, 1.0, 1.0]), 0.03, 1.0]) ** -2)
"""From how large a change of each number is to be expected. The last is growth."""
_TOLERANCES = 4.0, 3.0, 2.5, 2.5
"""The distance from the fit at which a vote keeps a quarter of its weight, in turn."""
_SCATTER_LEFT = 0.85
"""The share of the votes' true scatter that is left once they are weighted so."""
_LEAST_SCATTER = 0.5
_AGREEING = 1.25
_PASSES = 3
_STALE = 0.75
"""A keyframe votes again once the fit has moved its outlines this far."""
_POLLS_A_PIECE = 3
_FAR = 3.0
_STILL_UNITS_PER_S = 10.0
_WELL_KNOWN, _SURELY = 0.6, 2.5
"""A number with more than this error counts only if it exceeds its error this many times."""
_LEAST_FACING = 0.25
"""Outlines that face a tilt or a pan less than this may show it only by their own raggedness."""
_USUAL_UNITS_PER_S = 50.0
"""A clock offset is judged at this speed or more, since the camera may speed up."""

_ROLLS = np.radians(np.arange(-8, 8.1, 0.5))
_CLOCK_TRIALS_S, _CLOCK_TRIAL_STEP_S = np.linspace(-0.16, 0.16, 33, retstep=True)
_DISTANCE_COST = 0.004
"""The share of its score that a correction loses for each step away, so ties go to the nearest."""

_MIN_PLACES = 10
_MIN_AGREEMENT, _GOOD_AGREEMENT = 0.33, 0.6
_MOST_FRAMES_REACH = 0.65
"""Of the agreement overall, so that a minority of the frames can't decide."""
_CLEAR_GAIN = 1.25
_MAX_RIVAL, _VALLEY = 0.8, 0.65
_UNEVEN_GROWTH = 0.15
"""A sensor that draws objects too fat is never quite even about it. This share may be one-sided."""


class Fit(NamedTuple):
    correction: Floats
    significance: float
    """The change from the correction in use, in standard errors."""
    moved: float
    """How far that change moves outlines across themselves: a root mean square, in units,
    less what uneven growth could explain."""
    blind: float
    """The standard error, in units, of the tilt or pan that is least well known."""
    agreement: float
    """The share of the outlines that lie on a colour edge."""
    is_credible: bool
    is_still: bool


class _Votes(NamedTuple):
    """One row for each segment."""

    rates: Floats
    """How the correction's numbers, then growth, move it."""
    centres: Floats
    """Where it stood when it looked for its edge, from where no correction would put it."""
    offsets: Floats
    """Where that edge is, from the same place."""
    has_edge: NDArray[np.bool_]
    places: NDArray[np.intp]
    points: Floats


class Evidence:
    """Keyframes and their votes. Its generators pause between pieces of their work."""

    def __init__(self, keyframes: Iterable[Keyframe] = (), most: int | None = None) -> None:
        self.keyframes = deque(keyframes, most)
        self._votes: WeakKeyDictionary[Keyframe, _Votes] = WeakKeyDictionary()

    @property
    def _unit_px(self) -> float:
        return max(1.0, self.keyframes[-1].sensor_px / 2)

    def fit(self, start: Floats, current: Floats) -> Generator[None, None, Fit]:
        """The best correction near `start`. What the evidence doesn't move stays `current`."""
        change = np.append(start - current, 0)
        yield from self._poll([each for each in self.keyframes if each not in self._votes], start)
        for passes_left in reversed(range(_PASSES)):
            parts = [self._votes[each] for each in self.keyframes]
            votes = _Votes._make(map(np.concatenate, zip(*parts, strict=True)))
            starts = np.cumsum([0, *(len(each.places) for each in parts[:-1])])
            shares = _shares(votes)
            rates, offsets = votes.rates, votes.offsets - votes.rates[:, :-1] @ current
            for tolerance in _TOLERANCES:
                misses = offsets - rates @ change
                weights = shares * votes.has_edge / (1 + (misses / tolerance) ** 2) ** 2
                scatter = _rms(misses, weights) / _SCATTER_LEFT
                weighted = rates.T * (weights / max(scatter, _LEAST_SCATTER) ** 2)
                precision, pull = weighted @ rates + _PRIOR_PRECISION, weighted @ offsets
                change = np.linalg.solve(precision, pull)
            fitted = current + change[:-1]
            drifts = np.add.reduceat(shares * (rates[:, :-1] @ fitted - votes.centres) ** 2, starts)
            frame_shares = np.add.reduceat(shares, starts)
            stale = list(compress(self.keyframes, drifts > _STALE**2 * frame_shares))
            yield
            if not (stale and passes_left):
                break
            yield from self._poll(stale, fitted)
        agreeing = shares * (votes.has_edge & (np.abs(misses) < _AGREEING))
        agreement = float(agreeing.sum() / shares.sum())
        by_frame = np.add.reduceat(agreeing, starts) / frame_shares
        # A frame with few outlines has less say, since its agreement is less sure.
        is_with_it = by_frame >= _MOST_FRAMES_REACH * agreement
        majority = np.average(is_with_it, weights=np.sqrt(frame_shares))
        covariance = np.linalg.inv(precision)[:-1, :-1]
        # How far each number moves the image, whether or not the outlines show it.
        focal = self.keyframes[-1].focal_px / self._unit_px
        reach = np.array([focal, focal, *np.sqrt(np.mean(rates[:, 2:] ** 2, axis=0))])
        is_still = bool(reach[CLOCK] < _STILL_UNITS_PER_S)
        reach = np.maximum(reach, (0, 0, 1, _USUAL_UNITS_PER_S, 1))
        blind = float(np.linalg.eigvalsh(covariance[:2, :2])[-1] ** 0.5) * focal
        facing = np.sqrt(weights @ rates[:, :2] ** 2 / max(weights.sum(), 1e-9)) / focal
        is_shown = np.append(facing > _LEAST_FACING, [True] * 3)
        growth, change = change[-1], _without_doubtful(precision, pull, reach, is_shown)
        significance = float(np.sqrt(change @ np.linalg.solve(covariance, change)))
        is_credible = bool(
            agreeing.sum() >= _MIN_PLACES
            and agreement >= _MIN_AGREEMENT
            and majority > 0.5
            and _rival(self.keyframes, fitted) < _MAX_RIVAL
        )
        moved = _rms(rates[:, :-1] @ change, weights) - _UNEVEN_GROWTH * abs(float(growth))
        return Fit(current + change, significance, moved, blind, agreement, is_credible, is_still)

    def search(self, best: Fit, current: Floats) -> Generator[None, None, Fit]:
        """Unless `best` is good already, looks far and wide for a clearly better fit."""
        for search in _best_shift, _best_roll:
            if best.is_credible and best.agreement >= _GOOD_AGREEMENT:
                break
            yield
            start = search(self.keyframes, best.correction if best.is_credible else current)
            if _distance_px(self.keyframes, start, best.correction) > _FAR * self._unit_px:
                yield
                rival = Evidence(self.keyframes)
                other = yield from rival.fit(start, current)
                if other.agreement > _CLEAR_GAIN * best.agreement:
                    best, self._votes = other, rival._votes
        return best

    def _poll(self, keyframes: list[Keyframe], correction: Floats) -> Generator[None, None, None]:
        for count, keyframe in enumerate(keyframes, 1):
            self._votes[keyframe] = _votes(keyframe, correction, self._unit_px)
            if count % _POLLS_A_PIECE == 0:
                yield


def _votes(keyframe: Keyframe, correction: Floats, unit_px: float) -> _Votes:
    profiles = keyframe.profiles(correction, unit_px * _OFFSETS)
    peaks = (profiles * _PREFERENCE)[:, 1:-1].argmax(axis=1) + 1
    before, top, after = profiles[np.arange(len(peaks)), peaks + _NEIGHBOURS]
    has_edge = (top > _MIN_STRENGTH) & (top >= before) & (top > after)
    fraction = has_edge * (after - before) / np.maximum(2 * (2 * top - before - after), 1e-9)
    rates = np.column_stack([keyframe.rates(correction) / unit_px, keyframe.growths])
    sureness = 1 / np.hypot(1, _JITTER_S * rates[:, CLOCK])
    rates *= sureness[:, None]
    centres = rates[:, :-1] @ correction
    offsets = centres + sureness * (_OFFSETS[peaks] + fraction)
    return _Votes(rates, centres, offsets, has_edge, keyframe.places, keyframe.weights)


def _shares(votes: _Votes) -> Floats:
    """Each tile and direction weighs about 1 in all, since it may show one edge many times."""
    totals = np.bincount(votes.places, votes.points)[votes.places]
    shares = votes.points / np.maximum(totals, _POINTS_A_PLACE)
    trust = np.minimum(totals / (_WELL_SEEN * np.average(totals, weights=votes.points)), 1)
    # Scaled so that their sum is the number of independent votes that they are worth.
    return np.asarray(shares * trust * (shares @ trust) / (shares @ trust**2))


def _rms(values: Floats, weights: Floats) -> float:
    return float(np.sqrt(weights @ values**2 / max(weights.sum(), 1e-9)))


def _without_doubtful(
    precision: Floats, pull: Floats, reach: Floats, is_shown: NDArray[np.bool_]
) -> Floats:
    """The change, less growth. Numbers that might as well be 0 are set to it, one by one."""
    free, change = list(range(len(pull))), np.zeros(len(pull))
    while len(free) > 1:
        covariance = np.linalg.inv(precision[np.ix_(free, free)])
        values = covariance @ pull[free]
        errors = np.sqrt(np.diag(covariance))
        is_well_known = is_shown[free] & (errors * reach[free] < _WELL_KNOWN)
        merits = np.where(is_well_known, np.inf, np.abs(values) / errors)[:-1]
        if merits.min() >= _SURELY:
            change[free] = values
            break
        del free[merits.argmin()]
    return change[:-1]


def _distance_px(keyframes: Sequence[Keyframe], one: Floats, other: Floats) -> float:
    moves = [each.flow[::8] @ (each.motion(one) - each.motion(other)) for each in keyframes]
    return float(np.sqrt(2 * np.mean(np.concatenate(moves) ** 2)))


def _surveys(keyframes: Sequence[Keyframe], centre: Floats, offsets_s: Floats) -> Image:
    """Clock offsets × tilts × pans around `centre`: the keyframes' surveys, brought into line."""
    size = 2 * CELLS + 1
    total = np.zeros((len(offsets_s), size, size), np.float32)
    for each in keyframes:
        _add_shifted(each.survey, each.cells(centre[:3], offsets_s), total)
    return total


@compiled
def _add_shifted(survey: Image, shifts: NDArray[np.intp], total: Image) -> None:
    size = len(survey)
    for layer in range(len(total)):
        down, right = shifts[0, layer], shifts[1, layer]
        for y in range(max(-down, 0), size - max(down, 0)):
            source, target = survey[y + down, max(right, 0) :], total[layer, y, max(-right, 0) :]
            for x in range(size - abs(right)):
                target[x] += source[x]


def _best_shift(keyframes: Sequence[Keyframe], current: Floats) -> Floats:
    scores = _surveys(keyframes, current, _CLOCK_TRIALS_S)
    cells = np.abs(np.arange(-CELLS, CELLS + 1))
    clock_cells = np.abs(_CLOCK_TRIALS_S - current[CLOCK]) / _CLOCK_TRIAL_STEP_S
    scores *= 1 - _DISTANCE_COST * (clock_cells[:, None, None] + cells[:, None] + cells)
    trial, tilt, pan = np.unravel_index(scores.argmax(), scores.shape)
    turn = CELL_RAD * np.array([tilt - CELLS, pan - CELLS, 0])
    return np.append(current[:3] + turn, _CLOCK_TRIALS_S[trial])


def _best_roll(keyframes: Sequence[Keyframe], current: Floats) -> Floats:
    scores = sum(each.strengths_by_roll(current, _ROLLS) for each in list(keyframes)[-3:])
    return np.asarray(current + np.array([0, 0, _ROLLS[np.argmax(scores)], 0]))


def _rival(keyframes: Sequence[Keyframe], fitted: Floats) -> float:
    """The score of the best other place for the outlines, over this one's. Stripes give 1.

    A move along the outlines themselves stays on one ridge, and leads to no other place.
    """
    scores = _surveys(keyframes, fitted, fitted[CLOCK:])[0]
    around = np.s_[CELLS - 1 : CELLS + 2, CELLS - 1 : CELLS + 2]
    own = float(scores[around].max())
    if own <= 0:
        return np.inf
    ridges = cv2.connectedComponents((scores > _VALLEY * own).view(np.uint8))[1]
    return float(scores[ridges != ridges[around].max()].max(initial=0)) / own
