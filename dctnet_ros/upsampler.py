"""The pipeline that the node, the commands and the Python API all run."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.lens import Camera, numbers
from dctnet_ros.errors import InputError
from dctnet_ros.guard.limits import Limits
from dctnet_ros.guard.stages import guard
from dctnet_ros.model.signature import MAX_LAMBDA_GAIN, Answer, GraphInputs
from dctnet_ros.motion.hindsight import Answered, Moment
from dctnet_ros.motion.report import StreamReport
from dctnet_ros.motion.tracking import Stamps
from dctnet_ros.registration.follower import Follower, rehearse
from dctnet_ros.registration.holes import Filled, fill_holes
from dctnet_ros.registration.registrar import RegisteredPair, Registrar, checked_offset, register
from dctnet_ros.runtime.inference import infer
from dctnet_ros.runtime.select import open_backend


@dataclass(frozen=True)
class Prepared:
    """A frame that is ready for the network."""

    pair: RegisteredPair
    filled: Filled
    stage_ms: dict[str, float]
    stream: StreamReport | None
    unfused: Callable[[], RegisteredPair]
    """Registers this frame's own measurements, as `pair` would be without fusion."""
    moment: Moment | None
    """Links it to the stream's earlier answers, if frames are fused."""


@dataclass(frozen=True)
class Result:
    depth_m: NDArray[np.float32]
    """H×W metres along the colour camera's axis, NaN where unknown. The caller's to keep."""
    labels: NDArray[np.uint8]
    """H×W `Label`s."""
    rgb: NDArray[np.uint8]
    """The colour image on the same grid."""
    camera: Camera | None
    """The lens that is true for that grid, if there was a calibration."""
    stage_ms: dict[str, float]
    confidence: NDArray[np.float32]
    """H×W: the chance that the depth is within 2 % of the truth, and 0 where there is none."""
    stream: StreamReport | None
    """What following the stream has found. None for a call without stamps or a calibration."""


class Upsampler:
    """Turns a colour image and a depth image into depth aligned with the colour.

    `dense` turns the guard off and answers every pixel: for benchmarks and pictures, not planning.
    """

    def __init__(
        self,
        model: str | Path = "default",
        backend: str = "auto",
        dense: bool = False,
        *,
        output_scale: float = 1.0,
        rectify_output: bool = False,
        depth_offset_px: tuple[float, float] = (0.0, 0.0),
        temporal: bool = True,
        auto_align: bool = True,
        full_detail: bool = False,
        fill_reach: float = Limits.fill_reach,
        min_confidence: float = Limits.min_confidence,
        min_range_m: float = Limits.min_range_m,
        max_range_m: float = Limits.max_range_m,
    ) -> None:
        self.dense = dense
        self.temporal = temporal
        self.auto_align = auto_align
        self.full_detail = full_detail
        self.limits = Limits(fill_reach, min_confidence, min_range_m, max_range_m)
        self._registrar = Registrar(output_scale, rectify_output, depth_offset_px)
        self._follower: Follower | None = None
        self.backend = open_backend(model, backend)

    def __call__(
        self,
        rgb: NDArray[np.uint8],
        depth: NDArray[Any],
        calibration: Calibration | None = None,
        lambda_gain: float = 1.0,
        stamps_s: Stamps | None = None,
    ) -> Result:
        """`rgb` is H×W×3 uint8; `depth` is h×w, uint16 millimetres or float32 metres.

        Without a calibration the two show the same view. A `lambda_gain` of 0 ignores colour.
        Calls with a calibration and `stamps_s` (colour's, then depth's) are frames of one stream.
        """
        return self.refine(self.prepare(rgb, depth, calibration, stamps_s), lambda_gain)

    def prepare(
        self,
        rgb: NDArray[np.uint8],
        depth: NDArray[Any],
        calibration: Calibration | None = None,
        stamps_s: Stamps | None = None,
    ) -> Prepared:
        """The first half of a call. One thread may prepare a frame while another refines."""
        watch = _Stopwatch({})
        capture = self._registrar.capture(rgb, depth, calibration)
        watch.lap("register")
        motion = fused = report = moment = None
        if stamps_s is not None and capture.plan.rig:
            follower = self._follower_of(capture.plan.rig)
            follower.track(capture, _checked_stamps(stamps_s))
            watch.lap("track")
            motion = follower.align(self.auto_align)
            watch.lap("align")
            fused = follower.fuse(capture, self.temporal)
            watch.lap("fuse")
            report, moment = follower.report(), follower.moment
        pair = register(capture, motion, fused)
        filled = fill_holes(pair.depth_m)
        watch.lap("register")
        unfused = partial(register, capture, motion)
        return Prepared(pair, filled, watch.stage_ms, report, unfused, moment)

    def refine(
        self,
        prepared: Prepared,
        lambda_gain: float = 1.0,
    ) -> Result:
        """The second half."""
        if not 0 <= lambda_gain <= MAX_LAMBDA_GAIN:
            raise InputError(
                f"lambda_gain must be from 0 to {MAX_LAMBDA_GAIN:g}, not {lambda_gain}"
            )
        pair, watch = prepared.pair, _Stopwatch(prepared.stage_ms)

        def with_hindsight(inputs: GraphInputs, answer: Answer) -> Answer:
            if prepared.moment and pair.camera and lambda_gain:
                watch.lap("infer")
                frame, sensed = Answered(*answer, inputs.rgb), (inputs.depth_m, inputs.measured)
                view = pair.camera, inputs.magnification
                made_with = self.backend, lambda_gain, self.dense
                answer = Answer(*prepared.moment.settle(frame, *sensed, *view, made_with))
                watch.lap("fuse")
            return answer

        options = lambda_gain, self.dense, self.full_detail
        answer = infer(self.backend, pair, prepared.filled, *options, with_hindsight)
        watch.lap("infer")
        depth_m, labels, confidence = guard(
            answer, pair, prepared.filled, self.limits, self.dense, uses_colour=lambda_gain > 0
        )
        watch.lap("guard")
        return Result(
            depth_m, labels, pair.rgb, pair.camera, watch.stage_ms, confidence, prepared.stream
        )

    def reset(self) -> None:
        """Forget the stream so far, and the alignment that was learnt from it."""
        self._follower = None

    @property
    def depth_offset_px(self) -> tuple[float, float]:
        return self._registrar.depth_offset_px

    @depth_offset_px.setter
    def depth_offset_px(self, offset_px: tuple[float, float]) -> None:
        self._registrar.depth_offset_px = checked_offset(offset_px)

    def _follower_of(self, rig: Calibration) -> Follower:
        """Another calibration, or other image sizes, begin another stream."""
        follower = self._follower
        if follower is None or follower.rig != rig:
            rehearse()
            follower = self._follower = Follower(rig)
        return follower


def _checked_stamps(stamps_s: Stamps) -> Stamps:
    values = numbers(stamps_s, "stamps_s")
    if values.size != 2:
        raise InputError(f"stamps_s is (colour's, depth's) in seconds, not {stamps_s}")
    return float(values[0]), float(values[1])


class _Stopwatch:
    def __init__(self, earlier_ms: dict[str, float]) -> None:
        self.stage_ms, self._started_s = dict(earlier_ms), time.perf_counter()

    def lap(self, stage: str) -> None:
        started_s, self._started_s = self._started_s, time.perf_counter()
        self.stage_ms[stage] = self.stage_ms.get(stage, 0) + 1e3 * (self._started_s - started_s)
