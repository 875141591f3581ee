"""Lets the last answer vote on which side of a depth edge each doubtful pixel lies.

The sensor's pixels cut an edge differently in every frame, so several frames place it better than
one. History only chooses among the surfaces that the present answer has nearby.
"""

from functools import lru_cache
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.distortion import Optics
from dctnet_ros.camera.lens import Camera, Floats
from dctnet_ros.jit import compiled
from dctnet_ros.motion.fitting import clamp
from dctnet_ros.motion.history import Pose, as_pose, project, single_precision
from dctnet_ros.motion.pyramid import Image, Real
from dctnet_ros.motion.tracking import MAX_STEP_S
from dctnet_ros.parallel import in_bands

_LEAST_MAGNIFICATION = 2.0
"""A finer sensor leaves too little doubt about an edge to repay the work."""
_DOUBTFUL = Real(0.9)
_ONE_SURFACE, _AGREEING = Real(0.035), Real(0.02)  # Shares of depth.

_LIKE_COLOR = Real(16)
"""Levels of difference, summed over the channels, that noise and blur explain."""
_PAST_FRAMES = Real(3)
"""How many frames' weight the past has, where its colour matches."""
_LEAST_LIKENESS = Real(0.3)
"""At this total likeness of its nine voters, it has half that weight."""

_RAY_PITCH_PX = 8
_DIRECTIONS = np.array([(1, 1), (1, -1), (-1, 1), (-1, -1), (1, 0), (-1, 0), (0, 1), (0, -1)])
_BATCH = 256
"""Pixels go in batches, so that the compiler vectorises all but the look-ups."""
_PIXELS_A_BAND = 8_000

# The rows of a tally. Each count of votes is followed by the sum of their depths.
_SAME, _NEARER, _FARTHER, _LIKENESS = 0, 2, 4, 6
_FOUND, _CHANCE, _AS_MEASURED, _OUTCOME = range(4)  # The rows of a ballot.
_VOID, _STAYS, _CHANGED = map(Real, range(3))

Bytes: TypeAlias = NDArray[np.uint8]
Looks: TypeAlias = NDArray[np.uint32]
"""A byte each for red, green, blue and confidence."""
Pixels: TypeAlias = NDArray[np.intp]
"""Indices into a flattened image."""
Flat: TypeAlias = tuple[Image, Looks]
"""A frame's depths and looks, flattened."""


class Answered(NamedTuple):
    """A frame on the network's grid."""

    depth_m: Image
    confidence: Image
    rgb: Bytes


class _Kept(NamedTuple):
    flat: Flat
    shape: tuple[int, ...]
    pose: Floats
    stamp_s: float


