"""Measures a recording's alignment, with the estimator that runs on a live stream."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.lens import Camera, Floats
from dctnet_ros.motion.pyramid import thumbnail
from dctnet_ros.motion.tracking import Stamps, Tracker
from dctnet_ros.registration.aligner import MAX_ROTATION_DEG, MIN_KEYFRAMES, Verdict, judge
from dctnet_ros.registration.edge_fit import Evidence
from dctnet_ros.registration.keyframe import CLOCK, Keyframe, View, make_keyframe
from dctnet_ros.registration.registrar import Registrar

Offset = tuple[float, float]
Inputs = (
    tuple[NDArray[np.uint8], NDArray[Any], Calibration | None]
    | tuple[NDArray[np.uint8], NDArray[Any], Calibration | None, Stamps | None]
)
Outcome = TypeVar("Outcome")

_MAX_KEYFRAMES = 64
_USUAL_FOCAL_OVER_WIDTH = 0.85
_LEAST_ROLL_DEG, _LEAST_CLOCK_OFFSET_S = 0.15, 0.003
_WHAT_TO_RECORD = (
    "Record a few seconds of well-lit objects that stand clear of their background, with both"
    " upright and level edges, while turning the camera gently to and fro."
)


@dataclass(frozen=True)
class Alignment:
    finding: Verdict
    offset_px: Offset
    """What `depth_offset_px` should be: unchanged unless the finding is "offset"."""
    change_px: Offset
    frames: int
    confidence: float
    """The change, in standard errors."""
    explanation: str
    """For the user."""
    rotation_deg: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """The error that was found, about the colour camera's x, y and z."""
    clock_offset_s: float = 0.0
    """How late depth's stamps are."""


def measure_alignment(
    frames: Iterable[Inputs], offset_px: Offset = (0.0, 0.0), rectify_output: bool = False
) -> Alignment:
    """`frames` are (rgb, depth, calibration), and their stamps if they have any, in time order.

    Runs of consecutive frames with stamps let it allow for the camera's motion. `offset_px` is the
    `depth_offset_px` in use.
    """
    keyframes, rig = _gather(_views(frames, Registrar(1.0, rectify_output, offset_px)))

    def unchanged(finding: Verdict, explanation: str, *found: Any) -> Alignment:
        return Alignment(finding, offset_px, (0.0, 0.0), len(keyframes), 0.0, explanation, *found)

    if rig is None or len(keyframes) < MIN_KEYFRAMES:
        return unchanged(
            "unknown",
            f"Could not tell the alignment: it takes depth edges in {MIN_KEYFRAMES} frames or more,"
            f" and {len(keyframes)} had any. {_WHAT_TO_RECORD}",
        )
    evidence, none = Evidence(keyframes), np.zeros(4)
    fit = _finish(evidence.search(_finish(evidence.fit(none, none)), none))
    verdict = judge(fit, none)
    if verdict == "aligned":
        return unchanged(verdict, "Depth edges already lie on colour edges.")
    if verdict == "unknown":
        return unchanged(
            verdict,
            "Could not tell the alignment: no one place lays depth's edges clearly on colour's."
            f" {_WHAT_TO_RECORD}",
        )
    rotation_deg, clock_offset_s = (
        in_color_axes_deg(fit.correction, rig),
        float(fit.correction[CLOCK]),
    )
    if verdict == "too_large":
        return unchanged(verdict, too_large(rotation_deg), rotation_deg, clock_offset_s)
    moves = [each.flow[:, :, :3].mean(axis=0) / each.focal_px for each in keyframes]
    shift_px = rig.color.focal_px * np.mean(moves, axis=0) @ fit.correction[:CLOCK]
    right, down = (round(float(px), 2) for px in shift_px)
    total = round(offset_px[0] + right, 2), round(offset_px[1] + down, 2)
    explanation = _explain(right, down, rotation_deg[2], clock_offset_s)
    figures = len(keyframes), fit.significance, explanation, rotation_deg, clock_offset_s
    return Alignment(verdict, total, (right, down), *figures)


