"""One frame's evidence on alignment: depth's outlines, laid over a map of colour's edges.

A correction is four numbers: a rotation vector in the depth camera's axes, in radians, then how
late depth's stamps are, in seconds. Pixels here are those of the colour image's thumbnail.
"""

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

_CLOCK_OFFSETS_S, _CLOCK_STEP_S = np.linspace(-0.2, 0.2, 21, retstep=True)
_SURVEY_POINTS = 120
_MIN_POINTS = 20
_TILES_ACROSS, _DIRECTIONS = 8, 8
_MIN_SEGMENT_POINTS = 2
_MOVED = 1 / 250
"""An outline this share of the image's width from where the last frame had it moves by itself."""
_LEAST_COLOR = 0.1
"""Outlines that meet no more than this anywhere are on a dark or blank image."""
_NUDGE = 1e-4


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
        order = np.argsort(places, kind="stable")
        order = order[np.bincount(places)[places[order]] >= _MIN_SEGMENT_POINTS]
        self.outlines, self.flow = outlines.only(order), flow[order]
        self.places, self._starts = np.unique(places[order], return_index=True)
        """A number for each segment's tile of the image, direction and kind."""
        self.weights = np.add.reduceat(self.outlines.weights, self._starts)
        self.is_step = self.outlines.is_step[self._starts]
        self._outwards = self._by_segment(np.einsum("ni,nij->nj", self.outlines.normals, self.flow))
        self.focal_px = thumbnail_camera(view.rig.color).focal_px
        self.sensor_px = stride * self.focal_px / view.rig.depth.focal_px
        """The width of the least detail that was read from depth."""

    def finish(self, view: View, included: Floats) -> Generator[None, None, None]:
        """`included` is the motion that the outlines were placed with."""
        self._motions = np.array([_gap(view, each) for each in _CLOCK_OFFSETS_S]) - included
        # Every motion moves the image much as some tilt and pan would.
        flow = self.flow.reshape(-1, 6)
        self._as_cells = (
            np.linalg.solve(flow[:, :2].T @ flow[:, :2], flow[:, :2].T @ flow) / CELL_RAD
        )
        yield
        self._edges = edge_map(view.thumbnail)
        yield
        blurred = cv2.GaussianBlur(self._edges, (0, 0), max(0.6 * CELL_RAD * self.focal_px, 1.0))
        some = np.arange(0, len(self.flow), 1 + len(self.flow) // _SURVEY_POINTS)
        pixels, normals, *_ = self.outlines.only(some)
        moves_px = np.ascontiguousarray(CELL_RAD * self.flow[some, :, :2])
        self.survey = survey(np.asarray(blurred, np.int16), pixels, normals, moves_px, CELLS)
        """How well outlines meet edges, by further tilt and pan in cells."""

    def motion(self, correction: Floats) -> Floats:
        """From where the outlines were placed to where `correction` puts them."""
        index, share = _clock_interval(correction[CLOCK])
        motion = (1 - share) * self._motions[index] + share * self._motions[index + 1]
        motion[:3] += correction[:3]
        return np.asarray(motion)

    def cells(self, rotation: Floats, clock_offsets_s: Floats) -> NDArray[np.intp]:
        """N×2: where in the survey each of those corrections lies, from its centre."""
        turns = self._as_cells @ self._motions.T + (self._as_cells[:, :3] @ rotation)[:, None]
        cells = [np.interp(clock_offsets_s, _CLOCK_OFFSETS_S, axis) for axis in turns]
        return np.asarray(np.rint(np.column_stack(cells)), np.intp)

    def rates(self, correction: Floats) -> Floats:
        """Segments×4: how far each number of the correction moves each along its normal."""
        index = _clock_interval(correction[CLOCK])[0]
        velocity = (self._motions[index + 1] - self._motions[index]) / _CLOCK_STEP_S
        return np.column_stack([self._outwards[:, :3], self._outwards @ velocity])

    def profiles(self, correction: Floats, offsets_px: Floats) -> Floats:
        """Segments×M: the strength of colour's edge along each, at offsets across it."""
        moves_px = (self.flow.reshape(-1, 6) @ self.motion(correction)).reshape(-1, 2)
        pixels, normals, *_ = self.outlines
        return self._by_segment(profiles(self._edges, pixels + moves_px, normals, offsets_px))

    def _by_segment(self, values: Floats) -> Floats:
        sums = np.add.reduceat(values * self.outlines.weights[:, None], self._starts)
        return np.asarray(sums / self.weights[:, None])


def make_keyframe(view: View, correction: Floats) -> Generator[None, None, Keyframe | None]:
    """Pauses between pieces of its work. Gives None for a view with too little in it."""
    relief = Relief(view.depth_m, view.rig.depth)
    yield
    steps = relief.steps()
    yield
    outlines = joined(steps, relief.folds())
    if len(outlines.pixels) < _MIN_POINTS:
        return None
    yield
    if view.motion and view.previous_depth_m is not None:
        earlier = Relief(view.previous_depth_m, view.rig.depth)
        outlines = _at_rest(outlines, relief, earlier, view.motion.step, view.rig)
        yield
    included = _gap(view, correction[CLOCK]) + np.pad(correction[:3], (0, 3))
    outlines, flow = _seen_in_color(outlines, view.rig, included)
    keyframe = Keyframe(view, outlines, flow, relief.stride)
    if len(keyframe.flow) < _MIN_POINTS:
        return None
    yield
    yield from keyframe.finish(view, included)
    return keyframe if keyframe.survey.max() > _LEAST_COLOR else None


def _gap(view: View, clock_offset_s: float) -> Floats:
    return view.motion.gap(clock_offset_s) if view.motion else np.zeros(6)


def _clock_interval(offset_s: float) -> tuple[int, float]:
    place = (offset_s - _CLOCK_OFFSETS_S[0]) / _CLOCK_STEP_S
    index = min(max(int(place), 0), len(_CLOCK_OFFSETS_S) - 2)
    return index, place - index


def _moved_m(pixels: Floats, depths_m: Floats, rig: Calibration, motion: Floats) -> Floats:
    """The points at the sensor's `pixels`, after `motion`."""
    rays = np.column_stack([rig.depth.unproject(pixels), np.ones(len(pixels))])
    return np.asarray(rays * depths_m[:, None] @ rotation_matrix(motion[:3]).T + motion[3:])


def _at_rest(
    outlines: Outlines, relief: Relief, earlier: Relief, step: Floats, rig: Calibration
) -> Outlines:
    """What moves by itself is out of line for a reason of its own."""
    before = rig.depth.project(_moved_m(outlines.pixels, outlines.depths_m, rig, step))
    reach = np.multiply.outer([-1, 1], _MOVED * rig.depth.width * outlines.normals)
    inside, outside = earlier.at(before + reach)
    middle = relief.at(outlines.pixels)
    return outlines.only(~outlines.is_step | ((inside < middle) & (middle < outside)))


def _seen_in_color(outlines: Outlines, rig: Calibration, motion: Floats) -> tuple[Outlines, Floats]:
    """Those points that the colour camera sees, in its thumbnail; and their flow."""
    camera = thumbnail_camera(rig.color)
    along = outlines.pixels + outlines.normals[:, ::-1] * (-1, 1)
    points_m, ahead_m = (
        _moved_m(each, outlines.depths_m, rig, motion) for each in (outlines.pixels, along)
    )
    nudges = _NUDGE * np.eye(3)[:, None]
    moved_m = [
        np.stack([points_m, ahead_m]),
        points_m + np.cross(nudges, points_m),
        points_m + nudges,
    ]
    seen = camera.project(np.concatenate(moved_m) @ rig.R.T + rig.t)
    is_inside = (seen > 0) & (seen < (camera.width - 1, camera.height - 1))
    kept = np.flatnonzero(is_inside.all(axis=(0, 2)) & (seen[0] != seen[1]).any(axis=1))
    pixels, moves = seen[0, kept], seen[1:, kept] - seen[0, kept]
    normals = moves[0, :, ::-1] * (1, -1) / np.linalg.norm(moves[0], axis=1, keepdims=True)
    flow = np.ascontiguousarray(np.moveaxis(moves[1:], 0, 2)) / _NUDGE
    return outlines.only(kept)._replace(pixels=pixels, normals=normals), flow


def _places(outlines: Outlines, side_px: int) -> NDArray[np.intp]:
    columns, rows = (outlines.pixels * (_TILES_ACROSS / side_px)).astype(np.intp).T
    turns = np.arctan2(outlines.normals[:, 1], outlines.normals[:, 0]) / (2 * np.pi)
    directions = np.rint(turns * _DIRECTIONS).astype(np.intp) % _DIRECTIONS
    tiles = rows * _TILES_ACROSS + columns
    return np.asarray((tiles * _DIRECTIONS + directions) * 2 + outlines.is_step)
