"""Averages each depth sample with what earlier frames saw at the same place.

It runs on the sensor's own grid. A sample moves only within the sensor's noise, so whatever is new
is whole at once, and a hole stays a hole.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.lens import Camera, Floats
from dctnet_ros.camera.noise import Noise
from dctnet_ros.jit import compiled
from dctnet_ros.motion.history import History, Real, clamp
from dctnet_ros.motion.pyramid import Image

_MAX_HISTORY = Real(9)
"""How many frames' weight the past may have."""

# In deviations of the disagreement: history counts in full up to the first, and not past the last.
_SAMPLE_GATE = Real(3), Real(5)
_PATCH_GATE = Real(2.5), Real(4.5)
_PATCH_PX = 5
"""A change too small to tell from one sample's noise still shows in the mean of a patch."""
_PLAIN_CHANGE = Real(8)
"""A sample this many deviations off needs no patch, and is kept from unsettling its neighbours."""
_BEND_DOUBT = Real(4)
"""On a curve, history's error has this variance for each unit of the square of its bend."""
_NOISE_BEND = Real(0.05)
"""A bend of fewer deviations is taken for noise, and is smoothed."""

_MAX_MOVE = Real(0.007)
"""The share of depth by which a quiet sensor's sample may move. The guard sees only fused depth,
and leaves this much room so that its rule holds against the measurement."""
_QUIET = Real(0.014)
"""Past this noise the guard's rule widens, and so does the limit, by a whole gate's worth."""

_PROBES = 1500
_NOISE_BANDS = 6
_FEWEST_PROBES = 36
_DEVIATION_OVER_MEDIAN = 1.4826
_USUAL_OVER_MEDIAN = 3.0
_STEEPEST_NOISE_LAW = 1.5
"""As a share of depth, no sensor's noise grows faster than depth to this power."""
_NOISE_GROWTH = 1.1
"""The most that the estimate may rise in a frame, so that a change can't pass for noise."""

Curve = tuple[tuple[Real, ...], tuple[Real, ...]]
"""Rising depths, and the standard deviation at each."""


class Fused(NamedTuple):
    depth_m: Image
    noise_left: float


class Fusion:
    def __init__(self, camera: Camera) -> None:
        self._history = History(camera)
        self._sample_noise, self._patch_noise = _NoiseByDepth(), _NoiseByDepth()

    def __call__(self, depth_m: Image, step: Floats | None, noise: Noise) -> Fused:
        """Without the camera's `step` since the last frame, history starts afresh."""
        if step is None:
            return self._restart(depth_m)
        excess, bends, weights = self._history.recall(
            depth_m, step, noise.share + noise.share_per_m
        )
        stride = max(1, round((depth_m.size / _PROBES) ** 0.5))
        rows, columns = (stride * at for at in np.nonzero(weights[::stride, ::stride]))
        if len(rows) < _FEWEST_PROBES:
            return self._restart(depth_m)
        order = np.argsort(depth_m[rows, columns])
        probes = rows[order], columns[order]
        depths_m = depth_m[probes]
        drift, rest = _fit_drift(*probes, depths_m, excess[probes])
        sample_noise = self._sample_noise.update(depths_m, rest, noise.fine * noise.at(depths_m))
        evidence = _weigh_samples(depth_m, drift, sample_noise, excess, bends, weights)
        patches = np.asarray(cv2.blur(evidence, (_PATCH_PX, _PATCH_PX)), Real)
        white = np.full_like(depths_m, 1 / _PATCH_PX)
        patch_noise = self._patch_noise.update(depths_m, patches[probes], white)
        fused_m = _blend(depth_m, excess, weights, patches, patch_noise)
        self._history.keep(fused_m, weights)
        _limit_moves(depth_m, fused_m, sample_noise)
        return Fused(fused_m, float(np.mean(1 / weights[probes])) ** 0.5)

    def _restart(self, depth_m: Image) -> Fused:
        self._history.keep(depth_m, Real(1))
        return Fused(depth_m, 1.0)


def _fit_drift(
    rows: NDArray[np.intp], columns: NDArray[np.intp], depths_m: Image, excess: Image
) -> tuple[tuple[Real, ...], Floats]:
    """What an error in the camera's step adds to `excess`, and what is left without it.

    It is linear in the row, the column and inverse depth.
    """
    terms = np.stack([np.ones_like(rows), rows, columns, 1 / depths_m])
    rest = excess  # The step is nearly right, so what agrees with it is the scene at rest.
    for _ in range(2):
        off = np.abs(rest)
        usual = terms * (off <= _USUAL_OVER_MEDIAN * _median(off))
        # The ridge settles the last term when all is at one depth.
        drift = np.linalg.solve(usual @ terms.T + np.eye(len(terms)), usual @ excess)
        rest = excess - drift @ terms
    return tuple(drift.astype(Real)), rest


def _median(values: Floats) -> Floats:
    """Along the last axis. Several times quicker than NumPy's on so few values."""
    middle = values.shape[-1] // 2
    return np.partition(values, middle)[..., middle]


