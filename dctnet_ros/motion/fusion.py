"""Averages each depth sample with what earlier frames saw at the same place.

It runs on the sensor's own grid. A sample moves only within the sensor's noise, so whatever is new
is whole at once, and a hole stays a hole.
"""

from typing import NamedTuple

import numpy as np

from dctnet_ros.camera.lens import Camera, Floats
from dctnet_ros.camera.noise import Noise
from dctnet_ros.jit import compiled
from dctnet_ros.motion import probes
from dctnet_ros.motion.fitting import clamp
from dctnet_ros.motion.history import (
    BEND,
    BORDER,
    EXCESS,
    FRAMES,
    ROWS,
    Way,
    as_pose,
    recall,
    single_precision,
)
from dctnet_ros.motion.probes import Ramps, deviation_at
from dctnet_ros.motion.pyramid import Image, Real
from dctnet_ros.motion.trajectory import as_matrix
from dctnet_ros.parallel import in_bands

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
"""Past this noise the limit widens, by a whole gate's worth. Moving away could erase an obstacle,
so that way the limit goes by the noise between neighbouring samples, as the guard's does."""

_KINK_DEVIATIONS, _LEAST_KINK = 4.0, 0.01
_SAMPLES_PER_BAND = 20_000
_NO_SHIFT = (Real(0),) * 4
_EXCESS, _WEIGHT, _DEVIATION, _EVIDENCE = range(4)  # What is known of a row that has been weighed.


class Fused(NamedTuple):
    depth_m: Image
    noise_left: float


