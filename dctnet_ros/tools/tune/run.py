"""Goes through a recording to find its parameters."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from dctnet_ros.camera.arrays import is_known
from dctnet_ros.recordings import Source
from dctnet_ros.registration.alignment import Alignment, measure_alignment
from dctnet_ros.registration.holes import Depth
from dctnet_ros.settings import Settings
from dctnet_ros.stream.rig import Inputs
from dctnet_ros.tools.evaluate.metrics import MeanScores, Scores, depth_edges, score
from dctnet_ros.tools.progress import progress
from dctnet_ros.tools.tune.gain import GAINS, GainChoice, Sweep, choose_gain

ALIGNMENT_FRAMES = 48
GAIN_FRAMES = 16


@dataclass(frozen=True)
class Tuning:
    source: Source
    """Its settings are the ones before tuning."""
    alignment: Alignment
    gain: GainChoice
    before: Scores
    """Against the truth, and empty without any."""
    example: Inputs

    @property
    def settings(self) -> Settings:
        return replace(
            self.source.settings,
            depth_offset_px=self.alignment.offset_px,
            lambda_gain=self.gain.gain,
        )

    @property
    def after(self) -> Scores:
        return self.gain.curve.get(self.gain.gain, {})

    @property
    def changed(self) -> bool:
        return self.settings != self.source.settings

    def verdict(self) -> list[str]:
        lines = [self.alignment.explanation, self.gain.explanation]
        if self.changed and self.before:
            lines.append(
                f"On the frames used, RMSE was {self.before['rmse_mm']:.1f} mm"
                f" and is now {self.after['rmse_mm']:.1f} mm."
            )
        return [*lines, *([] if self.changed else ["Nothing was changed."]), *self.source.losses()]

    def figures(self) -> dict[str, Any]:
        return {
            "depth_offset_px": list(self.alignment.offset_px),
            "lambda_gain": self.gain.gain,
            "changed": self.changed,
            "alignment": asdict(self.alignment),
            "lambda_curve": [
                {"lambda_gain": gain, **scores} for gain, scores in self.gain.curve.items()
            ],
            "before": self.before or None,
            "after": self.after or None,
            "verdict": self.verdict(),
            "source": str(self.source.path),
            "parameters": self.settings.parameters(),
        }


def tune(source: Source) -> Tuning:
    """Alignment first, since the best gain depends on it."""
    settings, current = source.settings, source.settings.lambda_gain
    example = _Example()
    frames = (example.consider(inputs) for inputs, _ in _sample(source, "aligning", False))
    alignment = measure_alignment(frames, settings.depth_offset_px, settings.rectify_output)
    if example.inputs is None:
        raise source.no_frames_error()

    gains = sorted({*GAINS, current})
    sweep = _sweep(source, replace(settings, depth_offset_px=alignment.offset_px), gains)
    before = _mean(sweep[current])
    if alignment.finding == "offset" and before:
        aligned, before = before, _mean(_sweep(source, settings, [current])[current])
        if aligned["rmse_mm"] > before["rmse_mm"]:
            alignment = _overruled(alignment, settings)
            sweep = _sweep(source, settings, gains)
    return Tuning(source, alignment, choose_gain(sweep, current), before, example.inputs)


class _Example:
    """Keeps the frame with the most depth edges, for the report's pictures."""

    def __init__(self) -> None:
        self.inputs: Inputs | None = None
        self._edges = -1

    def consider(self, inputs: Inputs) -> Inputs:
        if (edges := int(np.count_nonzero(depth_edges(inputs.depth_m)))) > self._edges:
            self.inputs, self._edges = inputs, edges
        return inputs


def _sample(source: Source, action: str, with_truth: bool) -> Iterator[tuple[Inputs, Depth | None]]:
    """Usable frames, spread over the whole recording."""
    expected = source.expected_frames(with_truth)
    step = max(1, -(-expected // (GAIN_FRAMES if with_truth else ALIGNMENT_FRAMES)))
    frames = (frame for frame in source.frames(with_truth) if frame.load_truth or not with_truth)
    with progress(action, -(-expected // step)) as bar:
        for loaded in source.load(islice(frames, 0, None, step)):
            yield loaded.inputs, loaded.truth_m
            bar.update()


def _sweep(source: Source, settings: Settings, gains: Sequence[float]) -> Sweep:
    sweep: dict[float, list[Scores]] = {gain: [] for gain in gains}
    if not source.has_truth:
        return sweep
    upsampler = settings.upsampler()
    for inputs, truth_m in _sample(source, "scoring gains", True):
        if truth_m is not None and is_known(truth_m).any():
            prepared = upsampler.prepare(*inputs)
            for gain, scores in sweep.items():
                scores.append(score(upsampler.refine(prepared, gain).depth_m, truth_m))
    return sweep


def _mean(scores: Sequence[Scores]) -> Scores:
    return MeanScores(scores).result()


def _overruled(alignment: Alignment, settings: Settings) -> Alignment:
    right, down = alignment.change_px
    return replace(
        alignment,
        finding="unknown",
        offset_px=settings.depth_offset_px,
        change_px=(0.0, 0.0),
        explanation=f"Colour's edges ask for an offset of ({right:g}, {down:g}) px, but it raises"
        " the error against the truth, so it is left out: check the truth's own alignment.",
    )