def in_color_axes_deg(correction: Floats, rig: Calibration) -> tuple[float, float, float]:
    x, y, z = np.degrees(rig.R @ correction[:CLOCK]).tolist()
    return x, y, z


def too_large(rotation_deg: tuple[float, float, float]) -> str:
    return (
        f"The calibration's rotation is about {np.linalg.norm(rotation_deg):.1f} degrees out"
        " ({:.1f}, {:.1f} and {:.1f} about colour's x, y and z),".format(*rotation_deg)
        + f" and at most {MAX_ROTATION_DEG:g} are corrected: mend the cameras' transform."
    )


def _explain(right: float, down: float, roll_deg: float, clock_offset_s: float) -> str:
    explanation = (
        f"Depth should move {abs(right):.1f} px {'right' if right >= 0 else 'left'} and"
        f" {abs(down):.1f} px {'down' if down >= 0 else 'up'} to meet colour's edges."
    )
    rest = []
    if abs(roll_deg) >= _LEAST_ROLL_DEG:
        rest.append(f"it is rolled by {abs(roll_deg):.1f} degrees")
    if abs(clock_offset_s) >= _LEAST_CLOCK_OFFSET_S:
        lateness = "late" if clock_offset_s > 0 else "early"
        rest.append(f"its stamps are {1e3 * abs(clock_offset_s):.0f} ms {lateness}")
    if rest:
        explanation += f" Also, {' and '.join(rest)}, which auto_align corrects while running."
    return explanation


def _views(frames: Iterable[Inputs], registrar: Registrar) -> Iterator[View]:
    tracker, previous = None, None
    for rgb, depth, calibration, *stamps in frames:
        capture = registrar.capture(rgb, depth, calibration or _same_view(rgb, depth))
        assert capture.plan.rig
        view = View(capture.plan.rig, thumbnail(capture.rgb), capture.depth_m)
        if stamps and stamps[0]:
            if not (tracker and previous and previous.rig == view.rig):
                tracker = Tracker(view.rig)
            motion = tracker(view.thumbnail, view.depth_m, capture.noise, stamps[0])
            view = view._replace(motion=motion, previous_depth_m=previous and previous.depth_m)
        yield (previous := view)


def _same_view(rgb: NDArray[np.uint8], depth: NDArray[Any]) -> Calibration:
    """An offset in pixels hardly depends on the lens, so a usual one stands in."""
    height, width = rgb.shape[:2]
    focal_px = _USUAL_FOCAL_OVER_WIDTH * width
    color = Camera(width, height, (focal_px, 0, width / 2, 0, focal_px, height / 2, 0, 0, 1))
    return Calibration(color.scaled(*depth.shape[1::-1]), color, np.eye(3), np.zeros(3))


def _gather(views: Iterable[View]) -> tuple[list[Keyframe], Calibration | None]:
    """Keyframes from all along the views, and the last rig. Those of known motion come first."""
    keyframes: list[Keyframe] = []
    rig, has_motion, stride, count = None, False, 1, 0
    for view in views:
        if view.motion and not has_motion and len(keyframes) <= MIN_KEYFRAMES:
            keyframes, has_motion = [], True
        if has_motion and not view.motion:
            continue
        count += 1
        if count % stride == 0 and (keyframe := _finish(make_keyframe(view, np.zeros(4)))):
            keyframes.append(keyframe)
            rig = view.rig
        if len(keyframes) > _MAX_KEYFRAMES:
            keyframes, stride = keyframes[::2], 2 * stride
    return keyframes, rig


def _finish(work: Generator[None, None, Outcome]) -> Outcome:
    while True:
        try:
            next(work)
        except StopIteration as stop:
            outcome: Outcome = stop.value
            return outcome
