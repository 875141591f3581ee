"""Compiles the few per-pixel loops that array operations can't express quickly."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Kernel = TypeVar("Kernel", bound=Callable[..., object])


def compiled(kernel: Kernel) -> Kernel:
    """Compile `kernel` on first use. It releases the GIL, so pipeline stages overlap."""
    try:
        return cast(Kernel, numba.njit(kernel, nogil=True, error_model="numpy", cache=True))
    except RuntimeError:  # No cache folder is writable.
        return cast(Kernel, numba.njit(kernel, nogil=True, error_model="numpy"))
