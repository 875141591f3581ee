"""Runs each pair through the Upsampler on the scheduler's threads, and notes what goes wrong."""

import itertools
import logging
import math
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.lens import Camera
from dctnet_ros.errors import DctnetError, InputError, one_line
from dctnet_ros.motion.report import StreamReport
from dctnet_ros.node.large_images import return_freed_memory, settle_memory
from dctnet_ros.node.scheduler import Scheduler, Stage
from dctnet_ros.parallel import MAX_THREADS
from dctnet_ros.runtime.halving import rehearse_halving
from dctnet_ros.settings import Settings
from dctnet_ros.stream.counters import DROPPED, Counters
from dctnet_ros.stream.plausibility import Watch, doubts
from dctnet_ros.stream.rig import Inputs, MessagePair, MissingCalibration
from dctnet_ros.upsampler import Prepared, Result, Upsampler

logger = logging.getLogger(__name__)

# A back end that fails this often, for this long, is broken. A new process may mend it.
_FATAL_FAILURES = 10
_FATAL_FAILING_S = 5.0
_RECENT_S = 3.0
_SETTLING_FRAMES = 3  # Setting up a stream takes far more memory than following it.


@dataclass
class _Progress:
    """One pair, and what the stages have made of it."""

    pair: MessagePair
    paired_s: float = field(default_factory=time.monotonic)
    decode_ms: float = 0.0
    inputs: Inputs = field(init=False)
    prepared: Prepared = field(init=False)
    result: Result = field(init=False)


