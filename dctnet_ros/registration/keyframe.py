"""One frame's evidence on alignment: depth's outlines, laid over a map of colour's edges.

A correction is four numbers: a rotation vector in the depth camera's axes, in radians, then how
late depth's stamps are, in seconds. Pixels here are those of the colour image's thumbnail.
"""

from bisect import bisect
from collections.abc import Generator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.lens import Floats
from dctnet_ros.motion.pyramid import Image, thumbnail_camera
from dctnet_ros.motion.tracking import Motion
from dctnet_ros.motion.trajectory import rotation_matrix
from dctnet_ros.registration.color_edges import edge_map, profiles, survey
from dctnet_ros.registration.outlines import Outlines, Relief, joined

CLOCK = 3
"""The clock offset's place in a correction."""
CELL_RAD = np.radians(1 / 3)
CELLS = 24
"""A keyframe's survey reaches this many cells of tilt and pan to each side."""

_CLOCK_OFFSETS_S = -0.17, -0.1, -0.05, -0.02, 0.0, 0.02, 0.05, 0.1, 0.17
"""The camera's motion is kept for these, and is linear between them."""
_SURVEY_POINTS = 64
_MIN_POINTS = 20
_TILES_ACROSS, _DIRECTIONS = 8, 8
_MIN_SEGMENT_POINTS = 2
_MOVED = 1 / 250
"""An outline this share of the image's width from where the last frame had it moves by itself."""
_LEAST_COLOR = 0.1
"""Outlines that meet no more than this anywhere are on a dark or blank image."""
_NUDGE = 1e-4
_NUDGES = _NUDGE * np.eye(7, 6, -1)
"""No motion, then a little of each of the six."""
_NUDGED_AXES = np.array([rotation_matrix(each[:3]).T for each in _NUDGES])


class View(NamedTuple):
    """What a keyframe is made from."""

    rig: Calibration
    thumbnail: NDArray[np.uint8]
    depth_m: Image
    motion: Motion | None = None
    previous_depth_m: Image | None = None


