"""Finds the offset that remains between depth edges and colour edges, with no ground truth.

At a depth edge with normal n, the colour edge is expected at n·offset + growth. Growth stands for
sensors whose objects are too fat or too thin, which would otherwise pass for an offset.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.registration.edge_profiles import REACH, UNIT, EdgeProfiles, Reals, edge_profiles
from dctnet_ros.registration.registrar import Registrar

Offset = tuple[float, float]
Inputs = tuple[NDArray[np.uint8], NDArray[Any], Calibration | None]
Finding = Literal["offset", "aligned", "unknown"]

MIN_FRAMES = 2

_SHIFTS = np.arange(-5 * UNIT, 5 * UNIT + 0.1, 0.5)
_GROWTHS = np.arange(-2 * UNIT, 2 * UNIT + 0.1, 1.0)
_ZERO = len(_SHIFTS) // 2
_ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)
_TILES_ACROSS = 9
_TILE_GROUPS = 3
_FRAME_GROUPS = 4
_AXES = {"none": (False, False), "x": (True, False), "y": (False, True), "both": (True, True)}

_CONFIRMED_T = 3.0  # Standard errors of gain, on edges that the estimate did not see.
_SECOND_AXIS_T = 1.0
_NEGLIGIBLE = 0.3 * UNIT


@dataclass(frozen=True)
class Alignment:
    finding: Finding
    offset_px: Offset
    """What `depth_offset_px` should be: unchanged unless the finding is "offset"."""
    change_px: Offset
    frames: int
    confidence: float
    """The gain on held-out edges, in standard errors. 3 confirms an offset."""
    explanation: str
    """One sentence for the user."""


def measure_alignment(
    frames: Iterable[Inputs], offset_px: Offset = (0.0, 0.0), rectify_output: bool = False
) -> Alignment:
    """`frames` are (rgb, depth, calibration) in time order: a few dozen, as varied as can be.

    `offset_px` is the `depth_offset_px` in use. No frame is kept.
    """
    register = Registrar(1.0, rectify_output, offset_px)
    profiles = [edge_profiles(register(*frame)) for frame in frames]
    profiles = _of_one_resolution([each for each in profiles if len(each.strength)])

    def unchanged(finding: Finding, explanation: str, confidence: float = 0.0) -> Alignment:
        return Alignment(finding, offset_px, (0.0, 0.0), len(profiles), confidence, explanation)

    if len(profiles) < MIN_FRAMES:
        return unchanged(
            "unknown",
            f"Alignment needs depth edges in {MIN_FRAMES} frames or more, and {len(profiles)} had"
            " any: record objects standing clear of their background.",
        )
    tables = np.stack([_table(profiles, group) for group in frame_groups(len(profiles))])
    held_out = _held_out_scores(tables)
    volume = _score_volume(tables.sum(axis=(0, 1)))
    axes = _supported_axes(held_out)
    shift = _best(volume, axes)[:2]
    gain = held_out[axes] - held_out["none"]
    confidence = _t_value(gain)
    if (
        np.hypot(*_best(volume, "both")[:2]) < _NEGLIGIBLE
        and _t_value(held_out["none"]) > _CONFIRMED_T
    ):
        return unchanged("aligned", "Depth edges already lie on colour edges.", confidence)
    if np.abs(shift).max() >= _SHIFTS[-1]:
        limit_px = _SHIFTS[-1] / UNIT * profiles[0].unit_px
        return unchanged(
            "unknown", f"No offset within {limit_px:.0f} px fits: check the calibration."
        )
    agreeing = np.mean(gain.sum(axis=1) > 0)
    if confidence < _CONFIRMED_T or agreeing <= 0.5 or np.hypot(*shift) < _NEGLIGIBLE:
        return unchanged(
            "unknown",
            "No offset between depth and colour held up on other frames.",
            confidence,
        )
    right, down = (round(float(px), 2) for px in shift * profiles[0].unit_px / UNIT)
    total = round(offset_px[0] + right, 2), round(offset_px[1] + down, 2)
    explanation = (
        f"Depth should move {abs(right):.1f} px {'right' if right >= 0 else 'left'} and"
        f" {abs(down):.1f} px {'down' if down >= 0 else 'up'} to meet colour's edges,"
        " as other frames confirm."
    )
    return Alignment("offset", total, (right, down), len(profiles), confidence, explanation)


def _of_one_resolution(profiles: list[EdgeProfiles]) -> list[EdgeProfiles]:
    """An offset in pixels holds for one resolution only: take the usual one."""
    units_px = sorted(each.unit_px for each in profiles)
    return [each for each in profiles if abs(each.unit_px / units_px[len(units_px) // 2] - 1) < 0.2]


def frame_groups(frames: int) -> list[NDArray[np.intp]]:
    """Runs of consecutive frames, since neighbours in time are too alike to confirm each other."""
    return np.array_split(np.arange(frames), min(frames, _FRAME_GROUPS))


def _table(profiles: Sequence[EdgeProfiles], frames: Iterable[int]) -> Reals:
    """Tiles×angles×samples: the frames' profiles, summed by place and by direction."""
    table = np.zeros((_TILES_ACROSS**2, len(_ANGLES), 2 * REACH + 1))
    for positions, normals, strength, _ in (profiles[frame] for frame in frames):
        columns, rows = (positions * _TILES_ACROSS).astype(int).T
        angles = np.rint(np.arctan2(normals[:, 1], normals[:, 0]) / _ANGLES[1]).astype(int)
        np.add.at(table, (rows * _TILES_ACROSS + columns, angles % len(_ANGLES)), strength)
    return table


