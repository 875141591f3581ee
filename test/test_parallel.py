import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from dctnet_ros import parallel
from dctnet_ros.parallel import in_bands, together


@pytest.mark.parametrize("cores", [1, 2, 3, 8])
@pytest.mark.parametrize("count", [0, 1, 2, 7, 480])
def test_bands_cover_each_row_once_and_in_order(monkeypatch, cores, count):
    monkeypatch.setattr(parallel, "thread_count", lambda: cores)
    bands = in_bands(lambda start, stop, step: range(start, stop, step), count, 1)
    assert [row for band in bands for row in band] == list(range(count))


def test_jobs_run_at_the_same_time(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    meeting = threading.Barrier(2, timeout=20)
    assert sorted(together(meeting.wait, meeting.wait)) == [0, 1]


def test_jobs_within_jobs_from_several_callers_all_finish():
    def nested(_):
        return in_bands(lambda start, stop: sum(in_bands(lambda a, b: b - a, stop - start)), 100)

    with ThreadPoolExecutor(4) as callers:
        assert {sum(counts) for counts in callers.map(nested, range(200))} == {100}


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        together(lambda: 1, lambda: 1 / 0)