class _NoiseByDepth:
    """How far frames usually disagree at each depth.

    One image can't tell this: a stereo camera's errors are smooth swells that change every frame.
    """

    def __init__(self) -> None:
        self._curve: Curve | None = None

    def update(self, rising_depths_m: Image, disagreements: Floats, least: Image) -> Curve:
        size = len(disagreements) // _NOISE_BANDS
        bands = np.abs(disagreements[: size * _NOISE_BANDS]).reshape(_NOISE_BANDS, size)
        middles = np.s_[size // 2 : size * _NOISE_BANDS : size]
        depths_m = rising_depths_m[middles]
        # A band that disagrees more than the others' noise can explain holds something moving.
        growth = np.maximum(depths_m[:, None] / depths_m, 1) ** _STEEPEST_NOISE_LAW
        deviations = (growth * _DEVIATION_OVER_MEDIAN * _median(bands)).min(axis=1)
        if self._curve:
            deviations = np.minimum(deviations, _NOISE_GROWTH * np.interp(depths_m, *self._curve))
        self._curve = tuple(depths_m), tuple(np.maximum(deviations, least[middles]).astype(Real))
        return self._curve


@compiled
def _along(curve: Curve, depths_m: Image, deviations: Image) -> None:
    """`np.interp` for one row, as a sum of ramps, which the compiler vectorises."""
    knots_m, values = curve
    for x in range(depths_m.size):
        deviations[x] = values[0]
    for k in range(len(knots_m) - 1):
        start_m, span_m = knots_m[k], knots_m[k + 1] - knots_m[k]
        if span_m > 0:
            slope = (values[k + 1] - values[k]) / span_m
            for x in range(depths_m.size):
                deviations[x] += slope * clamp(depths_m[x] - start_m, Real(0), span_m)


@compiled
def _passing(value: Real, gate: tuple[Real, Real]) -> Real:
    share = clamp((gate[1] - abs(value)) * (Real(1) / (gate[1] - gate[0])), Real(0), Real(1))
    return share * share


@compiled
def _weigh_samples(
    depth_m: Image,
    drift: tuple[Real, ...],
    noise: Curve,
    excess: Image,
    bends: Image,
    weights: Image,
) -> Image:
    """Corrects `excess` and lowers `weights`. Gives what each sample adds to its patch."""
    evidence = np.empty_like(excess)
    for y in range(len(depth_m)):
        depths, excesses, bent, frames = depth_m[y], excess[y], bends[y], weights[y]
        line, row_drift = evidence[y], drift[0] + drift[1] * Real(y)
        for x in range(line.size):
            own = excesses[x] - row_drift - drift[2] * Real(np.int32(x)) - drift[3] / depths[x]
            excesses[x] = own if frames[x] > 0 else Real(0)
        _along(noise, depths, line)
        for x in range(line.size):
            per_deviation = Real(1) / line[x]
            bend = bent[x] * per_deviation
            bend -= clamp(bend, -_NOISE_BEND, _NOISE_BEND)
            excesses[x] -= bend * line[x]
            off = excesses[x] * per_deviation
            weight = clamp(frames[x], Real(0), _MAX_HISTORY)
            weight /= Real(1) + weight * _BEND_DOUBT * bend * bend
            frames[x] = weight * _passing(off, _SAMPLE_GATE)
            clipped = clamp(off, -_SAMPLE_GATE[0], _SAMPLE_GATE[0])
            line[x] = clipped if abs(off) < _PLAIN_CHANGE else Real(0)
    return evidence


@compiled
def _blend(depth_m: Image, excess: Image, weights: Image, patches: Image, noise: Curve) -> Image:
    """Leaves in `weights` how many frames each fused sample is worth."""
    fused_m = np.empty_like(depth_m)
    for y in range(len(depth_m)):
        depths, excesses, frames, around = depth_m[y], excess[y], weights[y], patches[y]
        line = fused_m[y]
        _along(noise, depths, line)
        for x in range(line.size):
            weight = frames[x] * _passing(around[x] / line[x], _PATCH_GATE)
            frames[x] = weight + Real(1)
            line[x] = depths[x] * (frames[x] / (frames[x] + excesses[x] * weight))
    return fused_m


@compiled
def _limit_moves(depth_m: Image, fused_m: Image, noise: Curve) -> None:
    deviations = np.empty(depth_m.shape[1], Real)
    for y in range(len(depth_m)):
        depths, fused = depth_m[y], fused_m[y]
        _along(noise, depths, deviations)
        for x in range(depths.size):
            most_m = depths[x] * (
                _MAX_MOVE + _SAMPLE_GATE[1] * max(deviations[x] - _QUIET, Real(0))
            )
            limited = clamp(fused[x], depths[x] - most_m, depths[x] + most_m)
            fused[x] = limited if depths[x] < np.inf and depths[x] > 0 else fused[x]
