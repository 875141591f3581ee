"""Gathers the scores of a run, in memory that does not grow with it."""

import heapq
from dataclasses import dataclass
from typing import Any

from dctnet_ros.registration.holes import Depth
from dctnet_ros.registration.registrar import RegisteredPair
from dctnet_ros.tools.evaluate import metrics
from dctnet_ros.tools.evaluate.baselines import BASELINES
from dctnet_ros.tools.evaluate.metrics import MeanScores, Scores

OURS = "dctnet"
FIXED_KEYS = ("rmse_mm", "mae_mm", "floating_pct", "coverage_pct", "edge_rmse_mm", "flicker_mm")
WORST_FRAMES = 3
FRAMES_PER_SAMPLE = 50
FEWEST_SAMPLES = 10


@dataclass(frozen=True)
class Answer:
    """One frame: what went in, what came out, and the truth in the same view, if any."""

    name: str
    pair: RegisteredPair
    depth_m: Depth
    truth_m: Depth | None = None


class Scorecard:
    """Our scores on every frame, and every method's on a sample.

    The baselines take several times as long as the pipeline. So in a sequence they run on two
    neighbouring frames in every `compare_every`, and ours is scored on those frames apart.
    """

    def __init__(
        self, expected_frames: int, is_sequence: bool, compare_every: int | None = None
    ) -> None:
        spread = min(FRAMES_PER_SAMPLE, -(-expected_frames // FEWEST_SAMPLES))
        self.compare_every = compare_every or (max(spread, 1) if is_sequence else 1)
        self.frames = self.compared_frames = 0
        self.example: Answer | None = None
        self._is_sequence = is_sequence
        self._ours = MeanScores()
        self._compared = {name: MeanScores() for name in (OURS, *BASELINES)}
        self._previous: dict[str, Depth] = {}
        self._previous_rgb: Any = None
        self._worst: list[tuple[float, int, Answer]] = []

    def add(self, answer: Answer) -> None:
        """Score the next frame. Its arrays must not change afterwards."""
        depths = {OURS: answer.depth_m}
        is_compared = self.frames % self.compare_every < 1 + self._is_sequence
        if is_compared:
            depths |= {name: baseline(answer.pair) for name, baseline in BASELINES.items()}
        scores = {name: _accuracy(depth_m, answer.truth_m) for name, depth_m in depths.items()}
        if self._is_sequence:
            self._add_flicker(answer, depths, scores)
        if is_compared:
            self._compare(answer, depths, scores)
        self._ours.add(scores[OURS])
        self._remember(answer, scores[OURS])
        self.frames += 1

    @property
    def worst(self) -> list[Answer]:
        """The frames with the largest RMSE or, without truth, the least coverage; worst first."""
        return [answer for *_, answer in sorted(self._worst, reverse=True)]

    def overall(self) -> Scores:
        return self._ours.result()

    def comparison(self) -> dict[str, Scores]:
        return {name: means.result() for name, means in self._compared.items()}

    def figures(self) -> dict[str, Any]:
        """For JSON. What can't be known is None."""
        return {
            **dict.fromkeys(FIXED_KEYS),
            **self.overall(),
            "frames": self.frames,
            "compared_frames": self.compared_frames,
            "comparison": self.comparison(),
        }

    def _add_flicker(
        self, answer: Answer, depths: dict[str, Depth], scores: dict[str, Scores]
    ) -> None:
        """With truth it is the error's change, so that real motion does not count."""
        rgb, truth_m = answer.pair.rgb, answer.truth_m
        if truth_m is not None:
            depths = {
                name: metrics.resample(depth_m, truth_m.shape) - truth_m
                for name, depth_m in depths.items()
            }
        shape = depths[OURS].shape
        if self._previous and (self._previous_rgb.shape, self._previous[OURS].shape) == (
            rgb.shape,
            shape,
        ):
            still = metrics.resample(metrics.still_pixels(rgb, self._previous_rgb), shape)
            for name in depths.keys() & self._previous.keys():
                scores[name] |= metrics.flicker(depths[name], self._previous[name], still)
        self._previous, self._previous_rgb = depths, rgb

    def _compare(self, answer: Answer, depths: dict[str, Depth], scores: dict[str, Scores]) -> None:
        self.compared_frames += 1
        shared = set.intersection(*(set(each) for each in scores.values()))
        color_edges = metrics.color_edges(answer.pair.rgb) if answer.truth_m is None else None
        for name, depth_m in depths.items():
            means = self._compared[name]
            means.add({key: value for key, value in scores[name].items() if key in shared})
            if color_edges is not None:
                means.add(metrics.measurement_agreement(depth_m, answer.pair.depth_m))
                means.add(metrics.color_edge_agreement(depth_m, color_edges))

    def _remember(self, answer: Answer, scores: Scores) -> None:
        """The example is the latest frame whose number is a power of two: past any warm-up."""
        if self.frames & (self.frames - 1) == 0:
            self.example = answer
        if "coverage_pct" in scores:
            badness = scores.get("rmse_mm", -scores["coverage_pct"])
            keep = heapq.heappush if len(self._worst) < WORST_FRAMES else heapq.heappushpop
            keep(self._worst, (badness, -self.frames, answer))


def _accuracy(depth_m: Depth, truth_m: Depth | None) -> Scores:
    return metrics.coverage(depth_m) if truth_m is None else metrics.score(depth_m, truth_m)
