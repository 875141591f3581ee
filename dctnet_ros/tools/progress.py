"""The progress bar of long work."""

import sys
from typing import NoReturn

from tqdm import tqdm


def progress(action: str, frames: int) -> "tqdm[NoReturn]":
    """A bar to `update` at each frame. It shows after a second, and seldom in a log."""
    interval_s = 0.1 if sys.stderr.isatty() else 10.0
    return tqdm(desc=action, total=frames, unit="frame", mininterval=interval_s, delay=1)
