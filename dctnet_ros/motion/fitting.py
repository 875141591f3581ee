"""Least squares and medians for compiled loops, where NumPy's would need SciPy or be slow."""

import numpy as np

from dctnet_ros.camera.lens import Floats
from dctnet_ros.jit import compiled, compiled_sums
from dctnet_ros.motion.pyramid import Image, Real

_MEDIAN_BITS = 16


@compiled_sums
def add_products(terms: Image, weights: Image, count: int, equations: Floats) -> None:
    """Adds to N×(N+1) normal equations. `terms` has a row for each unknown, then the target."""
    for a in range(len(equations)):
        for b in range(a, len(equations) + 1):
            total = Real(0)
            for i in range(count):
                total += weights[i] * terms[a, i] * terms[b, i]
            equations[a, b] += total


@compiled
def solve(equations: Floats) -> None:
    """Gaussian elimination of the upper triangle. The solution replaces the last column."""
    size = len(equations)
    for a in range(size):
        for b in range(a + 1, size):
            for c in range(b, size + 1):
                equations[b, c] -= equations[a, b] / equations[a, a] * equations[a, c]
    for a in range(size - 1, -1, -1):
        for b in range(a + 1, size):
            equations[a, size] -= equations[a, b] * equations[b, size]
        equations[a, size] /= equations[a, a]


@compiled
def median_size(values: Image) -> Real:
    """The median of their absolute values, within 0.4 %. Floats sort as their bits do."""
    bits, median = values.view(np.int32), 0
    for place in range(30, 30 - _MEDIAN_BITS, -1):
        trial, below = np.int32(median | 1 << place), 0
        for i in range(bits.size):
            below += int(np.int32(bits[i] & 0x7FFFFFFF) < trial)
        median = int(trial) if below <= bits.size // 2 else median
    return Real(np.int32(median).view(Real))


@compiled
def clamp(value: Real, low: Real, high: Real) -> Real:
    """NaN gives `low`."""
    value = value if value > low else low
    return value if value < high else high
