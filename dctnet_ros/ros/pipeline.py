"""Runs frames through three overlapping stages: register, infer and publish."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from dctnet_ros.errors import DctnetError, InputError
from dctnet_ros.ros.handoff import Newest
from dctnet_ros.ros.warm_up import warm_up
from dctnet_ros.settings import Settings
from dctnet_ros.stream.counters import DROPPED, Counters
from dctnet_ros.stream.rig import MessagePair, MissingCalibration
from dctnet_ros.upsampler import Prepared, Result, Upsampler

logger = logging.getLogger(__name__)

# A back end that fails this often, for this long, is broken. A new process may mend it.
_FATAL_FAILURES = 10
_FATAL_FAILING_S = 5.0
# How long a stall (an engine build) may hold a frame: with a newer one waiting, and without.
_STALL_S = 1.0
_LONE_STALL_S = 30.0


@dataclass(frozen=True)
class Job:
    pair: MessagePair
    lambda_gain: float
    paired_s: float = field(default_factory=time.monotonic)
    stage_ms: dict[str, float] = field(default_factory=dict)


class Pipeline:
    """`publish` sends a result under a header, and returns whether anyone was listening."""

    def __init__(
        self, settings: Settings, counters: Counters, publish: Callable[[Any, Result], bool]
    ) -> None:
        self.upsample: Upsampler | None = None
        """None until the model is loaded and warm."""
        self.fatal: str | None = None
        """Why the node can't go on."""
        self.failure: tuple[float, str] = (-math.inf, "")
        """When the latest frame failed, and why."""
        self.finished_s = -math.inf
        self.calibrated = True
        self._settings = settings
        self._counters = counters
        self._publish = publish
        self._paired: Newest[Job] = Newest(self._count_busy)
        self._prepared: Newest[tuple[Job, Prepared]] = Newest(self._count_busy)
        self._refined: Newest[tuple[Job, Result]] = Newest(self._count_busy)
        self._network_idle = threading.Event()
        self._network_free_s = 0.0
        self._prepare_s = self._infer_s = 0.0
        self._backend_failures_s: list[float] = []
        self._threads: list[threading.Thread] = []
        self._start(self._infer_frames)

    def submit(self, job: Job) -> None:
        self._paired.put(job)

    def stop(self, timeout_s: float) -> None:
        """A stage may outlive the wait: an engine build can't be interrupted."""
        for slot in (self._paired, self._prepared, self._refined):
            slot.close()
        self._network_idle.set()
        deadline_s = time.monotonic() + timeout_s
        for thread in self._threads:
            thread.join(max(0.0, deadline_s - time.monotonic()))

    def _start(self, stage: Callable[[], None]) -> None:
        def run() -> None:
            try:
                stage()
            except Exception as error:
                self.fatal = _describe(error)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        self._threads.append(thread)

    def _register_frames(self, upsample: Upsampler) -> None:
        for job in self._paired.items(before_taking=self._wait_for_turn):
            with self._skipping_on_failure("bad_input"):
                started_s = time.monotonic()
                frame = job.pair.decode()
                job.stage_ms["decode"] = _ms_since(started_s)
                prepared = upsample.prepare(*frame)
                now_s = time.monotonic()
                self._prepare_s = now_s - started_s
                self._network_free_s = max(now_s, self._network_free_s) + self._infer_s
                self._network_idle.clear()
                self._prepared.put((job, prepared))

    def _wait_for_turn(self) -> None:
        """Finish registering as the network comes free: sooner, and the frame only ages."""
        self._network_idle.wait(self._network_free_s - self._prepare_s - time.monotonic())

    def _infer_frames(self) -> None:
        upsample = self._settings.upsampler()
        warm_up(upsample)
        self._start(lambda: self._register_frames(upsample))
        self._start(self._publish_frames)
        self.upsample = upsample
        for job, prepared in self._prepared.items():
            started_s = time.monotonic()
            self._network_free_s = started_s + self._infer_s
            with self._skipping_on_failure("backend"):
                result = upsample.refine(prepared, job.lambda_gain)
                self._backend_failures_s.clear()
                took_s = time.monotonic() - started_s
                superseded = self._paired.waiting or self._prepared.waiting
                if took_s > 3 * self._infer_s + (_STALL_S if superseded else _LONE_STALL_S):
                    self._counters.count(DROPPED + "stale")
                else:
                    self._refined.put((job, result))
                self._infer_s = took_s
            if not self._prepared.waiting:
                self._network_idle.set()

    def _publish_frames(self) -> None:
        for job, result in self._refined.items():
            with self._skipping_on_failure("bad_input"):
                started_s = time.monotonic()
                self.calibrated = result.camera is not None
                if self._publish(job.pair.header, result):
                    stage_ms = job.stage_ms | result.stage_ms | {"publish": _ms_since(started_s)}
                    stage_ms["wait"] = _ms_since(job.paired_s) - sum(stage_ms.values())
                    self._counters.count_published(stage_ms)
                self.finished_s = time.monotonic()

    @contextmanager
    def _skipping_on_failure(self, cause: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # No single frame may end the node.
            now_s, reason = time.monotonic(), _describe(error)
            if isinstance(error, InputError):
                cause = "no_calibration" if isinstance(error, MissingCalibration) else "bad_input"
            self._counters.count(DROPPED + cause)
            self.failure = (now_s, f"frame skipped: {reason}")
            logger.warning("%s", self.failure[1])
            if cause == "backend":
                failures_s = self._backend_failures_s
                failures_s.append(now_s)
                if len(failures_s) >= _FATAL_FAILURES and now_s - failures_s[0] > _FATAL_FAILING_S:
                    self.fatal = f"the back end keeps failing: {reason}"

    def _count_busy(self) -> None:
        self._counters.count(DROPPED + "busy")


def _describe(error: Exception) -> str:
    text = " ".join(str(error).split())
    return text if isinstance(error, DctnetError) else f"{type(error).__name__}: {text}"


def _ms_since(started_s: float) -> float:
    return 1e3 * (time.monotonic() - started_s)
