"""Lets the last answer vote on which side of a depth edge each doubtful pixel lies.

The sensor's pixels cut an edge differently in every frame, so several frames place it better than
one. History only chooses among the surfaces that the present answer has nearby.
"""

from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.distortion import Optics
from dctnet_ros.camera.lens import Camera, Floats
from dctnet_ros.jit import compiled
from dctnet_ros.motion.history import Pose, as_pose, project, single_precision
from dctnet_ros.motion.pyramid import Image, Real
from dctnet_ros.motion.tracking import MAX_STEP_S

_LEAST_MAGNIFICATION = 2.0
"""A finer sensor leaves too little doubt about an edge to repay the work."""
_DOUBTFUL = Real(0.75)
_ONE_SURFACE, _AGREEING = Real(0.035), Real(0.02)  # Shares of depth.

_VOTER_PITCH_PX = 2
_LIKE_COLOR = 16
"""Levels of difference, summed over the channels, that noise and blur explain."""
_LIKENESS = (1 + (np.arange(3 * 255 + 1, dtype=Real) / _LIKE_COLOR) ** 2) ** -2
_PAST_FRAMES = Real(6)
"""How many frames' weight the past has, where its colour matches."""
_LEAST_LIKENESS = Real(0.3)
"""At this total likeness of its nine voters, it has half that weight."""

_RAY_PITCH_PX = 8
_DIRECTIONS = np.array([(1, 1), (1, -1), (-1, 1), (-1, -1), (1, 0), (-1, 0), (0, 1), (0, -1)])

Bytes: TypeAlias = NDArray[np.uint8]
Color: TypeAlias = tuple[np.int64, np.int64, np.int64]
Pixels: TypeAlias = NDArray[np.intp]
"""Indices into a flattened image."""


class Answered(NamedTuple):
    """A frame on the network's grid."""

    depth_m: Image
    confidence: Image
    rgb: Bytes