def _score(table: Reals, right: Any, down: Any, growth: Any) -> Reals:
    """How well colour edges fit, for an angles×samples table. The arguments broadcast."""
    samples = np.arange(-REACH, REACH + 1)
    score = np.zeros(np.broadcast(right, down, growth).shape)
    for angle, profile in zip(_ANGLES, table, strict=True):
        expected = right * np.cos(angle) + down * np.sin(angle) + growth
        score += np.interp(expected, samples, profile, left=0, right=0)
    return score


def _score_volume(table: Reals) -> Reals:
    return _score(table, *np.ix_(_SHIFTS, _SHIFTS, _GROWTHS))


def _best(volume: Reals, axes: str) -> Reals:
    """(right, down, growth) at the top of `volume`, moving along the named axes only."""
    xs, ys = (slice(None) if free else slice(_ZERO, _ZERO + 1) for free in _AXES[axes])
    x, y, growth = np.unravel_index(np.argmax(volume[xs, ys]), volume[xs, ys].shape)
    return np.array([_SHIFTS[xs][x], _SHIFTS[ys][y], _GROWTHS[growth]])


def _held_out_scores(tables: Reals) -> dict[str, Reals]:
    """For each choice of axes, groups×tiles scores of estimates made elsewhere.

    Each estimate sees neither the frames nor the tiles that score it, so that a still scene,
    whose frames are all alike, can't confirm a coincidence.
    """
    rows, columns = np.divmod(np.arange(tables.shape[1]), _TILES_ACROSS)
    tile_groups = (rows + columns) % _TILE_GROUPS
    scores = np.zeros((len(_AXES), *tables.shape[:2]))
    for frames, tiles in product(range(len(tables)), range(_TILE_GROUPS)):
        others = np.delete(tables, frames, axis=0)[:, tile_groups != tiles]
        volume = _score_volume(others.sum(axis=(0, 1)))
        estimates = np.stack([_best(volume, axes) for axes in _AXES], axis=1)
        for tile in np.flatnonzero((tile_groups == tiles) & tables[frames].any(axis=(1, 2))):
            scores[:, frames, tile] = _score(tables[frames, tile], *estimates)
    return dict(zip(_AXES, scores, strict=True))


def _supported_axes(held_out: dict[str, Reals]) -> str:
    """Edges that all run one way say nothing of an offset along them."""
    one = max("xy", key=lambda axis: held_out[axis].sum())
    return "both" if _t_value(held_out["both"] - held_out[one]) > _SECOND_AXIS_T else one


def _t_value(scores: Reals) -> float:
    """The mean of groups×tiles `scores` in standard errors, with each tile counted once."""
    by_tile = scores.sum(axis=0)
    # Not centred, so that a few like tiles can't look certain: this is at most √tiles.
    return float(by_tile.sum() / max(np.linalg.norm(by_tile), 1e-9))
