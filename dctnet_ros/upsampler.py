"""The pipeline that the node, the commands and the Python API all run."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.lens import Camera
from dctnet_ros.errors import InputError
from dctnet_ros.guard import guard
from dctnet_ros.guard.limits import Limits
from dctnet_ros.model.signature import MAX_LAMBDA_GAIN
from dctnet_ros.motion.report import StreamReport
from dctnet_ros.registration.holes import Filled, fill_holes
from dctnet_ros.registration.registrar import RegisteredPair, Registrar
from dctnet_ros.runtime.inference import infer
from dctnet_ros.runtime.select import open_backend


@dataclass(frozen=True)
class Prepared:
    """A frame that is ready for the network."""

    pair: RegisteredPair
    filled: Filled
    stage_ms: dict[str, float]
    stream: StreamReport | None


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
        fill_reach: float = Limits.fill_reach,
        min_confidence: float = Limits.min_confidence,
        min_range_m: float = Limits.min_range_m,
        max_range_m: float = Limits.max_range_m,
    ) -> None:
        self.dense = dense
        self.temporal = temporal
        self.auto_align = auto_align
        self.limits = Limits(fill_reach, min_confidence, min_range_m, max_range_m)
        self._register = Registrar(output_scale, rectify_output, depth_offset_px)
        self.backend = open_backend(model, backend)

    def __call__(
        self,
        rgb: NDArray[np.uint8],
        depth: NDArray[Any],
        calibration: Calibration | None = None,
        lambda_gain: float = 1.0,
        stamps_s: tuple[float, float] | None = None,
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
        stamps_s: tuple[float, float] | None = None,
    ) -> Prepared:
        """The first half of a call. One thread may prepare a frame while another refines."""
        started = time.perf_counter()
        pair = self._register(rgb, depth, calibration)
        filled = fill_holes(pair.depth_m)
        stream = None if stamps_s is None or calibration is None else StreamReport({}, [])
        return Prepared(pair, filled, {"register": _ms_since(started)}, stream)

    def reset(self) -> None:
        """Forget the stream so far."""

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
        pair, stage_ms = prepared.pair, dict(prepared.stage_ms)

        started = time.perf_counter()
        answer = infer(self.backend, pair, prepared.filled, lambda_gain, self.dense)
        stage_ms["infer"] = _ms_since(started)

        started = time.perf_counter()
        depth_m, labels, confidence = guard(answer, pair, prepared.filled, self.limits, self.dense)
        stage_ms["guard"] = _ms_since(started)
        return Result(depth_m, labels, pair.rgb, pair.camera, stage_ms, confidence, prepared.stream)


def _ms_since(started: float) -> float:
    return 1e3 * (time.perf_counter() - started)