class _Kept(NamedTuple):
    flat: Answered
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
        """Depth and confidence, which must not be written to.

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
        now = Answered._make(image.flatten() for image in frame)
        if past and past.shape == shape:
            width, sensed = shape[1], (sensor_m.ravel(), measured.ravel())
            pixels = np.flatnonzero(_doubts(*now[:2], sensed[1], width, reach))
            step = as_pose(np.linalg.solve(past.pose, self._pose))
            margin = max(reach, _VOTER_PITCH_PX)
            then = _trace(pixels, now.depth_m, shape, margin, step, *_lens(camera, *shape))
            around = np.outer((reach, reach // 2), _DIRECTIONS @ (width, 1)).ravel()
            now.depth_m[pixels] = _vote(pixels, now, sensed, *then, past.flat, width, around)
        if is_newest:
            self._latest[options] = _Kept(now, shape, self._pose, self._stamp_s)
        return now.depth_m.reshape(shape), now.confidence.reshape(shape)


@lru_cache(maxsize=1)
def _lens(camera: Camera, height: int, width: int) -> tuple[Image, Optics]:
    """The rays of every few pixels, and the way back."""
    camera = camera.scaled(width, height)
    pixels = np.meshgrid(*(np.arange(0, n + _RAY_PITCH_PX, _RAY_PITCH_PX) for n in (width, height)))
    return camera.unproject(np.dstack(pixels)).astype(Real), single_precision(camera.optics)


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
def _trace(
    pixels: Pixels,
    depth_m: Image,
    shape: tuple[int, int],
    margin: int,
    step: Pose,
    rays: Image,
    optics: Optics,
) -> tuple[Pixels, Image]:
    """Where each pixel was in the earlier view, or 0 if not well inside it; and how far away."""
    (height, width), table = shape, np.empty((8, pixels.size), Real)
    for i, pixel in enumerate(pixels):
        y = np.uint32(pixel) // np.uint32(width)
        x = pixel - y * width
        row, column = (
            (y + _RAY_PITCH_PX // 2) // _RAY_PITCH_PX,
            (x + _RAY_PITCH_PX // 2) // _RAY_PITCH_PX,
        )
        table[0, i] = depth_m[pixel]
        table[1, i], table[2, i] = rays[row, column, 0], rays[row, column, 1]
        table[3, i], table[4, i] = x - column * _RAY_PITCH_PX, y - row * _RAY_PITCH_PX
    u, v, then_m, places = table[5], table[6], table[7], np.empty(pixels.size, np.intp)
    project(table[0], table[1], table[2], step, optics, u, v, then_m)
    for i in range(pixels.size):  # A pixel moves as the ray beside it does.
        left, top = np.rint(u[i] + table[3, i]), np.rint(v[i] + table[4, i])
        is_inside = (margin <= left < width - margin) & (margin <= top < height - margin)
        places[i] = int(top) * width + int(left) if is_inside & (then_m[i] > 0) else 0
    return places, then_m


@compiled
def _vote(
    pixels: Pixels,
    now: Answered,
    sensed: tuple[Image, Bytes],
    places: Pixels,
    then_m: Image,
    past: Answered,
    width: int,
    around: Pixels,
) -> Image:
    """The depth of each of the `pixels`. Their confidence is changed in place."""
    (depths_m, confidence, rgb), (sensor_m, measured) = now, sensed
    found_m = np.empty(pixels.size, Real)
    for i in range(pixels.size):
        pixel, place = np.uint64(pixels[i]), places[i]
        own_m = found_m[i] = depths_m[pixel]
        if not place:
            continue
        color, scale = _color(rgb, pixel), own_m / then_m[i]
        frames, (say, total_m), (rival, rival_m) = _tally(past, place, width, color, then_m[i])
        votes = confidence[pixel] + say
        is_as_measured = (measured[pixel] > 0) & (abs(own_m - sensor_m[pixel]) < _AGREEING * own_m)
        if rival > votes:
            rival_m /= rival
            half_m = Real(0.5) * abs(rival_m - then_m[i])
            limit_m = min(half_m, _ONE_SURFACE * rival_m)
            beside = _find(depths_m, pixels[i], around, scale * rival_m, limit_m)
            was = _find(past.depth_m, place, around, then_m[i], half_m)
            if not beside:  # It has gone.
                continue
            # Only colour can tell that the pixel is not part of something that has come or moved.
            unlike = _difference(color, _color(rgb, np.uint64(beside))) + _LIKE_COLOR
            if was:
                if is_as_measured and _difference(color, _color(past.rgb, np.uint64(was))) < unlike:
                    continue
            elif measured[pixel] or _has_kin(rgb, sensed, pixels[i], around, own_m, half_m, unlike):
                continue
            votes, found_m[i] = rival, scale * rival_m
        elif say > 0 and not is_as_measured:
            found_m[i] = (confidence[pixel] * own_m + scale * total_m) / votes
        confidence[pixel] = votes / (Real(1) + frames)
    return found_m


@compiled
def _tally(
    past: Answered, place: int, width: int, color: Color, own_m: Real
) -> tuple[Real, tuple[Real, Real], tuple[Real, Real]]:
    """The past's weight; then the votes for `own_m`, and for the likelier of nearer and farther.

    A vote is a pixel's confidence, times how like `color` it is. Each count of votes comes with
    the sum of their depths.
    """
    nearest_m, farthest_m = own_m - _ONE_SURFACE * own_m, own_m + _ONE_SURFACE * own_m
    likeness = same = nearer = farther = same_m = nearer_m = farther_m = Real(0)
    for down in range(-1, 2):
        for right in range(-1, 2):
            voter = np.uint64(place + _VOTER_PITCH_PX * (down * width + right))
            like = _LIKENESS[np.uint64(_difference(color, _color(past.rgb, voter)))]
            vote, voter_m = like * past.confidence[voter], past.depth_m[voter]
            near, far = vote * Real(voter_m < nearest_m), vote * Real(voter_m > farthest_m)
            likeness, vote = likeness + like, vote - near - far
            same, same_m = same + vote, same_m + vote * voter_m
            nearer, nearer_m = nearer + near, nearer_m + near * voter_m
            farther, farther_m = farther + far, farther_m + far * voter_m
    rival, rival_m = (farther, farther_m) if farther > nearer else (nearer, nearer_m)
    share = _PAST_FRAMES / (likeness + _LEAST_LIKENESS)
    return share * likeness, (share * same, share * same_m), (share * rival, share * rival_m)


@compiled
def _find(depths_m: Image, place: int, around: Pixels, wanted_m: Real, limit_m: Real) -> int:
    """The closest pixel `around` a place that has about that depth, or 0."""
    found = 0
    for offset in around:
        if abs(depths_m[np.uint64(place + offset)] - wanted_m) < limit_m:
            found = place + offset
    return found


@compiled
def _has_kin(
    rgb: Bytes,
    sensed: tuple[Image, Bytes],
    pixel: int,
    around: Pixels,
    own_m: Real,
    limit_m: Real,
    unlike: np.int64,
) -> bool:
    """Whether a measurement `around` a pixel has about its depth and its colour."""
    (sensor_m, measured), color, has_kin = sensed, _color(rgb, np.uint64(pixel)), False
    for offset in around:
        other = np.uint64(pixel + offset)
        if measured[other] and abs(sensor_m[other] - own_m) < limit_m:
            has_kin |= bool(_difference(color, _color(rgb, other)) < unlike)
    return has_kin


@compiled
def _color(rgb: Bytes, pixel: np.uint64) -> Color:
    first = np.uint64(3) * pixel
    red, green, blue = rgb[first], rgb[first + np.uint64(1)], rgb[first + np.uint64(2)]
    return np.int64(red), np.int64(green), np.int64(blue)


@compiled
def _difference(color: Color, other: Color) -> np.int64:
    return abs(color[0] - other[0]) + abs(color[1] - other[1]) + abs(color[2] - other[2])
