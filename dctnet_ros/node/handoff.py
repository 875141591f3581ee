"""Passes work between threads so that latency can't pile up."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Newest(Generic[Item]):
    """Holds one item. A newer one takes its place, and `on_replaced` is told."""

    def __init__(self, on_replaced: Callable[[], None]) -> None:
        self._on_replaced = on_replaced
        self._items: list[Item] = []
        self._closed = False
        self._changed = threading.Condition()

    @property
    def waiting(self) -> bool:
        return bool(self._items)

    def put(self, item: Item) -> None:
        with self._changed:
            if self._items:
                self._on_replaced()
            self._items = [item]
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def serve(
        self, handle: Callable[[Item], None], before_taking: Callable[[], object] = lambda: None
    ) -> None:
        """For one consumer, until closed. What arrives during `before_taking` still wins."""
        while self._wait_for_item():
            before_taking()
            handle(self._take())  # Unnamed, so that its images are freed before the next wait.

    def _wait_for_item(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._items or self._closed)
            return not self._closed

    def _take(self) -> Item:
        with self._changed:
            return self._items.pop()
