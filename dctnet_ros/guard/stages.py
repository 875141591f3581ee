"""The guard's stages, in order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import read_only
from dctnet_ros.guard.cliffs import ease_cliffs
from dctnet_ros.guard.erased import found_within, restore_erased
from dctnet_ros.guard.filling import fill, fill_farther
from dctnet_ros.guard.hints import no_hints
from dctnet_ros.guard.invented import remove_invented
from dctnet_ros.guard.labels import FILLED, MEASURED, NO_DATA, NO_RETURN, TOO_CLOSE, Guarded
from dctnet_ros.guard.limits import Limits
from dctnet_ros.guard.resolution import (
    Bytes,
    Flags,
    Pixels,
    Real,
    Reals,
    Resolution,
    least_step,
    resolution_of,
    tolerance,
)
from dctnet_ros.guard.strips import for_each, strips_of
from dctnet_ros.guard.survey import ABSENT, EDGE, MIXED, survey
from dctnet_ros.jit import compiled
from dctnet_ros.model.signature import Answer
from dctnet_ros.registration.holes import Filled, squared
from dctnet_ros.registration.registrar import RegisteredPair


def guard(
    answer: Answer,
    pair: RegisteredPair,
    filled: Filled,
    limits: Limits,
    dense: bool,
    uses_colour: bool = True,
) -> Guarded:
    """`dense` leaves the answer as it is, but for the user's limits on range and confidence.

    Without `uses_colour` nothing can vouch for a hole, so none is filled.
    """
    answer = Answer(*(np.ascontiguousarray(image, Real) for image in answer))
    sensor_m, resolution = np.ascontiguousarray(pair.depth_m), resolution_of(pair)
    farthest_m = limits.max_range_m or np.inf
    allowed = Real(limits.min_range_m), Real(farthest_m), Real(limits.min_confidence)
    reach = limits.fill_reach if uses_colour else 0
    reach_squared_px = squared(reach * max(pair.magnification, 1))

    kinds = filled.measured if dense else survey(sensor_m, filled.measured, resolution)
    shape, in_hole = sensor_m.shape, FILLED if dense and not filled.is_empty else NO_DATA
    output = Guarded(np.empty(shape, Real), np.empty(shape, np.uint8), np.empty(shape, Real))
    rgb = read_only(pair.rgb)
    evidence = answer, rgb, sensor_m, kinds, resolution

    def judge(rows: slice) -> tuple[Pixels, Pixels]:
        """Writes one strip of the output. Returns its suspects, and the holes that are left."""
        images: list[NDArray[Any]] = [*answer, sensor_m, kinds, filled.squared_px, *output]
        marks = _start(resolution, in_hole, reach_squared_px, *(im[rows].ravel() for im in images))
        suspects, holes = (np.flatnonzero(each) + rows.start * shape[1] for each in marks)
        if pair.in_view is not None:
            holes = holes[pair.in_view.take(holes)]
        if not dense:
            remove_invented(sensor_m, kinds, suspects, resolution, no_hints(shape[1]), *output)
            holes = fill(holes, reach, *evidence, output)
            strip = sensor_m[rows], kinds[rows], resolution, output.depth_m[rows]
            ease_cliffs(0, rows.stop - rows.start, *strip)
        return suspects, holes

    strips = strips_of(shape)
    suspects, holes = zip(*for_each(judge, strips), strict=True)
    if dense:
        _apply(allowed, output)
        return output
    for rows in strips[1:]:
        ease_cliffs(rows.start - 1, rows.start, sensor_m, kinds, resolution, output.depth_m)
    if reach > 1:
        fill_farther(np.concatenate(holes), reach, *evidence, output, filled)
    _apply(allowed, output)
    # This comes last, so that its rule holds.
    restore_erased(suspects, rgb, uses_colour, sensor_m, kinds, resolution, allowed, output)
    return output


def _apply(allowed: tuple[Real, Real, Real], output: Guarded) -> None:
    nearest_m, farthest_m, least_confidence = allowed
    if nearest_m or farthest_m < np.inf or least_confidence:
        depth_m, labels, confidence = output
        unwanted = (depth_m < nearest_m) | (depth_m > farthest_m)
        unwanted |= (confidence < least_confidence) & (depth_m > 0)
        for image, nothing in ((depth_m, np.nan), (labels, NO_DATA), (confidence, 0)):
            np.putmask(image, unwanted, nothing)


@compiled
def _start(
    resolution: Resolution,
    in_hole: np.uint8,
    reach_squared_px: np.uint16,
    answer_m: Reals,
    answer_confidence: Reals,
    sensor_m: Reals,
    kinds: Bytes,
    squared_px: NDArray[np.uint16],
    depth_m: Reals,
    labels: Bytes,
    confidence: Reals,
) -> tuple[Flags, Flags]:
    """Copies and labels the answer. Marks the measurements and holes that need a closer look."""
    suspects, holes = np.empty(kinds.size, np.bool_), np.empty(kinds.size, np.bool_)
    for i in range(kinds.size):
        # With every read made first, the choices below are vectorised.
        own_m, kind, value_m, chance = sensor_m[i], kinds[i], answer_m[i], answer_confidence[i]
        chance = min(chance, Real(1)) if chance > Real(0) else Real(0)
        label = in_hole if kind == ABSENT else MEASURED
        label = TOO_CLOSE if own_m == Real(-np.inf) else label
        label = NO_RETURN if own_m == Real(np.inf) else label
        has_depth = (label == MEASURED) | (label == FILLED)
        labels[i] = label
        depth_m[i] = value_m if has_depth else Real(np.nan)
        confidence[i] = chance if has_depth else Real(0)
        agrees = own_m - value_m <= own_m * tolerance(resolution, own_m)
        agrees &= value_m - own_m <= own_m * max(
            found_within(resolution, own_m), Real(0.5) * least_step(resolution, own_m)
        )
        has_drifted = abs(value_m - own_m) > own_m * Real(0.5) * least_step(resolution, own_m)
        unsure = (kind >= EDGE) & has_drifted
        holes[i] = (label == NO_DATA) & (squared_px[i] <= reach_squared_px)
        suspects[i] = (kind != ABSENT) & (~agrees | unsure | (kind == MIXED))
    return suspects, holes
