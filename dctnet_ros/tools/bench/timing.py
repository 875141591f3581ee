"""Times a call once it is warm."""

import time
from collections.abc import Callable
from statistics import median

MIN_RUNS = 3


def durations_ms(call: Callable[[], object], seconds: float) -> list[float]:
    """After one call that is not counted, call for about `seconds`."""
    call()
    durations: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(durations) < MIN_RUNS or time.perf_counter() < deadline:
        started = time.perf_counter()
        call()
        durations.append(1e3 * (time.perf_counter() - started))
    return durations


def median_ms(call: Callable[[], object], seconds: float) -> float:
    return median(durations_ms(call, seconds))
