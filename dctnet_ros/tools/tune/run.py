"""Goes through a recording to find its parameters."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from dctnet_ros.camera.arrays import is_known
from dctnet_ros.recordings import Frame, LoadedFrame, Source
from dctnet_ros.registration.alignment import Alignment, measure_alignment
from dctnet_ros.registration.registrar import Registrar
from dctnet_ros.settings import Settings
from dctnet_ros.stream.rig import Inputs
from dctnet_ros.tools.evaluate import metrics
from dctnet_ros.tools.evaluate.flatness import find_patches
from dctnet_ros.tools.evaluate.metrics import MeanScores, Scores
from dctnet_ros.tools.evaluate.scorecard import Comparison, truth_free_scores
from dctnet_ros.tools.progress import progress
from dctnet_ros.tools.tune.gain import GAINS, GainChoice, Sweep, choose_gain

ALIGNMENT_SCENES = 48
ALIGNMENT_RUNS, ALIGNMENT_RUN_FRAMES = 15, 10
GAIN_FRAMES = 16
GAIN_RUN_FRAMES = 6
"""Enough for fusion to settle before a frame is scored."""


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
        return _errors([self.gain.curve[self.gain.gain]])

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
        lines += [] if self.changed else ["Nothing was changed."]
        return [*lines, *self.source.warnings(), *self.source.losses()]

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
    alignment, example = _align(source)
    gains = sorted({*GAINS, current})
    sweep = _sweep(source, alignment.offset_px, gains)
    before = _errors(sweep[current])
    if alignment.finding == "offset" and before:
        aligned, before = (
            before,
            _errors(_sweep(source, settings.depth_offset_px, [current])[current]),
        )
        if aligned["rmse_mm"] > before["rmse_mm"]:
            alignment = _overruled(alignment, settings)
            sweep = _sweep(source, settings.depth_offset_px, gains)
    gain = choose_gain(sweep, current, alignment.finding in ("aligned", "offset"))
    if alignment.finding == "too_large":
        gain = GainChoice(current, f"λ's gain stays at {current:g} until that is done.", gain.curve)
    return Tuning(source, alignment, gain, before, example)


def _align(source: Source) -> tuple[Alignment, Inputs]:
    """Also gives the frame with the most depth edges, for the report's pictures."""
    settings, busiest = source.settings, list[tuple[int, Inputs]]()
    check = Registrar(1.0, settings.rectify_output)
    count = ALIGNMENT_RUNS if source.is_sequence else ALIGNMENT_SCENES

    def usable(frames: Iterator[LoadedFrame]) -> Iterator[tuple[Any, ...]]:
        for loaded in frames:
            with source.skipping(loaded.frame):
                check(*loaded.inputs)
                edges = int(np.count_nonzero(metrics.outlines(loaded.inputs.depth_m)))
                busiest[:] = [max([*busiest, (edges, loaded.inputs)], key=lambda each: each[0])]
                yield *loaded.inputs, loaded.frame.stamps_s

    frames = usable(source.load(_Runs(source, "aligning", count, ALIGNMENT_RUN_FRAMES)))
    alignment = measure_alignment(frames, settings.depth_offset_px, settings.rectify_output)
    if not busiest:
        raise source.no_frames_error()
    return alignment, busiest[0][1]


class _Runs:
    """Runs of consecutive frames, spread over the whole recording. Each ends in a chosen frame."""

    def __init__(
        self, source: Source, action: str, count: int, length: int, with_truth: bool = False
    ) -> None:
        self._source, self._action, self._with_truth = source, action, with_truth
        self._expected = source.expected_frames(with_truth)
        self._step = max(1, -(-self._expected // count))
        self._length = length if source.is_sequence else 1
        self.places_from_end: dict[str, int] = {}
        """By each frame's name: 0 for the chosen one, 1 for the one before, and so on."""

    def __iter__(self) -> Iterator[Frame]:
        run, eligible = deque[Frame](maxlen=self._length), 0
        with progress(self._action, self._expected // self._step) as bar:
            for frame in self._source.frames(self._with_truth):
                run.append(frame)
                is_eligible = bool(frame.load_truth) or not self._with_truth
                eligible += is_eligible
                if is_eligible and eligible % self._step == 0:
                    while run:
                        self.places_from_end[run[0].name] = len(run) - 1
                        yield run.popleft()
                    bar.update()


def _sweep(source: Source, offset_px: tuple[float, float], gains: Sequence[float]) -> Sweep:
    """Self-alignment is off, so that the scores are those of this offset."""
    upsampler = replace(source.settings, depth_offset_px=offset_px, auto_align=False).upsampler()
    sweep: dict[float, list[Scores]] = {gain: [] for gain in gains}
    has_truth, previous = source.has_truth, None
    # Without truth, the last two frames of each run are scored, which gives flicker too.
    scored = 1 if has_truth or not source.is_sequence else 2
    runs = _Runs(source, "scoring gains", GAIN_FRAMES // scored, GAIN_RUN_FRAMES, has_truth)
    for loaded, prepared in source.prepare(upsampler, source.load(runs)):
        if runs.places_from_end[loaded.frame.name] >= scored:
            previous = None
            continue
        truth_m = loaded.truth_m
        depths_m = {str(gain): upsampler.refine(prepared, gain).depth_m for gain in gains}
        if truth_m is None:
            pair = prepared.unfused()
            now = Comparison(loaded, pair, depths_m, find_patches(pair))
            scores, previous = truth_free_scores(now, previous, [(pair, depths_m)]), now
            color_edges = metrics.color_edges(pair.rgb)
            for name, depth_m in depths_m.items():
                edges = metrics.color_edge_agreement(depth_m, color_edges)
                sweep[float(name)].append(scores[name] | metrics.coverage(depth_m) | edges)
        elif is_known(truth_m).any():
            for name, depth_m in depths_m.items():
                sweep[float(name)].append(metrics.score(depth_m, truth_m))
    return sweep


def _errors(scores: Sequence[Scores]) -> Scores:
    """Their means, or nothing if there was no truth."""
    return MeanScores(each for each in scores if "rmse_mm" in each).result()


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
