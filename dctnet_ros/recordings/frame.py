"""What every source of frames gives."""

import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.errors import InputError
from dctnet_ros.registration.holes import Depth
from dctnet_ros.settings import Settings
from dctnet_ros.stream.rig import Frame as Inputs

logger = logging.getLogger(__name__)
MOST_CAUSES = 8

TruthLoader = Callable[[Inputs], tuple[Depth, Calibration | None]]


@dataclass(frozen=True)
class Frame:
    """One pair, not yet decoded, so that passing over it is cheap. Loading raises InputError."""

    name: str
    load: Callable[[], Inputs]
    """The Upsampler's arguments: (rgb, depth_m, calibration)."""
    load_truth: TruthLoader | None = None
    """The truth as its own camera saw it, and that camera; None for the colour's view."""
    stamp_ns: int = 0
    frame_id: str = ""


class Source(ABC):
    """Frames that can be gone through any number of times."""

    path: Path
    settings: Settings
    has_truth: bool
    is_sequence: bool
    """Whether each frame follows the one before it in time."""
    skipped: Counter[str]
    """The frames lost in the latest pass, by cause."""

    @abstractmethod
    def frames(self, with_truth: bool = False) -> Iterator[Frame]:
        """All frames or, `with_truth`, those that have truth, ready to load it."""

    @abstractmethod
    def expected_frames(self, with_truth: bool = False) -> int:
        """About how many `frames` gives."""

    def skip(self, frame: Frame, error: InputError) -> None:
        """Count a frame that can't be used, and log each cause once."""
        cause = str(error)
        if cause not in self.skipped and len(self.skipped) >= MOST_CAUSES:
            cause = "other faults"
        if cause not in self.skipped:
            logger.warning("skipping %s: %s", frame.name, cause)
        self.skipped[cause] += 1

    def losses(self) -> list[str]:
        """A sentence for each cause of frames being lost in the latest pass."""
        return [f"Left out {count}: {cause}." for cause, count in self.skipped.most_common()]

    def facts(self) -> dict[str, str]:
        """Where the frames come from, for a report."""
        return {"Source": str(self.path)}

    def no_frames_error(self) -> InputError:
        """Why a pass gave nothing that could be used."""
        causes = [cause for cause, _ in self.skipped.most_common(1)] or ["it holds no pair"]
        return InputError(f"no frame of {self.path} can be used: {causes[0]}")
