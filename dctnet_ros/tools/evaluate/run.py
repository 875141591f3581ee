"""`dctnet evaluate`: loading, inference and scoring, each on its own thread."""

import copy
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from dctnet_ros.recordings import LoadedFrame, Source
from dctnet_ros.recordings.source import withholding
from dctnet_ros.registration.holes import Depth
from dctnet_ros.tools.evaluate.baselines import MEAN_FRAMES
from dctnet_ros.tools.evaluate.scorecard import Refined, Scorecard, is_soon_after
from dctnet_ros.tools.evaluate.summary import Summary
from dctnet_ros.tools.overlap import ahead
from dctnet_ros.tools.progress import progress
from dctnet_ros.tools.report import Report
from dctnet_ros.upsampler import Prepared, Upsampler

MOST_FRAMES_PER_SAMPLE = 100
FEWEST_SAMPLES = 10

Refiner = Callable[[LoadedFrame, Prepared], tuple[Depth, bool] | None]
"""Gives a frame's depth and whether to run the baselines on it, or None to pass over it."""


@dataclass(frozen=True)
class Evaluation:
    source: Source
    upsampler: Upsampler
    summary: Summary

    def figures(self) -> dict[str, Any]:
        return {
            **self.summary.card.figures(),
            "withhold": self.summary.withheld,
            "skipped": dict(self.source.skipped),
            "stream": self.summary.stream and self.summary.stream.figures,
            "verdict": self.verdict(),
            "source": str(self.source.path),
            "backend": self.upsampler.backend.name,
            "dense": self.upsampler.dense,
            "parameters": self.source.settings.parameters(),
        }

    def verdict(self) -> list[str]:
        return self.summary.verdict() + self.source.losses()

    def report(self) -> Report:
        facts = {
            **self.source.facts(),
            "Back end": self.upsampler.backend.name,
            "Guard": "off" if self.upsampler.dense else "on",
            **(self.summary.stream.figures if self.summary.stream else {}),
        }
        title = f"DCTNet on {self.source.path.resolve().name}"
        return Report(title, self.verdict(), self.summary.tone, self.summary.sections(), facts)


def evaluate(
    source: Source,
    upsampler: Upsampler,
    withheld: int | None = None,
    compare_every: int | None = None,
) -> Evaluation:
    """Score `upsampler` against the source's truth, its own `withheld` depth, or nothing.

    The baselines take several times as long as the pipeline. So in a sequence they run on two
    neighbouring frames in every `compare_every`.
    """
    with_truth = source.has_truth and not withheld
    expected, scored = source.expected_frames(with_truth), 0
    spread = (
        min(MOST_FRAMES_PER_SAMPLE, -(-expected // FEWEST_SAMPLES)) if source.is_sequence else 1
    )
    period = compare_every or max(spread, 1)

    def refine(loaded: LoadedFrame, prepared: Prepared) -> tuple[Depth, bool] | None:
        nonlocal scored
        if with_truth and loaded.truth_m is None:
            return None
        is_compared, scored = scored % period < 1 + source.is_sequence, scored + 1
        return upsampler.refine(prepared, source.settings.lambda_gain).depth_m, is_compared

    frames = withholding(source, withheld) if withheld else source.load(source.frames(with_truth))
    summary = score_frames(source, upsampler, frames, refine, expected, withheld)
    if not summary.card.frames:
        raise source.no_frames_error()
    return Evaluation(source, upsampler, summary)


def score_frames(
    source: Source,
    upsampler: Upsampler,
    frames: Iterable[LoadedFrame],
    refine: Refiner,
    expected_frames: int,
    withheld: int | None = None,
) -> Summary:
    """Every frame goes through the stream, and those that `refine` answers are scored."""
    summary = Summary(Scorecard(source.settings, expected_frames), withheld)
    unguarded = copy.copy(upsampler)  # It shares the back end.
    unguarded.dense = True

    def answers(stream: Iterable[tuple[LoadedFrame, Prepared]]) -> Iterator[tuple[Refined, bool]]:
        earlier: deque[LoadedFrame] = deque(maxlen=MEAN_FRAMES - 1)
        for loaded, prepared in stream:
            if earlier and not is_soon_after(loaded, earlier[-1]):
                earlier.clear()
            summary.stream = prepared.stream
            if refined := refine(loaded, prepared):
                depth_m, is_compared = refined
                measured = prepared.unfused() if is_compared and prepared.stream else None
                dense_m = None
                if is_compared and not upsampler.dense:
                    dense_m = unguarded.refine(prepared, source.settings.lambda_gain).depth_m
                earlier_m = tuple(each.inputs.depth_m for each in earlier)
                yield Refined(loaded, depth_m, measured, dense_m, earlier_m), is_compared
            earlier.append(loaded)

    with (
        ahead(source.prepare(upsampler, frames)) as stream,
        ahead(answers(stream)) as answered,
        progress("scoring", expected_frames) as bar,
    ):
        for answer, is_compared in answered:
            summary.card.add(answer, is_compared)
            bar.update()
    summary.warnings = source.warnings()
    return summary
