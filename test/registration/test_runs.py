import numpy as np
import pytest

from dctnet_ros.registration.runs import find_runs, row_of_flags


@pytest.mark.parametrize("width", [1, 7, 8, 9, 64, 131])
def test_runs_start_and_stop_where_the_flags_change(width):
    rng = np.random.default_rng(width)
    flags, ends = row_of_flags(width)
    for longest in [1, 1, 3, 3, 20, 20, 200, 200, 200]:
        row = rng.integers(0, 2, width).repeat(rng.integers(1, longest + 1, width))[:width]
        flags[:width] = row
        count = find_runs(flags, ends)
        assert list(ends[: 2 * count]) == list(np.flatnonzero(np.diff(row, prepend=0, append=0)))
