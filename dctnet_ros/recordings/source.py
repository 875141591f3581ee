"""What every recording gives: its frames in order, each with its truth where there is any."""

import logging
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dctnet_ros.camera.arrays import resample
from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.errors import InputError
from dctnet_ros.registration.holes import Depth
from dctnet_ros.registration.registrar import Registrar
from dctnet_ros.settings import Settings
from dctnet_ros.stream.plausibility import Watch, doubts
from dctnet_ros.stream.rig import Inputs
from dctnet_ros.upsampler import Prepared, Upsampler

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
    stamps_ns: tuple[int, int] | None = None
    """Colour's and depth's. None for a still scene, which is unrelated to the others."""

    @property
    def stamps_s(self) -> tuple[float, float] | None:
        return self.stamps_ns and (self.stamps_ns[0] / 1e9, self.stamps_ns[1] / 1e9)


@dataclass(frozen=True)
class LoadedFrame:
    frame: Frame
    inputs: Inputs
    truth_m: Depth | None
    """In the output's view."""


class Source(ABC):
    """A recording, which can be gone through any number of times."""

    is_sequence: bool
    """Whether each frame follows the one before it in time."""

    def __init__(self, path: Path, settings: Settings) -> None:
        self.path, self.settings = path, settings
        self.skipped: Counter[str] = Counter()
        """The frames lost in the latest pass, by cause."""
        self._watch, self._prepared_frames = Watch(), 0
        self._doubts: dict[str, tuple[str, int]] = {}
        self._register_truth = TruthRegistrar(settings)

    @abstractmethod
    def frames(self, with_truth: bool = False) -> Iterator[Frame]:
        """Start a pass over all frames. `with_truth`, those that have truth can load it."""

    @abstractmethod
    def expected_frames(self, with_truth: bool = False) -> int:
        """About how many frames there are or, `with_truth`, how many of them have truth."""

    @property
    def has_truth(self) -> bool:
        return self.expected_frames(with_truth=True) > 0

    def load(self, frames: Iterable[Frame]) -> Iterator[LoadedFrame]:
        """Decode these frames and register their truth. Those that can't be used are skipped."""
        for frame in frames:
            with self.skipping(frame):
                yield self.load_frame(frame)

    def load_frame(self, frame: Frame) -> LoadedFrame:
        inputs = frame.load()
        truth = frame.load_truth(inputs) if frame.load_truth else None
        return LoadedFrame(frame, inputs, self._register_truth(inputs, *truth) if truth else None)

    def prepare(
        self, upsampler: Upsampler, frames: Iterable[LoadedFrame]
    ) -> Iterator[tuple[LoadedFrame, Prepared]]:
        """One pass through the first half of the pipeline, which starts with no history."""
        upsampler.reset()
        self._watch, self._doubts, self._prepared_frames = Watch(), {}, 0
        for loaded in frames:
            with self.skipping(loaded.frame):
                yield loaded, self.prepare_frame(upsampler, loaded)

    def prepare_frame(self, upsampler: Upsampler, loaded: LoadedFrame) -> Prepared:
        """Also looks for signs of wrong input."""
        stamps_s, inputs = loaded.frame.stamps_s, loaded.inputs
        prepared = upsampler.prepare(*inputs, stamps_s)
        if stamps_s:
            texts = self._watch.look(stamps_s[0], inputs, self.settings, prepared.pair)
            texts = [*texts, *(prepared.stream.problems if prepared.stream else ())]
        else:
            texts = [each.text for each in doubts(*inputs, self.settings, prepared.pair)]
        self._prepared_frames += 1
        for text in texts:
            kind = re.sub(r"[-\d.]", "", text)  # Its figures may change from frame to frame.
            self._doubts[kind] = text, self._doubts.get(kind, ("", 0))[1] + 1
        return prepared

    @contextmanager
    def skipping(self, frame: Frame) -> Iterator[None]:
        """Count a frame that can't be used, and log each cause once."""
        try:
            yield
        except InputError as error:
            if not self.is_sequence:  # A mean over fewer scenes would be another figure.
                raise InputError(f"scene {frame.name}: {error}") from error
            cause = str(error)
            if cause not in self.skipped and len(self.skipped) >= MOST_CAUSES:
                cause = "other faults"
            if cause not in self.skipped:
                logger.warning("skipping %s: %s", frame.name, cause)
            self.skipped[cause] += 1

    def losses(self) -> list[str]:
        """A sentence for each cause of frames being lost in the latest pass."""
        return [f"Left out {count}: {cause}." for cause, count in self.skipped.most_common()]

    def warnings(self) -> list[str]:
        """A sentence for each reason to think that the latest pass gave wrong depth."""
        return [
            f"Warning, for {count} of {self._prepared_frames} frames: {text.rstrip('.')}."
            for text, count in self._doubts.values()
        ]

    def facts(self) -> dict[str, str]:
        """Where the frames come from, and how they are run, for a report."""
        settings = self.settings
        return {
            "Source": str(self.path),
            "Model": settings.model,
            "λ gain": f"{settings.lambda_gain:g}",
            "Output scale": f"{settings.output_scale:g}",
        }

    def no_frames_error(self) -> InputError:
        """Why a pass gave nothing that could be used."""
        causes = [cause for cause, _ in self.skipped.most_common(1)] or ["it holds no pair"]
        return InputError(f"no frame of {self.path} can be used: {causes[0]}")


class TruthRegistrar:
    """Brings truth of any size or frame into the output's view, at the coarser resolution.

    Scored on a finer grid, coarse truth would reward its own staircase.
    """

    def __init__(self, settings: Settings, offset_px: tuple[float, float] = (0.0, 0.0)) -> None:
        self._register = Registrar(settings.output_scale, settings.rectify_output, offset_px)
        self._keeps_grid = not (
            settings.rectify_output or any(offset_px) or settings.output_scale < 1
        )

    def __call__(self, inputs: Inputs, truth_m: Depth, calibration: Calibration | None) -> Depth:
        if calibration is None and self._keeps_grid and truth_m.shape == inputs.rgb.shape[:2]:
            return truth_m
        if calibration is None and inputs.calibration:
            calibration = Calibration.registered(inputs.calibration.color)
        try:
            truth = self._register(inputs.rgb, truth_m, calibration)
        except InputError as error:
            raise InputError(f"the truth: {error}") from error
        size = np.array(truth.depth_m.shape) / max(truth.magnification, 1)
        return resample(truth.depth_m, tuple(np.maximum(np.rint(size), 1).astype(int)))


def withholding(source: Source, factor: int) -> Iterator[LoadedFrame]:
    """Each frame as a sensor with `factor` times fewer pixels each way would have measured it.

    The depth that it really had is its truth.
    """
    register = TruthRegistrar(source.settings, source.settings.depth_offset_px)
    for loaded in source.load(source.frames()):
        rgb, depth_m, calibration = loaded.inputs
        height, width = (side // factor for side in depth_m.shape)
        if not height * width:
            raise InputError(f"--withhold {factor} leaves nothing of the depth image")
        with source.skipping(loaded.frame):
            truth_m = register(loaded.inputs, depth_m, calibration)
            if calibration:
                calibration = replace(calibration, depth=calibration.depth.scaled(width, height))
            reduced = Inputs(rgb, resample(depth_m, (height, width)), calibration)
            yield LoadedFrame(loaded.frame, reduced, truth_m)
