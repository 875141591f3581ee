"""Runs frames through three overlapping stages: register, infer and publish."""

import logging
import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from dctnet_ros.errors import DctnetError, InputError
from dctnet_ros.node.handoff import Newest
from dctnet_ros.node.warm_up import warm_up
from dctnet_ros.runtime.backend import MAX_CPU_THREADS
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
class _Job:
    header: Any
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
        self._counters = counters
        self._publish = publish
        count_busy = partial(counters.count, DROPPED + "busy")
        self._paired: Newest[tuple[_Job, MessagePair]] = Newest(count_busy)
        self._prepared: Newest[tuple[_Job, Prepared]] = Newest(count_busy)
        self._refined: Newest[tuple[_Job, Result]] = Newest(count_busy)
        self._network_idle = threading.Event()
        self._network_idle.set()
        self._network_free_s = self._prepare_s = self._infer_s = 0.0
        self._backend_failures_s: list[float] = []
        self._threads: list[threading.Thread] = []
        self._start(self._load_and_infer, settings)

    def submit(self, pair: MessagePair, lambda_gain: float) -> None:
        self._paired.put((_Job(pair.header, lambda_gain), pair))

    def stop(self, timeout_s: float) -> None:
        """A stage may outlive the wait: an engine build can't be interrupted."""
        for slot in (self._paired, self._prepared, self._refined):
            slot.close()
        self._network_idle.set()
        deadline_s = time.monotonic() + timeout_s
        for thread in self._threads:
            thread.join(max(0.0, deadline_s - time.monotonic()))

    def _start(self, stage: Callable[..., None], *arguments: object) -> None:
        def run() -> None:
            try:
                stage(*arguments)
            except Exception as error:
                self.fatal = _describe(error)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        self._threads.append(thread)

    def _load_and_infer(self, settings: Settings) -> None:
        upsample = settings.upsampler()
        warm_up(upsample)
        # The network's threads wait for each other, so taking a core from one holds up all.
        has_spare_core = upsample.backend.on_gpu or len(os.sched_getaffinity(0)) > MAX_CPU_THREADS
        wait = self._wait_for_turn if has_spare_core else self._network_idle.wait
        self._start(self._paired.serve, partial(self._register, upsample), wait)
        self._start(self._refined.serve, self._send)
        self.upsample = upsample
        self._prepared.serve(partial(self._infer, upsample))

    def _wait_for_turn(self) -> None:
        """Finish registering as the network comes free: sooner, and the frame only ages."""
        self._network_idle.wait(self._network_free_s - self._prepare_s - time.monotonic())

    def _register(self, upsample: Upsampler, work: tuple[_Job, MessagePair]) -> None:
        job, pair = work
        with self._skipping_on_failure("bad_input"):
            started_s = time.monotonic()
            frame = pair.decode()
            job.stage_ms["decode"] = _ms_since(started_s)
            prepared = upsample.prepare(*frame)
            self._prepare_s = time.monotonic() - started_s
            self._network_free_s = max(time.monotonic(), self._network_free_s) + self._infer_s
            self._network_idle.clear()
            self._prepared.put((job, prepared))

    def _infer(self, upsample: Upsampler, work: tuple[_Job, Prepared]) -> None:
        job, prepared = work
        started_s = time.monotonic()
        self._network_free_s = started_s + self._infer_s
        with self._skipping_on_failure("backend"):
            result = upsample.refine(prepared, job.lambda_gain)
            superseded = self._paired.waiting or self._prepared.waiting
            self._backend_failures_s.clear()
            usual_s, self._infer_s = self._infer_s, time.monotonic() - started_s
            if self._infer_s > 3 * usual_s + (_STALL_S if superseded else _LONE_STALL_S):
                self._counters.count(DROPPED + "stale")
            else:
                self._refined.put((job, result))
        self._release_network()

    def _release_network(self) -> None:
        if not self._prepared.waiting:
            self._network_idle.set()

    def _send(self, work: tuple[_Job, Result]) -> None:
        job, result = work
        with self._skipping_on_failure("bad_input"):
            started_s = time.monotonic()
            self.calibrated = result.camera is not None
            if self._publish(job.header, result):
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


def _describe(error: Exception) -> str:
    text = " ".join(str(error).split())
    return text if isinstance(error, DctnetError) else f"{type(error).__name__}: {text}"


def _ms_since(started_s: float) -> float:
    return 1e3 * (time.monotonic() - started_s)
