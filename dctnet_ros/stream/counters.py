"""What the node counts, under the keys that it gives on /diagnostics."""

import threading
from collections import Counter
from collections.abc import Mapping

BACKEND = "backend"
PAIRS = "pairs"
DEPTH_ONLY = "depth_only"
"""Those of the PAIRS that had no colour."""
PUBLISHED = "published"
STREAM = "stream/"
"""Followed by the name of a figure of `Result.stream`."""
RECEIVED = "received/"
"""Followed by `rgb` or `depth`."""
DROPPED = "dropped/"
"""Followed by one of DROP_CAUSES."""
TOTAL_MS = "total_ms/"
"""Followed by a stage: its time summed over all published frames."""

DROP_CAUSES = {
    "unpaired": "no colour image of its own was near enough in time",
    "busy": "a newer pair arrived before this one's turn",
    "no_calibration": "camera_info or TF was missing or unusable",
    "bad_input": "an image could not be used",
    "backend": "the back end failed",
    "stale": "it grew old while the node was stalled or paused",
}


class Counters:
    """Totals since the start, which any thread may add to."""

    def __init__(self) -> None:
        keys = (RECEIVED + "rgb", RECEIVED + "depth", PAIRS, DEPTH_ONLY, PUBLISHED)
        self._totals = Counter(dict.fromkeys((*keys, *(DROPPED + c for c in DROP_CAUSES)), 0))
        self._total_ms: dict[str, float] = {}
        self._lock = threading.Lock()

    def count(self, key: str, more: int = 1) -> None:
        with self._lock:
            self._totals[key] += more

    def count_published(self, stage_ms: Mapping[str, float]) -> None:
        with self._lock:
            self._totals[PUBLISHED] += 1
            for stage, ms in stage_ms.items():
                self._total_ms[TOTAL_MS + stage] = self._total_ms.get(TOTAL_MS + stage, 0.0) + ms

    def snapshot(self) -> dict[str, float]:
        with self._lock:
            return {**self._totals, **self._total_ms}


def drops_between(before: Mapping[str, float], after: Mapping[str, float]) -> dict[str, int]:
    """Frames lost between two snapshots, for the causes that lost any."""
    return {cause: round(lost) for cause, lost in _growth(DROPPED, before, after).items() if lost}


def stage_ms_between(before: Mapping[str, float], after: Mapping[str, float]) -> dict[str, float]:
    """Each stage's mean time over the frames published between two snapshots."""
    frames = after[PUBLISHED] - before.get(PUBLISHED, 0)
    return {stage: ms / frames for stage, ms in _growth(TOTAL_MS, before, after).items() if frames}


def _growth(
    prefix: str, before: Mapping[str, float], after: Mapping[str, float]
) -> dict[str, float]:
    return {
        key.removeprefix(prefix): total - before.get(key, 0)
        for key, total in after.items()
        if key.startswith(prefix)
    }