class Fusion:
    def __init__(self, camera: Camera) -> None:
        self._rays = np.ascontiguousarray(np.moveaxis(camera.rays(), 2, 0), Real)
        self._optics = single_precision(camera.optics)
        shape = 2, 2, camera.height + 2 * BORDER, camera.width + 2 * BORDER
        self._history, self._next = np.zeros(shape, Real)
        self._sample_noise, self._patch_noise = np.zeros((2, *probes.CURVE), Real)
        self._stride = probes.stride_for(camera.width * camera.height)

    def __call__(self, depth_m: Image, step: Floats | None, noise: Noise) -> Fused:
        """Without the camera's `step` since the last frame, history starts afresh."""
        if step is None:
            return self._restart(depth_m)
        kink = Real(max(_KINK_DEVIATIONS * (noise.share + noise.share_per_m), _LEAST_KINK))
        way = Way(as_pose(as_matrix(step)), self._optics, _NO_SHIFT, kink)
        table, places = probes.take(depth_m, self._rays, self._stride, way, self._history)
        if len(places) < probes.FEWEST:
            return self._restart(depth_m)
        order = table[probes.DEPTH, : len(places)].argsort()
        drift, shift_px = probes.fit_drift(table, len(places))
        fine_noise = Real(noise.fine * noise.share), Real(noise.fine * noise.share_per_m)
        probes.update_noise(self._sample_noise, table, order, fine_noise)

        fused_m = np.empty_like(depth_m)
        patches = np.empty_like(depth_m[:: self._stride, :: self._stride])
        now = depth_m, self._rays, way._replace(shift_px=shift_px), self._history, drift
        noises = fine_noise, self._sample_noise, self._patch_noise
        results = fused_m, self._next, patches, self._stride
        bands = max(1, depth_m.size // _SAMPLES_PER_BAND)
        # The patches' noise is the last frame's, so the first frame is fused twice.
        for _ in range(1 if self._patch_noise.any() else 2):
            in_bands(_fuse, len(depth_m), *now, *noises, *results, most=bands)
            patches.take(places, out=table[probes.REST, : len(places)], mode="clip")
            probes.update_noise(self._patch_noise, table, order, (Real(1 / _PATCH_PX), Real(0)))
        self._history, self._next = self._next, self._history
        frames = self._history[1, BORDER : -BORDER : self._stride, BORDER : -BORDER : self._stride]
        return Fused(
            fused_m, (float(np.reciprocal(frames.take(places)).sum()) / len(places)) ** 0.5
        )

    def _restart(self, depth_m: Image) -> Fused:
        inverse, frames = self._history[:, BORDER:-BORDER, BORDER:-BORDER]
        with np.errstate(all="ignore"):
            inverse[:], frames[:] = np.fmax(1 / depth_m, 0), 1
        return Fused(depth_m, 1.0)


@compiled
def _fuse(
    start: int,
    stop: int,
    depth_m: Image,
    rays: Image,
    way: Way,
    history: Image,
    drift: tuple[Real, ...],
    fine_noise: tuple[Real, Real],
    sample_noise: Image,
    patch_noise: Image,
    fused_m: Image,
    next_history: Image,
    probed_patches: Image,
    stride: int,
) -> None:
    """One pass over a band. A row is blended once the rows of its patches have been weighed."""
    height, width = depth_m.shape
    half = _PATCH_PX // 2
    found, places = np.empty((ROWS, width), Real), np.empty((3, width), np.int32)
    recent = np.empty((_PATCH_PX, _EVIDENCE + 1, width), Real)
    columns, patches = np.empty(width + 2 * half, Real), np.empty(width, Real)
    sample_ramps, patch_ramps = probes.as_ramps(sample_noise), probes.as_ramps(patch_noise)
    for ahead in range(start - half, stop + half):
        y = min(max(ahead, 0), height - 1)
        recall(depth_m[y], rays[0, y], rays[1, y], way, history, found, places)
        row_drift = drift[0] + drift[1] * Real(y), drift[2], drift[3]
        _weigh(depth_m[y], found, row_drift, sample_ramps, recent[ahead % _PATCH_PX])
        y = ahead - half
        if y >= start:
            _average_patches(recent, columns, patches)
            for x in range(probed_patches.shape[1] if y % stride == 0 else 0):
                probed_patches[y // stride, x] = patches[x * stride]
            kept = next_history[0, y + BORDER, BORDER:], next_history[1, y + BORDER, BORDER:]
            weighed = recent[y % _PATCH_PX]
            _blend(depth_m[y], weighed, patches, patch_ramps, fine_noise, fused_m[y], *kept)


@compiled
def _weigh(
    depths_m: Image, found: Image, drift: tuple[Real, ...], noise: Ramps, weighed: Image
) -> None:
    """What a row's recollection is worth, sample by sample."""
    excesses, weights = weighed[_EXCESS], weighed[_WEIGHT]
    deviations, evidence = weighed[_DEVIATION], weighed[_EVIDENCE]
    found_excesses, bends, found_frames = found[EXCESS], found[BEND], found[FRAMES]
    for x in range(depths_m.size):
        deviations[x] = deviation_at(noise, depths_m[x])
    for x in range(depths_m.size):
        frames, deviation = found_frames[x], deviations[x]
        excess = found_excesses[x] - drift[0] - drift[1] * Real(np.int32(x))
        excess, per_deviation = excess - drift[2] / depths_m[x], Real(1) / deviation
        bend = bends[x] * per_deviation
        bend -= clamp(bend, -_NOISE_BEND, _NOISE_BEND)
        excess = excess - bend * deviation if frames > 0 else Real(0)
        off, weight = excess * per_deviation, clamp(frames, Real(0), _MAX_HISTORY)
        weight *= _passing(off, _SAMPLE_GATE) / (Real(1) + weight * _BEND_DOUBT * bend * bend)
        excesses[x], weights[x] = excess, weight if frames > 0 else Real(0)
        clipped = clamp(off, -_SAMPLE_GATE[0], _SAMPLE_GATE[0])
        evidence[x] = clipped if abs(off) < _PLAIN_CHANGE else Real(0)


@compiled
def _average_patches(recent: Image, columns: Image, patches: Image) -> None:
    width, half = patches.size, _PATCH_PX // 2
    for x in range(width):
        total = Real(0)
        for row in range(_PATCH_PX):
            total += recent[row, _EVIDENCE, x]
        columns[x + half] = total
    for x in range(half):
        columns[x], columns[width + half + x] = columns[half], columns[width + half - 1]
    for x in range(width):
        total = Real(0)
        for column in range(_PATCH_PX):
            total += columns[x + column]
        patches[x] = total * Real(1 / _PATCH_PX**2)


@compiled
def _blend(
    depths_m: Image,
    weighed: Image,
    patches: Image,
    patch_noise: Ramps,
    fine_noise: tuple[Real, Real],
    fused_m: Image,
    kept_inverse: Image,
    kept_frames: Image,
) -> None:
    """History keeps the mean itself. What is passed on stays near the measurement."""
    excesses, weights, deviations = weighed[_EXCESS], weighed[_WEIGHT], weighed[_DEVIATION]
    for x in range(depths_m.size):
        weights[x] *= _passing(patches[x] / deviation_at(patch_noise, depths_m[x]), _PATCH_GATE)
    for x in range(depths_m.size):
        own_m, weight = depths_m[x], weights[x]
        frames = weight + Real(1)
        mean_m = own_m * (frames / (frames + excesses[x] * weight))
        kept_inverse[x], kept_frames[x] = Real(1) / mean_m if mean_m > 0 else Real(0), frames
        nearer = _most_move(deviations[x])
        farther = min(nearer, _most_move(fine_noise[0] + fine_noise[1] * own_m))
        limited_m = clamp(mean_m, own_m - own_m * nearer, own_m + own_m * farther)
        fused_m[x] = limited_m if weight > 0 else own_m


@compiled
def _most_move(deviation: Real) -> Real:
    return _MAX_MOVE + _SAMPLE_GATE[1] * max(deviation - _QUIET, Real(0))


@compiled
def _passing(value: Real, gate: tuple[Real, Real]) -> Real:
    share = clamp((gate[1] - abs(value)) * (Real(1) / (gate[1] - gate[0])), Real(0), Real(1))
    return share * share
