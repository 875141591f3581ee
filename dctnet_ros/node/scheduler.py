"""Decides when each frame goes through each stage. It knows nothing of ROS or of images.

The policy: the newest frame starts when there is room for it, and a frame that has grown old is
dropped. There is room for one frame in the first two stages, or for two if they can overlap.
"""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from statistics import median_low
from typing import Any

# A frame is stale at this age, plus a few times what its work usually takes.
_STALE_S = 1.0
_USUAL_TIMES = 3
_ASSUMED_WORK_S = 0.5
_REMEMBERED_FRAMES = 3


class Stage(IntEnum):
    PREPARE = 0
    REFINE = 1
    PUBLISH = 2


@dataclass
class Job:
    value: Any
    """What the last stage made, for the next."""
    submitted_s: float
    started_s: float = 0.0


class Scheduler:
    """Any thread may call any method. `on_drop` is told the cause: `busy` or `stale`."""

    def __init__(
        self,
        can_overlap: Callable[[], bool],
        on_drop: Callable[[str], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._can_overlap, self._on_drop, self._clock = can_overlap, on_drop, clock
        self._waiting: dict[Stage, deque[Job]] = {stage: deque() for stage in Stage}
        self._under_way = 0
        self._work_s = deque([_ASSUMED_WORK_S], maxlen=_REMEMBERED_FRAMES)
        self._is_closed = False
        self._lock = threading.RLock()
        self._ready = {stage: threading.Condition(self._lock) for stage in Stage}

    def submit(self, value: Any) -> None:
        with self._lock:
            self._offer(Stage.PREPARE, Job(value, self._clock()))

    def start(self, stage: Stage) -> Job | None:
        """The job that this stage should work on now, if any."""
        with self._lock:
            waiting, room = self._waiting[stage], 1 + self._can_overlap()
            while waiting and (stage is not Stage.PREPARE or self._under_way < room):
                job = waiting.popleft()
                if stage is Stage.PREPARE:
                    self._under_way += 1
                    job.started_s = self._clock()
                stale_s = _STALE_S + _USUAL_TIMES * median_low(self._work_s)
                if self._clock() - job.submitted_s <= stale_s:
                    return job
                self._on_drop("stale")
                self.finish(stage, job, None)
            return None

    def finish(self, stage: Stage, job: Job, value: Any) -> None:
        """`value` goes to the next stage. None ends the job."""
        with self._lock:
            job.value = value
            if stage is Stage.REFINE and value is not None:
                self._work_s.append(self._clock() - job.started_s)
            if stage is Stage.REFINE or (stage is Stage.PREPARE and value is None):
                self._under_way -= 1
                self._ready[Stage.PREPARE].notify()
            if value is not None and stage is not Stage.PUBLISH:
                self._offer(Stage(stage + 1), job)

    def serve(self, stage: Stage, work: Callable[[Any], Any]) -> None:
        """Be this stage's one thread, until `close`."""
        while job := self._wait_for(stage):
            self.finish(stage, job, work(job.value))

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for ready in self._ready.values():
                ready.notify()

    def _offer(self, stage: Stage, job: Job) -> None:
        waiting = self._waiting[stage]
        if waiting and stage is not Stage.REFINE:  # That queue is bounded by the room.
            waiting.pop()
            self._on_drop("busy")
        waiting.append(job)
        self._ready[stage].notify()

    def _wait_for(self, stage: Stage) -> Job | None:
        with self._lock:
            while not self._is_closed:
                if job := self.start(stage):
                    return job
                self._ready[stage].wait()
            return None
