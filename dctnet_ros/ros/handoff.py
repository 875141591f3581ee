"""Passes work between threads so that latency can't pile up."""

import threading
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Newest(Generic[Item]):
    """Holds one item. A newer one takes its place, and `on_replaced` is told."""

    def __init__(self, on_replaced: Callable[[], None]) -> None:
        self._on_replaced = on_replaced
        self._item: Item | None = None
        self._closed = False
        self._changed = threading.Condition()

    @property
    def waiting(self) -> bool:
        return self._item is not None

    def put(self, item: Item) -> None:
        with self._changed:
            if self.waiting:
                self._on_replaced()
            self._item = item
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def items(self, before_taking: Callable[[], object] = lambda: None) -> Iterator[Item]:
        """For one consumer, until closed. What arrives during `before_taking` still wins."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self.waiting or self._closed)
            before_taking()
            with self._changed:
                item, self._item = self._item, None
            if self._closed or item is None:
                return
            yield item