class Worker:
    """`publish` sends a pair's result, and returns whether anyone was listening."""

    def __init__(
        self, settings: Settings, counters: Counters, publish: Callable[[MessagePair, Result], bool]
    ) -> None:
        self.upsample: Upsampler | None = None
        """None until the model is loaded and warm."""
        self.fatal: str | None = None
        """Why the node can't go on."""
        self.stream: StreamReport | None = None
        self._counters, self._send = counters, publish
        self._has_spare_cores = len(os.sched_getaffinity(0)) > MAX_THREADS
        self._scheduler = Scheduler(self._can_overlap, self._count_drop)
        self._watch = Watch()
        self._findings: list[str] = []
        self._finished_s = self._failed_s = -math.inf
        self._failure = ""
        self._frames = itertools.count(1)
        self._backend_failures_s: list[float] = []
        self._threads: list[threading.Thread] = []
        self._start(partial(self._load, settings))

    @property
    def is_working(self) -> bool:
        return time.monotonic() - self._finished_s < _RECENT_S

    def submit(self, pair: MessagePair) -> None:
        self._scheduler.submit(_Progress(pair))

    def problems(self) -> list[str]:
        failed = self._failed_s > min(self._finished_s, time.monotonic() - _RECENT_S)
        return [self._failure] * failed + self._findings * self.is_working

    def stop(self, timeout_s: float) -> None:
        """A stage may outlive the wait: an engine build can't be interrupted."""
        self._scheduler.close()
        deadline_s = time.monotonic() + timeout_s
        for thread in self._threads:
            thread.join(max(0.0, deadline_s - time.monotonic()))

    def _start(self, task: Callable[[], None]) -> None:
        def run() -> None:
            try:
                task()
            except Exception as error:
                self.fatal = _describe(error)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        self._threads.append(thread)

    def _load(self, settings: Settings) -> None:
        upsample = settings.upsampler()
        _warm_up(upsample, settings)
        settle_memory()

        def serve(stage: Stage, work: Callable[[Upsampler, _Progress], None]) -> None:
            self._scheduler.serve(stage, partial(self._attempt, stage, partial(work, upsample)))

        self._start(partial(serve, Stage.PREPARE, self._prepare))
        self._start(partial(serve, Stage.PUBLISH, self._publish))
        self.upsample = upsample
        serve(Stage.REFINE, self._refine)  # On the thread that opened the back end.

    def _can_overlap(self) -> bool:
        """The network's threads wait for each other, so taking a core from one holds up all."""
        return self._has_spare_cores or bool(self.upsample and self.upsample.backend.on_gpu)

    def _prepare(self, upsample: Upsampler, frame: _Progress) -> None:
        started_s, settings = time.monotonic(), frame.pair.settings
        frame.inputs = frame.pair.decode()
        frame.decode_ms = _ms_since(started_s)
        upsample.temporal, upsample.auto_align = settings.temporal, settings.auto_align
        upsample.depth_offset_px = settings.depth_offset_px
        frame.prepared = upsample.prepare(*frame.inputs, frame.pair.stamps_s)

    def _refine(self, upsample: Upsampler, frame: _Progress) -> None:
        upsample.limits = frame.pair.settings.limits()
        gain = frame.pair.settings.lambda_gain if frame.pair.has_color else 0.0
        frame.result = upsample.refine(frame.prepared, gain)
        del frame.prepared
        self._backend_failures_s.clear()

    def _publish(self, _: Upsampler, frame: _Progress) -> None:
        started_s, pair, result = time.monotonic(), frame.pair, frame.result
        if self._send(pair, result):
            stage_ms = {"decode": frame.decode_ms, **result.stage_ms}
            stage_ms["publish"] = _ms_since(started_s)
            stage_ms["wait"] = _ms_since(frame.paired_s) - sum(stage_ms.values())
            self._counters.count_published(stage_ms)
        findings = self._watch.look(started_s, frame.inputs, pair.settings, result, pair.is_cropped)
        if result.stream:
            findings += result.stream.problems
        if result.camera is None:
            findings.append(
                f"no camera_info on {pair.settings.topics()['rgb_info']}, so depth goes out "
                "without camera_info or points, and the camera's motion is not followed"
            )
        self._findings, self.stream, self._finished_s = findings, result.stream, time.monotonic()
        if next(self._frames) == _SETTLING_FRAMES:
            return_freed_memory()

    def _attempt(
        self, stage: Stage, work: Callable[[_Progress], None], frame: _Progress
    ) -> _Progress | None:
        try:
            work(frame)
        except Exception as error:  # No single frame may end the node.
            self._note_failure(stage, error)
            return None
        return None if stage is Stage.PUBLISH else frame

    def _note_failure(self, stage: Stage, error: Exception) -> None:
        is_backend = stage is Stage.REFINE and not isinstance(error, InputError)
        cause = "no_calibration" if isinstance(error, MissingCalibration) else "bad_input"
        self._counters.count(DROPPED + ("backend" if is_backend else cause))
        self._failure, self._failed_s = f"frame skipped: {_describe(error)}", time.monotonic()
        logger.warning("%s", self._failure)
        if is_backend:
            failures_s = self._backend_failures_s
            failures_s.append(self._failed_s)
            if (
                len(failures_s) >= _FATAL_FAILURES
                and self._failed_s - failures_s[0] > _FATAL_FAILING_S
            ):
                self.fatal = f"the back end keeps failing: {_describe(error)}"

    def _count_drop(self, cause: str) -> None:
        self._counters.count(DROPPED + cause)


def _warm_up(upsample: Upsampler, settings: Settings) -> None:
    """Load the compiled loops before the first real frame has to wait for them."""
    color = Camera(128, 96, (100.0, 0.0, 63.5, 0.0, 100.0, 47.5, 0.0, 0.0, 1.0))
    calibration = Calibration(color.scaled(64, 48), color, np.eye(3), np.array([0.03, 0.0, 0.0]))
    rgb, depth_m = np.zeros((96, 128, 3), np.uint8), np.ones((48, 64), np.float32)
    depth_m[:, :32] = 2
    prepared = upsample.prepare(rgb, depth_m, calibration, (0.0, 0.0))
    if not upsample.backend.on_gpu:  # TensorRT would build an engine for this size.
        upsample.refine(prepared)
        rehearse_halving()
    upsample.reset()
    doubts(rgb, depth_m, calibration, settings)


def _describe(error: Exception) -> str:
    text = one_line(error)
    return text if isinstance(error, DctnetError) else f"{type(error).__name__}: {text}"


def _ms_since(started_s: float) -> float:
    return 1e3 * (time.monotonic() - started_s)
