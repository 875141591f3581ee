"""Gathers the scores of a run, in memory that does not grow with it."""

import heapq
from dataclasses import dataclass
from typing import Any

from dctnet_ros.recordings import LoadedFrame
from dctnet_ros.registration.holes import Depth
from dctnet_ros.registration.registrar import RegisteredPair, Registrar
from dctnet_ros.settings import Settings
from dctnet_ros.tools.evaluate import baselines, metrics
from dctnet_ros.tools.evaluate.fidelity import SensorFrame
from dctnet_ros.tools.evaluate.flatness import Patch, find_patches, flatness
from dctnet_ros.tools.evaluate.flicker import flicker
from dctnet_ros.tools.evaluate.metrics import MeanScores, Scores

OURS, DENSE = "dctnet", "dctnet_dense"
TRUTH_KEYS = ("rmse_mm", "mae_mm", "edge_rmse_mm", "floating_pct")
TRUTH_FREE_KEYS = (
    "plane_rms_mm",
    "normal_error_deg",
    "flicker_mm",
    "flying_pct",
    "erased_pct",
    "erased_beyond_noise_pct",
)
WORST_FRAMES = 3
NEIGHBOURS_S = 0.5
"""Frames further apart than this are not compared with each other."""


@dataclass(frozen=True)
class Refined:
    """One frame, and what came out."""

    loaded: LoadedFrame
    depth_m: Depth
    measured: RegisteredPair | None = None
    """This frame's own measurements, where the pipeline put them. None is where a driver does."""
    dense_m: Depth | None = None
    earlier_m: tuple[Depth, ...] = ()
    """The sensor's latest images before this one."""


@dataclass(frozen=True)
class Comparison:
    """One frame under every method."""

    loaded: LoadedFrame
    pair: RegisteredPair
    """As a driver registers it, which is what the baselines get."""
    depths_m: dict[str, Depth]
    patches: list[Patch]


def is_soon_after(later: LoadedFrame, earlier: LoadedFrame) -> bool:
    now, before = later.frame.stamps_s, earlier.frame.stamps_s
    is_alike = later.inputs.depth_m.shape == earlier.inputs.depth_m.shape
    return bool(is_alike and now and before and 0 < now[1] - before[1] <= NEIGHBOURS_S)


class Scorecard:
    """Our accuracy on every frame, and every method's scores on the frames that are compared."""

    def __init__(self, settings: Settings, expected_frames: int) -> None:
        self.register = Registrar(
            settings.output_scale, settings.rectify_output, settings.depth_offset_px
        )
        self.frames = self.compared_frames = 0
        self.example: Comparison | None = None
        """The last compared frame of the first half: well past the start of a stream."""
        self._middle = expected_frames // 2
        self._ours = MeanScores()
        self._compared: dict[str, MeanScores] = {OURS: MeanScores()}
        self._previous: Comparison | None = None
        self._worst: list[tuple[float, int, Refined]] = []

    def add(self, answer: Refined, is_compared: bool = True) -> None:
        """Score the next frame. Its arrays must not change afterwards."""
        scores = _accuracy(answer.depth_m, answer.loaded.truth_m)
        self._ours.add(scores)
        if "coverage_pct" in scores:
            badness = scores.get("rmse_mm", -scores["coverage_pct"])
            keep = heapq.heappush if len(self._worst) < WORST_FRAMES else heapq.heappushpop
            keep(self._worst, (badness, -self.frames, answer))
        self._previous = self._compare(answer, scores) if is_compared else None
        if self._previous and (self.example is None or self.frames <= self._middle):
            self.example = self._previous
        self.frames += 1

    @property
    def worst(self) -> list[Refined]:
        """The frames with the largest RMSE or, without truth, the least coverage; worst first."""
        return [answer for *_, answer in sorted(self._worst, reverse=True)]

    def overall(self) -> Scores:
        return self._ours.result()

    def comparison(self) -> dict[str, Scores]:
        return {name: means.result() for name, means in self._compared.items()}

    def figures(self) -> dict[str, Any]:
        """For JSON. What can't be known is None."""
        unknown, comparison = dict.fromkeys(TRUTH_FREE_KEYS), self.comparison()
        example = self.example
        return {
            **dict.fromkeys((*TRUTH_KEYS, "coverage_pct")),
            **{key: comparison[OURS].get(key) for key in TRUTH_FREE_KEYS},
            **self.overall(),
            "frames": self.frames,
            "compared_frames": self.compared_frames,
            "comparison": {name: unknown | scores for name, scores in comparison.items()},
            "example": example
            and {
                "frame": example.loaded.frame.name,
                "flat_boxes": [patch.box for patch in example.patches],
            },
        }

    def _compare(self, answer: Refined, accuracy: Scores) -> Comparison:
        rgb, sensor_m, calibration = answer.loaded.inputs
        pair, truth_m = self.register(rgb, sensor_m, calibration), answer.loaded.truth_m
        filtered_m = baselines.driver_filtered([*answer.earlier_m, sensor_m])
        ours_m = {OURS: answer.depth_m} | (
            {} if answer.dense_m is None else {DENSE: answer.dense_m}
        )
        others_m = {name: baseline(pair) for name, baseline in baselines.BASELINES.items()}
        others_m["bilateral"] = baselines.nearest(self.register(rgb, filtered_m, calibration))
        now = Comparison(answer.loaded, pair, ours_m | others_m, find_patches(pair))

        apart = [(answer.measured, ours_m), (pair, others_m)] if answer.measured else None
        scores = truth_free_scores(now, self._previous, apart or [(pair, now.depths_m)])
        color_edges = metrics.color_edges(pair.rgb) if truth_m is None else None
        for name, depth_m in now.depths_m.items():
            scores[name] |= accuracy if name == OURS else _accuracy(depth_m, truth_m)
            if color_edges is not None:
                scores[name] |= metrics.measurement_agreement(depth_m, pair.depth_m)
                scores[name] |= metrics.color_edge_agreement(depth_m, color_edges)
            self._compared.setdefault(name, MeanScores()).add(scores[name])
        self.compared_frames += 1
        return now


def truth_free_scores(
    now: Comparison,
    previous: Comparison | None,
    groups: list[tuple[RegisteredPair, dict[str, Depth]]],
) -> dict[str, Scores]:
    """`groups` holds the methods' depths, each group with the measurements that it was given."""
    scores = flatness(now.patches, now.depths_m)
    for pair, depths_m in groups:
        measurements = SensorFrame(pair.depth_m, pair.magnification, pair.noise)
        for name, depth_m in depths_m.items():
            scores[name] |= measurements.score(depth_m)
    if previous and is_soon_after(now.loaded, previous.loaded):
        for name, each in flicker(previous.pair, now.pair, previous.depths_m, now.depths_m).items():
            scores[name] |= each
    return scores


def _accuracy(depth_m: Depth, truth_m: Depth | None) -> Scores:
    return metrics.coverage(depth_m) if truth_m is None else metrics.score(depth_m, truth_m)
