"""Shares one frame's work between cores, for code that releases the GIL."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import pairwise
from typing import TypeVar

Outcome = TypeVar("Outcome")

MAX_THREADS = 8
PIXELS_A_BAND = 400_000
"""Simple work on fewer pixels than this is done before another core has woken and fetched them."""


def thread_count() -> int:
    """The cores that this process may use, which can be fewer than the machine has."""
    return min(len(os.sched_getaffinity(0)), MAX_THREADS)


def together(*jobs: Callable[[], Outcome]) -> list[Outcome]:
    """Each job's result. The caller works too, and takes back what no other thread has begun."""
    if thread_count() == 1:
        return [job() for job in jobs]
    offers = [_pool().submit(job) for job in jobs[1:]]
    results = [job() for job in jobs[:1]]
    for job, offer in zip(jobs[1:], offers, strict=True):
        results.append(job() if offer.cancel() else offer.result())
    return results


def in_bands(
    work: Callable[..., Outcome], count: int, *arguments: object, most: int = MAX_THREADS
) -> list[Outcome]:
    """Calls `work(start, stop, *arguments)` for one band of `range(count)` on each core, up to
    `most` bands.
    """
    bands = min(thread_count(), max(min(count, most), 1))
    ends = [count * band // bands for band in range(bands + 1)]
    return together(*(partial(work, *band, *arguments) for band in pairwise(ends)))


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(thread_count() - 1, 1), "dctnet")


os.register_at_fork(after_in_child=_pool.cache_clear)
