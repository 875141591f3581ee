"""Compiles the few per-pixel loops that array operations can't express quickly."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Kernel = TypeVar("Kernel", bound=Callable[..., object])


@cache
def _fingerprint(folder: Path) -> str:
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(b"".join(text for text in sources if b"@compiled" in text)).hexdigest()


class _Cache(FunctionCache):
    """Numba's cache, except that a stale, damaged or full one costs a compilation and no more."""

    def __init__(self, kernel: Callable[..., object]) -> None:
        super().__init__(kernel)
        self._folder = Path(kernel.__code__.co_filename).parent

    def _index_key(self, *arguments: Any) -> object:
        # Numba watches the kernel's own file, yet compiles in what it calls from the files beside.
        return super()._index_key(*arguments), _fingerprint(self._folder)

    def load_overload(self, *arguments: Any) -> object:
        try:
            return super().load_overload(*arguments)
        except Exception:  # Unpickling can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):
            super().save_overload(*arguments)


def compiled(kernel: Kernel) -> Kernel:
    """Compile `kernel` on first use. It releases the GIL, so pipeline stages overlap."""
    dispatcher = numba.njit(kernel, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # No cache folder is writable.
        dispatcher._cache = _Cache(kernel)
    return cast(Kernel, dispatcher)
