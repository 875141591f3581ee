"""The correction that lays depth's outlines on colour's edges, and whether to believe it.

Each segment of an outline votes for the offset across it at which colour's edge is strongest. A
robust line fit explains the votes by the correction, and by growth: how much too fat the sensor
draws objects, which would otherwise pass for an offset.
"""

from collections.abc import Generator, Sequence
from typing import NamedTuple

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
_MIN_STRENGTH = 0.5
_POINTS_A_PLACE = 8
_PRIORS = np.array([*np.radians([1.0, 1.0, 1.0]), 0.03, 1.0])
"""How large a change of each number is to be expected. The last is growth."""
_TOLERANCES = 4.0, 3.0, 3.0, 3.0
"""The distance from the fit at which a vote keeps a quarter of its weight, in turn."""
_SCATTER_LEFT = 0.85
"""The share of the votes' true scatter that is left once they are weighted so."""
_LEAST_SCATTER = 0.5
_AGREEING = 1.25
_PASSES = 3
_SETTLED = 0.25
_FAR = 3.0
_STILL_UNITS_PER_S = 10.0
_WELL_KNOWN, _SURELY = 0.25, 2.5
"""A number counts if it exceeds its standard error. Past this error, it must exceed it more times,
up to this many."""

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
    offsets: Floats
    weights: Floats
    """Each tile and direction weighs at most 1 in all, since it may show one edge many times."""
    has_edge: NDArray[np.bool_]

    def moved(self, change: Floats, weights: Floats) -> float:
        moves = self.rates[:, : len(change)] @ change
        return float(np.sqrt(weights @ moves**2 / max(weights.sum(), 1e-9)))


def fit_edges(keyframes: Sequence[Keyframe], current: Floats) -> Generator[None, None, Fit]:
    """Pauses between pieces of its work. Numbers that the evidence doesn't move stay `current`."""
    unit_px = max(1.0, keyframes[-1].sensor_px / 2)
    best = yield from _refine(keyframes, current, current, unit_px)
    for search in _best_shift, _best_roll:
        if best.is_credible and best.agreement >= _GOOD_AGREEMENT:
            break
        start = search(keyframes, current)
        yield
        if _distance_px(keyframes, start, best.correction) > _FAR * unit_px:
            other = yield from _refine(keyframes, start, current, unit_px)
            if other.agreement > _CLEAR_GAIN * best.agreement:
                best = other
    return best


def _refine(
    keyframes: Sequence[Keyframe], start: Floats, current: Floats, unit_px: float
) -> Generator[None, None, Fit]:
    change = np.append(start - current, 0)
    for _ in range(_PASSES):
        votes = _votes(keyframes, current + change[:-1], unit_px)
        yield
        rates, before = votes.rates, change[:-1]
        offsets = votes.offsets + rates[:, :-1] @ before
        for tolerance in _TOLERANCES:
            misses = offsets - rates @ change
            weights = votes.weights * votes.has_edge / (1 + (misses / tolerance) ** 2) ** 2
            scatter = np.sqrt(weights @ misses**2 / max(weights.sum(), 1e-9)) / _SCATTER_LEFT
            weighted = rates.T * (weights / max(scatter, _LEAST_SCATTER) ** 2)
            precision, pull = weighted @ rates + np.diag(_PRIORS**-2), weighted @ offsets
            change = np.linalg.solve(precision, pull)
        if votes.moved(change[:-1] - before, weights) < _SETTLED:
            break
    yield
    agreeing = votes.weights * (votes.has_edge & (np.abs(misses) < _AGREEING))
    agreement = float(agreeing.sum() / votes.weights.sum())
    starts = np.cumsum([0, *(len(each.places) for each in keyframes[:-1])])
    by_frame = np.sort(np.add.reduceat(agreeing, starts) / np.add.reduceat(votes.weights, starts))
    rival = _rival(keyframes, current + change[:-1])
    covariance = np.linalg.inv(precision)[:-1, :-1]
    # How far each number moves the image, whether or not the outlines show it.
    focal = keyframes[-1].focal_px / unit_px
    reach = np.array([focal, focal, *np.sqrt(np.mean(rates[:, 2:] ** 2, axis=0))])
    blind = float(np.linalg.eigvalsh(covariance[:2, :2])[-1] ** 0.5) * focal
    growth, change = change[-1], _without_doubtful(precision, pull, reach)
    significance = float(np.sqrt(change @ np.linalg.solve(covariance, change)))
    is_credible = bool(
        agreeing.sum() >= _MIN_PLACES
        and agreement >= _MIN_AGREEMENT
        and by_frame[(len(by_frame) - 1) // 2] >= _MOST_FRAMES_REACH * agreement
        and rival < _MAX_RIVAL
    )
    is_still = bool(reach[CLOCK] < _STILL_UNITS_PER_S)
    moved = votes.moved(change, weights) - _UNEVEN_GROWTH * abs(float(growth))
    return Fit(current + change, significance, moved, blind, agreement, is_credible, is_still)


def _votes(keyframes: Sequence[Keyframe], correction: Floats, unit_px: float) -> _Votes:
    profiles = np.concatenate([each.profiles(correction, unit_px * _OFFSETS) for each in keyframes])
    rates = np.concatenate([each.rates(correction) for each in keyframes])
    places, points, is_step = (
        np.concatenate(each)
        for each in zip(*((k.places, k.weights, k.is_step) for k in keyframes), strict=True)
    )
    peaks = (profiles * _PREFERENCE)[:, 1:-1].argmax(axis=1) + 1
    before, top, after = (profiles[np.arange(len(peaks)), peaks + k] for k in (-1, 0, 1))
    has_edge = (top > _MIN_STRENGTH) & (top >= before) & (top > after)
    fraction = has_edge * (after - before) / np.maximum(2 * (2 * top - before - after), 1e-9)
    weights = points / np.maximum(np.bincount(places, points)[places], _POINTS_A_PLACE)
    return _Votes(
        np.column_stack([rates / unit_px, is_step]), _OFFSETS[peaks] + fraction, weights, has_edge
    )


def _without_doubtful(precision: Floats, pull: Floats, reach: Floats) -> Floats:
    """The change, less growth. Numbers that might as well be 0 are set to it, one by one."""
    free, change = list(range(len(pull))), np.zeros(len(pull))
    while len(free) > 1:
        covariance = np.linalg.inv(precision[np.ix_(free, free)])
        values = covariance @ pull[free]
        errors = np.sqrt(np.diag(covariance))
        needed = errors * np.clip(errors * reach[free] / _WELL_KNOWN, 1, _SURELY)
        merits = (np.abs(values) / needed)[:-1]
        if merits.min() >= 1:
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
    for layer in range(len(shifts)):
        down, right = shifts[layer, 0], shifts[layer, 1]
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
    def score(correction: Floats) -> float:
        return sum(each.profiles(correction, np.zeros(1)).mean() for each in keyframes[-3:])

    return np.asarray(max(current + np.outer(_ROLLS, [0, 0, 1, 0]), key=score))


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
