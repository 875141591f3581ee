"""Runs the stages of an offline job at the same time."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

Item = TypeVar("Item")
ITEMS_AHEAD = 2
_END: Any = object()


@contextmanager
def ahead(items: Iterable[Item]) -> Iterator[Iterator[Item]]:
    """The same items and errors in the same order, made on another thread a little in advance.

    That thread has stopped by the end of the `with` block.
    """
    remaining, thread = iter(items), ThreadPoolExecutor(1)

    def results() -> Iterator[Item]:
        pending = deque(thread.submit(next, remaining, _END) for _ in range(ITEMS_AHEAD))
        while (item := pending.popleft().result()) is not _END:
            pending.append(thread.submit(next, remaining, _END))
            yield item

    try:
        yield results()
    finally:
        thread.shutdown(cancel_futures=True)