class Keyframe:
    """Points on outlines, grouped into short and nearly straight segments."""

    def __init__(self, view: View, outlines: Outlines, flow: Floats, stride: int) -> None:
        """`outlines` are in the thumbnail. `flow` is N×2×6: how the depth camera moves each."""
        places = _places(outlines, max(view.thumbnail.shape))
        order = places.argsort(kind="stable")
        order = order[np.bincount(places)[places[order]] >= _MIN_SEGMENT_POINTS]
        self.outlines, self.flow = outlines.only(order), flow.take(order, axis=0)
        self.places, self._starts = np.unique(places[order], return_index=True)
        """A number for each segment's tile of the image, direction and kind."""
        self.weights = np.add.reduceat(self.outlines.weights, self._starts)
        self.growths = self._by_segment(self.outlines.growths[:, None])
        self._outwards = self._by_segment(np.einsum("ni,nij->nj", self.outlines.normals, self.flow))
        self.focal_px = thumbnail_camera(view.rig.color).focal_px
        self.sensor_px = stride * self.focal_px / view.rig.depth.focal_px
        """The width of the least detail that was read from depth."""

    def finish(self, view: View, gaps: Floats, included: Floats) -> Generator[None, None, None]:
        """`included` is the motion that the outlines were placed with."""
        self._motions = gaps - included
        # Every motion moves the image much as some tilt and pan would.
        flow = self.flow.reshape(-1, 6)
        products = flow[:, :2].T @ flow
        self._as_cells = np.linalg.solve(products[:, :2], products) / CELL_RAD
        self._cells = self._as_cells @ self._motions.T
        yield
        self._edges = edge_map(view.thumbnail)
        yield
        side_px = max(3, 2 * round(CELL_RAD * self.focal_px) - 1)
        blurred = np.asarray(cv2.blur(self._edges, (side_px, side_px)), np.int16)
        self._some = np.arange(0, len(self.flow), 1 + len(self.flow) // _SURVEY_POINTS)
        pixels, normals, *_ = self.outlines.only(self._some)
        moves_px = np.ascontiguousarray(CELL_RAD * self.flow[self._some, :, :2])
        self.survey = survey(blurred, pixels, normals, moves_px, CELLS)
        """How well outlines meet edges, by further tilt and pan in cells."""

    def motion(self, correction: Floats) -> Floats:
        """From where the outlines were placed to where `correction` puts them."""
        return _motion(self._motions, correction)

    def cells(self, rotation: Floats, clock_offsets_s: Floats) -> NDArray[np.intp]:
        """2×N: where in the survey each of those corrections lies, from its centre."""
        cells = [np.interp(clock_offsets_s, _CLOCK_OFFSETS_S, axis) for axis in self._cells]
        return np.asarray(np.rint(cells + self._as_cells[:, :3] @ rotation[:, None]), np.intp)

    def rates(self, correction: Floats) -> Floats:
        """Segments×4: how far each number of the correction moves each along its normal."""
        velocity = _velocity(self._motions, correction[CLOCK])[1]
        return np.column_stack([self._outwards[:, :3], self._outwards @ velocity])

    def profiles(self, correction: Floats, offsets_px: Floats) -> Floats:
        """Segments×M: the strength of colour's edge along each, at offsets across it."""
        moves_px = (self.flow.reshape(-1, 6) @ self.motion(correction)).reshape(-1, 2)
        pixels, normals, *_ = self.outlines
        return self._by_segment(profiles(self._edges, pixels + moves_px, normals, offsets_px))

    def strengths_by_roll(self, correction: Floats, rolls_rad: Floats) -> Floats:
        """The mean strength of colour's edge under the outlines, after each further roll."""
        (pixels, normals, *_), flow = self.outlines.only(self._some), self.flow[self._some]
        rolled = pixels + flow @ self.motion(correction) + rolls_rad[:, None, None] * flow[..., 2]
        normals = np.tile(normals, (len(rolls_rad), 1))
        strengths = profiles(self._edges, rolled.reshape(-1, 2), normals, np.zeros(1))
        return np.asarray(strengths.reshape(len(rolls_rad), -1).mean(axis=1))

    def _by_segment(self, values: Floats) -> Floats:
        sums = np.add.reduceat(values * self.outlines.weights[:, None], self._starts)
        return np.asarray(sums / self.weights[:, None])


def make_keyframe(view: View, correction: Floats) -> Generator[None, None, Keyframe | None]:
    """Pauses between pieces of its work. Gives None for a view with too little in it."""
    # The camera's paths go on growing, so they are read before the first pause.
    gaps = np.array([view.motion.gap(s) if view.motion else np.zeros(6) for s in _CLOCK_OFFSETS_S])
    relief = Relief(view.depth_m, view.rig.depth)
    yield
    steps = relief.steps()
    yield
    outlines = joined(steps, relief.folds())
    if len(outlines.pixels) < _MIN_POINTS:
        return None
    along = outlines.pixels + outlines.normals[:, ::-1] * (-1, 1)
    points_m = _points_m(np.stack([outlines.pixels, along]), outlines.depths_m, view.rig)
    yield
    if view.motion and view.previous_depth_m is not None:
        earlier = Relief(view.previous_depth_m, view.rig.depth)
        before = view.rig.depth.project(_moved_m(points_m[0], view.motion.step))
        kept = _at_rest(outlines, relief, earlier, before, view.rig.depth.width)
        outlines, points_m = outlines.only(kept), points_m.take(kept, axis=1)
        yield
    included = _motion(gaps, correction)
    outlines, flow = _seen_in_color(outlines, _moved_m(points_m, included), view.rig)
    keyframe = Keyframe(view, outlines, flow, relief.stride)
    if len(keyframe.flow) < _MIN_POINTS:
        return None
    yield from keyframe.finish(view, gaps, included)
    return keyframe if keyframe.survey.max() > _LEAST_COLOR else None


def _motion(gaps: Floats, correction: Floats) -> Floats:
    index, velocity = _velocity(gaps, correction[CLOCK])
    motion = gaps[index] + velocity * (correction[CLOCK] - _CLOCK_OFFSETS_S[index])
    motion[:3] += correction[:3]
    return np.asarray(motion)


def _velocity(gaps: Floats, clock_offset_s: float) -> tuple[int, Floats]:
    """The kept offset before this one, and how the gap changes from there."""
    later = bisect(_CLOCK_OFFSETS_S, clock_offset_s, 1, len(gaps) - 1)
    span_s = _CLOCK_OFFSETS_S[later] - _CLOCK_OFFSETS_S[later - 1]
    return later - 1, (gaps[later] - gaps[later - 1]) / span_s


def _points_m(pixels: Floats, depths_m: Floats, rig: Calibration) -> Floats:
    points_m = np.ones((*pixels.shape[:-1], 3))
    points_m[..., :2] = rig.depth.unproject(pixels)
    return np.asarray(points_m * depths_m[:, None])


def _moved_m(points_m: Floats, motion: Floats) -> Floats:
    return np.asarray(points_m @ rotation_matrix(motion[:3]).T + motion[3:])


def _at_rest(
    outlines: Outlines, relief: Relief, earlier: Relief, earlier_pixels: Floats, width: int
) -> NDArray[np.intp]:
    """What moves by itself is out of line for a reason of its own."""
    reach = _MOVED * width * outlines.normals
    inside, outside = earlier.at(np.stack([earlier_pixels - reach, earlier_pixels + reach]))
    middle = relief.at(outlines.pixels)
    return np.flatnonzero(~outlines.is_step | ((inside < middle) & (middle < outside)))


def _seen_in_color(
    outlines: Outlines, points_m: Floats, rig: Calibration
) -> tuple[Outlines, Floats]:
    """Those points that the colour camera sees, in its thumbnail; and their flow.

    `points_m` is 2×N×3: the points, and others a little further along their outlines.
    """
    camera = thumbnail_camera(rig.color)
    nudged_m = points_m[0] @ _NUDGED_AXES + _NUDGES[:, None, 3:]
    seen = camera.project(np.concatenate([nudged_m, points_m[1:]]) @ rig.R.T + rig.t)
    moves, (u, v) = seen[1:] - seen[0], seen[0].T
    lengths = np.hypot(*moves[-1].T)
    is_inside = (u > 0) & (u < camera.width - 1) & (v > 0) & (v < camera.height - 1)
    kept = np.flatnonzero(is_inside & (lengths > 0) & np.isfinite(moves[..., 0].sum(axis=0)))
    moves = moves.take(kept, axis=1)
    normals = moves[-1, :, ::-1] * (1, -1) / lengths[kept, None]
    flow = moves[:-1].transpose(1, 2, 0) / _NUDGE
    return outlines.only(kept)._replace(pixels=seen[0, kept], normals=normals), flow


def _places(outlines: Outlines, side_px: int) -> NDArray[np.intp]:
    columns, rows = (outlines.pixels * (_TILES_ACROSS / side_px)).astype(np.intp).T
    turns = np.arctan2(outlines.normals[:, 1], outlines.normals[:, 0]) / (2 * np.pi)
    directions = np.rint(turns * _DIRECTIONS).astype(np.intp) % _DIRECTIONS
    tiles = rows * _TILES_ACROSS + columns
    return np.asarray((tiles * _DIRECTIONS + directions) * 2 + outlines.is_step)
