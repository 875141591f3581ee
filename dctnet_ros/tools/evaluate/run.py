"""`dctnet evaluate`: loading, inference and scoring, each on its own thread."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dctnet_ros.recordings import Source
from dctnet_ros.recordings.source import withholding
from dctnet_ros.registration.holes import Depth
from dctnet_ros.tools.evaluate.scorecard import Answer, Scorecard
from dctnet_ros.tools.evaluate.summary import Summary
from dctnet_ros.tools.overlap import ahead
from dctnet_ros.tools.progress import progress
from dctnet_ros.tools.report import Report
from dctnet_ros.upsampler import Prepared, Upsampler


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
            "verdict": self.verdict(),
            "source": str(self.source.path),
            "backend": self.upsampler.backend.name,
            "dense": self.upsampler.dense,
            "parameters": self.source.settings.parameters(),
        }

    def verdict(self) -> list[str]:
        return self.summary.verdict() + self.source.losses()

    def report(self) -> Report:
        settings, sections = self.source.settings, self.summary.sections()
        facts = {
            **self.source.facts(),
            "Model": settings.model,
            "Back end": self.upsampler.backend.name,
            "λ gain": settings.lambda_gain,
            "Output scale": settings.output_scale,
            "Guard": "off" if self.upsampler.dense else "on",
        }
        title = f"DCTNet on {self.source.path.resolve().name}"
        return Report(title, self.verdict(), self.summary.tone, sections, facts)


def evaluate(
    source: Source,
    upsampler: Upsampler,
    withheld: int | None = None,
    compare_every: int | None = None,
) -> Evaluation:
    """Score `upsampler` against the source's truth, its own `withheld` depth, or nothing."""
    with_truth = source.has_truth and not withheld
    expected_frames = source.expected_frames(with_truth)
    card = Scorecard(expected_frames, source.is_sequence, compare_every)
    gain = source.settings.lambda_gain
    with (
        ahead(_prepare(source, upsampler, with_truth, withheld)) as frames,
        ahead(
            Answer(name, prepared.pair, upsampler.refine(prepared, gain).depth_m, truth_m)
            for name, prepared, truth_m in frames
        ) as answers,
        progress("evaluating", expected_frames) as bar,
    ):
        for answer in answers:
            card.add(answer)
            bar.update()
    if not card.frames:
        raise source.no_frames_error()
    return Evaluation(source, upsampler, Summary(card, withheld))


def _prepare(
    source: Source, upsampler: Upsampler, with_truth: bool, withheld: int | None
) -> Iterator[tuple[str, Prepared, Depth | None]]:
    frames = withholding(source, withheld) if withheld else source.load(source.frames(with_truth))
    for loaded, prepared in source.prepare(upsampler, frames):
        if loaded.truth_m is not None or not with_truth:
            yield loaded.frame.name, prepared, loaded.truth_m
