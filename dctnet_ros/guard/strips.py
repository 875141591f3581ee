"""Cuts an image into strips of rows that fit the processor's cache, and shares them between cores.

The strips depend on the image's size alone, so the guard's result is the same on any machine.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeVar

from dctnet_ros.parallel import thread_count, together

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_STRIP_PX = 100_000
_MOST_STRIPS = 16


def strips_of(shape: tuple[int, ...]) -> list[slice]:
    height, width = shape
    count = max(1, min(math.ceil(height * width / _STRIP_PX), _MOST_STRIPS, height // 2))
    return [slice(*ends) for ends in pairwise(height * i // count for i in range(count + 1))]


def for_each(work: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    """Each core takes the next item when it is free, since some take far longer than others."""
    waiting, outcomes = iter(range(len(items))), {}

    def take_turns() -> None:
        for index in waiting:
            outcomes[index] = work(items[index])

    together(*[take_turns] * min(thread_count(), len(items)))
    return [outcomes[index] for index in range(len(items))]
