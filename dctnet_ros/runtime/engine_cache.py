"""Built engines on disk. A cache that is damaged, full or read-only costs a build, no more."""

import hashlib
import logging
import re
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import NamedTuple

from filelock import FileLock

from dctnet_ros.model.catalog import cache_dir
from dctnet_ros.runtime.backend import Size

FORMAT_VERSION = 2
"""Raise it when the file's layout changes, or the way that an engine is made from a graph."""

_DIGEST_BYTES = hashlib.sha256().digest_size

logger = logging.getLogger(__name__)


class EngineKey(NamedTuple):
    graph_sha256: str
    size: Size
    precision: str
    builder: str
    """TensorRT's version and the platform."""
    gpu: str


class CachedEngine:
    """One file: an engine, then its SHA-256. TensorRT can abort on damaged bytes."""

    def __init__(self, key: EngineKey) -> None:
        parts = (key.graph_sha256[:16], *key[1:], f"v{FORMAT_VERSION}")
        name = "-".join(re.sub(r"[^\w.]+", "_", str(part)) for part in parts)
        self.path = cache_dir() / "engines" / f"{name}.engine"

    def read(self) -> bytes | None:
        try:
            stored = self.path.read_bytes()
        except OSError:
            return None
        engine, digest = stored[:-_DIGEST_BYTES], stored[-_DIGEST_BYTES:]
        return engine if hashlib.sha256(engine).digest() == digest else None

    def read_or_build(self, build: Callable[[], bytes], stale: bytes | None = None) -> bytes:
        """The stored engine, unless it is `stale`. Of two processes, one builds and one waits."""
        with ExitStack() as held:
            with suppress(OSError):
                self.path.parent.mkdir(parents=True, exist_ok=True)
                held.enter_context(FileLock(self.path.with_suffix(".lock")))
            engine = self.read()
            if engine is None or engine == stale:
                engine = build()
                self._write(engine)
            return engine

    def _write(self, engine: bytes) -> None:
        partial = self.path.with_suffix(".partial")
        try:
            partial.write_bytes(engine + hashlib.sha256(engine).digest())
            partial.replace(self.path)
        except OSError as error:
            logger.warning("The engine can't be cached, so each start will build it: %s", error)
            with suppress(OSError):
                partial.unlink()
