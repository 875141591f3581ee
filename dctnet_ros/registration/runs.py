"""Finds the runs of set flags in a row, passing quickly over the stretches between their ends."""

import numpy as np
from numpy.typing import NDArray

from dctnet_ros.jit import compiled

Flags = NDArray[np.uint8]

_A_WORD = 8
_ALL_SET = np.uint64(0x0101010101010101)


@compiled
def row_of_flags(width: int) -> tuple[Flags, NDArray[np.intp]]:
    """The two arrays for `find_runs`. Set only the first `width` flags, to 0 or 1."""
    size = (width // _A_WORD + 1) * _A_WORD
    return np.zeros(size, np.uint8), np.empty(size + 1, np.intp)


@compiled
def find_runs(flags: Flags, ends: NDArray[np.intp]) -> int:
    """Writes each run's start and stop to `ends`, and returns the number of runs."""
    words, count, state = flags.view(np.uint64), np.uint64(0), np.uint64(0)
    for word in range(words.size):
        if words[word] != state * _ALL_SET:
            for x in range(word * _A_WORD, (word + 1) * _A_WORD):
                ends[count] = x
                count += np.uint64(flags[x] != state)
                state = np.uint64(flags[x])
    return int(count) // 2
