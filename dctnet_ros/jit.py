"""Compiles the few per-pixel loops that array operations can't express quickly."""

import hashlib
import os
import re
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TypeVar, cast

Kernel = TypeVar("Kernel", bound=Callable[..., object])

_LEAST_FREE_BYTES = 100_000_000
_END_OF_PICKLE = b"."

# Numba fails to import beside Ubuntu's `coverage`, which colcon brings in. It does without any.
_modules: dict[str, Any] = sys.modules
_coverage = _modules.get("coverage")
_modules["coverage"] = None
try:
    import numba
    from numba.extending import overload
finally:
    del _modules["coverage"]
    if _coverage:
        _modules["coverage"] = _coverage


def compiled(kernel: Kernel, **options: object) -> Kernel:
    """Compile `kernel` on first use. It releases the GIL, so pipeline stages overlap."""
    folder, usual = _cache_folder(kernel.__module__), numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder or usual)
    options["error_model"] = "numpy"
    try:
        dispatcher = numba.njit(kernel, nogil=True, cache=bool(folder), **options)
    finally:
        numba.config.CACHE_DIR = usual

    @wraps(kernel)
    def call(*arguments: Any, **named: Any) -> Any:
        return dispatcher(*arguments, **named)

    # Inside another kernel it needs no interface to Python, which is slow to compile.
    overload(call, options, strict=False)(lambda *_, **__: kernel)
    vars(call)["dispatcher"] = dispatcher
    return cast(Kernel, call)


def compiled_sums(kernel: Kernel) -> Kernel:
    """`compiled`, but free to add in any order, without which no sum of floats is vectorised."""
    return compiled(kernel, fastmath={"reassoc"})


@cache
def _cache_folder(module: str) -> Path | None:
    """A sound and writable folder for this version of a module's kernels, if there is one.

    Numba watches a kernel's own file, yet compiles in the kernels and constants that it imports.
    """
    source = _source_of(module)
    sources = (_source_of(name).read_bytes() for name in sorted(_compiled_into(module, set())))
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    roots = numba.config.CACHE_DIR, source.parent / "__pycache__", Path(home, "dctnet_ros/kernels")
    version, place = _digest(b"".join(sources)), _digest(os.fsencode(source))
    for root in filter(None, roots):
        with suppress(OSError):
            folder = Path(root, f"{source.stem}-{place}", version)
            for other in folder.parent.glob("*"):
                if other != folder or any(map(_is_cut, folder.glob("*/*.nb[ic]"))):
                    shutil.rmtree(other, ignore_errors=True)
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
            if shutil.disk_usage(folder).free >= _LEAST_FREE_BYTES:
                return folder
    return None


def _compiled_into(module: str, found: set[str]) -> set[str]:
    """The module, what it imports from its own package, and so on through those with kernels."""
    found.add(module)
    text, package = _source_of(module).read_text("utf-8"), module.partition(".")[0]
    if "@compiled" in text:
        for name in re.findall(rf"^from ({package}\.[\w.]+) import", text, re.MULTILINE):
            if name not in found:
                _compiled_into(name, found)
    return found


def _source_of(module: str) -> Path:
    return Path(str(sys.modules[module].__file__))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def _is_cut(path: Path) -> bool:
    """A robot that loses power can be left with a short file, on which Numba would fail."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 1, 0))
        return file.read() != _END_OF_PICKLE