class Moment:
    """One frame's place in a run of frames, through which the colour camera was followed."""

    def __init__(self, stamp_s: float, earlier: "Moment | None", step: Floats | None) -> None:
        """`step` is 4×4, from this view to the earlier one. Without both, a new run begins."""
        self._stamp_s, self._pose = stamp_s, np.eye(4)
        self._latest: dict[object, _Kept] = {}
        self._recalled: dict[object, _Kept | None] = {}
        if earlier and step is not None:
            self._pose, self._latest = earlier._pose @ step, earlier._latest

    def settle(
        self,
        frame: Answered,
        sensor_m: Image,
        measured: Bytes,
        camera: Camera,
        magnification: float,
        options: object,
    ) -> tuple[Image, Image]:
        """Depth and confidence. The frame's own arrays may be changed and given back.

        Answers that were made with equal `options` share a history. A frame that is settled again
        recalls what it did the first time.
        """
        if magnification < _LEAST_MAGNIFICATION:
            return frame.depth_m, frame.confidence
        for other, old in list(self._latest.items()):
            if self._stamp_s - old.stamp_s > MAX_STEP_S:
                self._latest.pop(other, None)
        latest = self._latest.get(options)
        is_newest = not latest or latest.stamp_s < self._stamp_s
        past = self._recalled.setdefault(options, latest if is_newest else None)

        shape, reach = frame.depth_m.shape, round(magnification)
        depth_m, confidence = (np.require(image, Real, ["C", "W"]).ravel() for image in frame[:2])
        looks = cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2RGBA).view(np.uint32).ravel()
        now, sensed = (depth_m.copy(), looks), (sensor_m.ravel(), measured.ravel())
        _note_confidence(confidence, looks)
        if past and past.shape == shape:
            pixels = np.flatnonzero(_doubts(depth_m, confidence, sensed[1], shape[1], reach))
            step = as_pose(np.linalg.solve(past.pose, self._pose))
            grid = shape, reach, _around(reach, shape[1]), step, *_lens(camera, *shape)
            scene = now, sensed, past.flat, *grid, depth_m, confidence
            in_bands(_vote, pixels.size, pixels, *scene, most=pixels.size // _PIXELS_A_BAND)
            _keep(pixels, depth_m, confidence, now)
        if is_newest:
            self._latest[options] = _Kept(now, shape, self._pose, self._stamp_s)
        return depth_m.reshape(shape), confidence.reshape(shape)


@lru_cache(maxsize=1)
def _around(reach: int, width: int) -> Pixels:
    """The steps to sixteen pixels in two rings, the inner last."""
    return np.outer((reach, reach // 2), _DIRECTIONS @ (width, 1)).ravel()


@lru_cache(maxsize=1)
def _lens(camera: Camera, height: int, width: int) -> tuple[Image, Optics]:
    """The ray through the middle of each block of pixels, and the way back."""
    camera = camera.scaled(width, height)
    corners = np.meshgrid(*(np.arange(0, n, _RAY_PITCH_PX) for n in (width, height)))
    rays = camera.unproject(np.dstack(corners) + (_RAY_PITCH_PX - 1) / 2)
    return rays.astype(Real), single_precision(camera.optics)


@compiled
def _doubts(
    depth_m: Image, confidence: Image, measured: Bytes, width: int, reach: int
) -> NDArray[np.bool_]:
    """Marks the doubtful pixels that are within `reach` of both an edge and a measurement."""
    doubts = np.zeros(depth_m.size, np.bool_)
    across, down = np.uint64(reach), np.uint64(reach * width)
    for row in range(reach * width, depth_m.size - reach * width, width):
        for at in range(np.uint64(row + reach), np.uint64(row + max(width - reach, 0))):
            is_edge = is_near = False
            for other in (at - across, at + across, at - down, at + down):
                is_edge |= abs(depth_m[other] - depth_m[at]) > _ONE_SURFACE * depth_m[at]
                is_near |= measured[other] > 0
            doubts[at] = is_edge & is_near & (confidence[at] < _DOUBTFUL)
    return doubts


@compiled
def _note_confidence(confidence: Image, looks: Looks) -> None:
    for i in range(looks.size):
        looks[i] = _look(looks[i], confidence[i])


@compiled
def _keep(pixels: Pixels, depth_m: Image, confidence: Image, kept: Flat) -> None:
    kept_m, looks = kept
    for i in range(pixels.size):
        pixel = np.uint64(pixels[i])
        kept_m[pixel], looks[pixel] = depth_m[pixel], _look(looks[pixel], confidence[pixel])


@compiled
def _vote(
    start: int,
    stop: int,
    pixels: Pixels,
    now: Flat,
    sensed: tuple[Image, Bytes],
    past: Flat,
    shape: tuple[int, int],
    reach: int,
    around: Pixels,
    step: Pose,
    rays: Image,
    optics: Optics,
    depth_m: Image,
    confidence: Image,
) -> None:
    """Changes `depth_m` and `confidence`. `now` stays as the network gave it."""
    for first in range(start, stop, _BATCH):
        batch = pixels[first : min(first + _BATCH, stop)]
        places, then_m = _trace(batch, now[0], shape, reach, step, rays, optics)
        tally = _tally(batch, now[1], past, places, then_m, shape[1])
        ballot = _count(batch, tally, then_m, *sensed, depth_m, confidence)
        _veto(batch, places, then_m, now, sensed, past, around, ballot)
        for i in range(batch.size):
            if ballot[_OUTCOME, i] != _VOID:
                pixel = np.uint64(batch[i])
                depth_m[pixel], confidence[pixel] = ballot[_FOUND, i], ballot[_CHANCE, i]


@compiled
def _trace(
    pixels: Pixels,
    depth_m: Image,
    shape: tuple[int, int],
    margin: int,
    step: Pose,
    rays: Image,
    optics: Optics,
) -> tuple[NDArray[np.int32], Image]:
    """Where each pixel was in the earlier view; and how far away, or 0 if not well inside it."""
    (height, width), table, pitch = (
        shape,
        np.empty((8, pixels.size), Real),
        np.uint32(_RAY_PITCH_PX),
    )
    for i in range(pixels.size):
        y = np.uint32(pixels[i]) // np.uint32(width)
        x = np.uint32(np.uint32(pixels[i]) - y * np.uint32(width))
        table[0, i], table[3, i], table[4, i] = depth_m[np.uint64(pixels[i])], x % pitch, y % pitch
        table[1, i], table[2, i] = rays[y // pitch, x // pitch, 0], rays[y // pitch, x // pitch, 1]
    u, v, then_m, places = table[5], table[6], table[7], np.empty(pixels.size, np.int32)
    project(table[0], table[1], table[2], step, optics, u, v, then_m)
    least, middle = Real(margin), Real((_RAY_PITCH_PX - 1) / 2)
    for i in range(pixels.size):  # A pixel moves as the middle of its block does.
        x, y = u[i] + table[3, i] - middle, v[i] + table[4, i] - middle
        left = clamp(x, least, Real(width - 1 - margin))
        top = clamp(y, least, Real(height - 1 - margin))
        places[i] = np.int32(np.rint(top)) * np.int32(width) + np.int32(np.rint(left))
        then_m[i] = then_m[i] if (left == x) & (top == y) else Real(0)
    return places, then_m


@compiled
def _tally(
    pixels: Pixels, looks: Looks, past: Flat, places: NDArray[np.int32], then_m: Image, width: int
) -> Image:
    """Nine pixels around each place vote, by their confidence times their likeness in colour."""
    tally, voters_m = np.zeros((_LIKENESS + 1, _BATCH), Real), np.empty(_BATCH, Real)
    own, voters = np.empty(_BATCH, np.uint32), np.empty(_BATCH, np.uint32)
    for i in range(pixels.size):
        own[i] = looks[np.uint64(pixels[i])]
    for voter in range(9):
        offset = (voter // 3 - 1) * width + voter % 3 - 1
        for i in range(pixels.size):
            at = np.uint64(places[i] + offset)
            voters_m[i], voters[i] = past[0][at], past[1][at]
        for i in range(pixels.size):
            unlike, voter_m = _difference(own[i], voters[i]) * (Real(1) / _LIKE_COLOR), voters_m[i]
            spread = Real(1) + unlike * unlike
            like = Real(1) / (spread * spread)
            vote = like * Real(np.int32(voters[i] >> 24)) * Real(1 / 255)
            nearer = vote if voter_m < (Real(1) - _ONE_SURFACE) * then_m[i] else Real(0)
            farther = vote if voter_m > (Real(1) + _ONE_SURFACE) * then_m[i] else Real(0)
            tally[_LIKENESS, i] += like
            for row, say in (
                (_SAME, vote - nearer - farther),
                (_NEARER, nearer),
                (_FARTHER, farther),
            ):
                tally[row, i] += say
                tally[row + 1, i] += say * voter_m
    return tally


@compiled
def _count(
    pixels: Pixels,
    tally: Image,
    then_m: Image,
    sensor_m: Image,
    measured: Bytes,
    depth_m: Image,
    confidence: Image,
) -> Image:
    """The pixel's own surface stands against the likelier of the nearer and the farther."""
    ballot = np.empty((_OUTCOME + 1, _BATCH), Real)
    for i in range(pixels.size):
        pixel = np.uint64(pixels[i])
        ballot[_FOUND, i], ballot[_CHANCE, i] = depth_m[pixel], confidence[pixel]
        is_alike = abs(depth_m[pixel] - sensor_m[pixel]) < _AGREEING * depth_m[pixel]
        ballot[_AS_MEASURED, i] = is_alike & (measured[pixel] > 0)
    for i in range(pixels.size):
        own_m, chance, likeness = ballot[_FOUND, i], ballot[_CHANCE, i], tally[_LIKENESS, i]
        share, scale = _PAST_FRAMES / (likeness + _LEAST_LIKENESS), own_m / then_m[i]
        votes = chance + share * tally[_SAME, i]
        mean_m = (chance * own_m + share * scale * tally[_SAME + 1, i]) / votes
        mean_m = mean_m if (ballot[_AS_MEASURED, i] == 0) & (mean_m > 0) else own_m
        nearer = tally[_NEARER, i], tally[_NEARER + 1, i]
        farther = tally[_FARTHER, i], tally[_FARTHER + 1, i]
        rival, total_m = farther if farther[0] > nearer[0] else nearer
        is_lost = share * rival > votes
        ballot[_FOUND, i] = scale * total_m / rival if is_lost else mean_m
        ballot[_CHANCE, i] = max(votes, share * rival) / (Real(1) + share * likeness)
        ballot[_OUTCOME, i] = (_CHANGED if is_lost else _STAYS) if then_m[i] > 0 else _VOID
    return ballot


@compiled
def _veto(
    pixels: Pixels,
    places: NDArray[np.int32],
    then_m: Image,
    now: Flat,
    sensed: tuple[Image, Bytes],
    past: Flat,
    around: Pixels,
    ballot: Image,
) -> None:
    """No pixel changes sides if the other has gone, or if its own may have come or moved."""
    (now_m, looks), (sensor_m, measured), (past_m, past_looks) = now, sensed, past
    for i in range(pixels.size):
        if ballot[_OUTCOME, i] != _CHANGED:
            continue
        pixel, rival_m = pixels[i], ballot[_FOUND, i]
        own_m, look, half_m = now_m[pixel], looks[pixel], Real(0.5) * abs(rival_m - now_m[pixel])
        beside = _find(now_m, pixel, around, rival_m, min(half_m, _ONE_SURFACE * rival_m))
        was = _find(past_m, places[i], around, then_m[i], half_m)
        # Only colour can overrule a measurement, be it the pixel's own or one beside its hole.
        unlike = _difference(look, looks[beside]) + _LIKE_COLOR
        if was:
            stays = ballot[_AS_MEASURED, i] > 0 and _difference(look, past_looks[was]) < unlike
        else:
            stays = measured[pixel] > 0
            for k in range(0 if stays else around.size):
                other = pixel + around[k]
                is_kin = (measured[other] > 0) & (abs(sensor_m[other] - own_m) < half_m)
                stays |= is_kin & (_difference(look, looks[other]) < unlike)
        if stays or not beside:
            ballot[_OUTCOME, i] = _VOID


@compiled
def _find(depths_m: Image, place: int, around: Pixels, wanted_m: Real, limit_m: Real) -> int:
    """The closest pixel `around` a place that has about that depth, or 0."""
    found = 0
    for i in range(around.size):
        other = place + around[i]
        found = other if abs(depths_m[np.uint64(other)] - wanted_m) < limit_m else found
    return found


@compiled
def _look(color: np.uint32, chance: Real) -> np.uint32:
    return np.uint32(color & 0xFFFFFF | np.int32(Real(255) * clamp(chance, Real(0), Real(1))) << 24)


@compiled
def _difference(look: np.uint32, other: np.uint32) -> Real:
    """Of their colours, in levels."""
    total = Real(0)
    for shift in range(0, 24, 8):
        total += abs(Real(np.int32(look >> shift & 255)) - Real(np.int32(other >> shift & 255)))
    return total
