import itertools
import threading

import pytest

from dctnet_ros.tools.overlap import ITEMS_AHEAD, ahead


def test_items_and_then_the_error_come_in_order():
    seen = []
    with ahead(1 / n for n in (4, 2, 0, 1)) as items, pytest.raises(ZeroDivisionError):
        seen.extend(items)
    assert seen == [0.25, 0.5]


def test_leaving_early_stops_the_threads_not_far_ahead():
    before, numbers = set(threading.enumerate()), itertools.count()
    with ahead(numbers) as first, ahead(first) as second:
        assert list(itertools.islice(second, 5)) == [0, 1, 2, 3, 4]
    assert next(numbers) <= 5 + 2 * ITEMS_AHEAD
    assert set(threading.enumerate()) <= before
