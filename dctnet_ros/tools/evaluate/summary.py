"""A scorecard in words and tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dctnet_ros.camera.arrays import is_known, resample
from dctnet_ros.motion.report import StreamReport
from dctnet_ros.tools.evaluate import galleries
from dctnet_ros.tools.evaluate.figures import FIGURES, METHODS, clear_gains, clear_harms, is_better
from dctnet_ros.tools.evaluate.metrics import Scores
from dctnet_ros.tools.evaluate.scorecard import DENSE, OURS, TRUTH_FREE_KEYS, Scorecard
from dctnet_ros.tools.report import Cell, Section, Table

RIVALS = {
    "nearest": "nearest-neighbour alignment",
    "bilateral": "a bilateral filter with a temporal mean",
}
"""What users run today."""
BLENDING = ("bilinear", "smoother")
CLAIMS = ("no more accurate", "only partly more accurate", "more accurate")
SUSPECT_RATIO = 1.5


@dataclass
class Summary:
    """`withheld` is the factor by which the input was reduced from the depth that is the truth."""

    card: Scorecard
    withheld: int | None = None
    stream: StreamReport | None = None
    """As of the last frame."""
    warnings: Sequence[str] = ()

    @property
    def tone(self) -> Literal["good", "neutral", "bad"]:
        if self.withheld or not self.card.compared_frames:
            return "neutral"
        ours, nearest = (self.card.comparison()[name] for name in (OURS, "nearest"))
        gains, harms = clear_gains(ours, nearest), clear_harms(ours, nearest)
        rank = self._wins_over_nearest() if self._has_truth else 1 + bool(gains) - bool(harms)
        return ("bad", "neutral", "neutral" if self._doubts() else "good")[rank]

    def verdict(self) -> list[str]:
        if not self.card.compared_frames:
            return ["No frame was scored."]
        if self.withheld:
            rmse_mm = FIGURES["rmse_mm"].text(self.card.overall().get("rmse_mm"))
            lines = [
                f"For regression checks only: RMSE {rmse_mm} against the "
                f"sensor's own depth, from an input reduced {self.withheld} times.",
                "This rewards copying the sensor's defects, so it can't rank methods or gains.",
                *self._doubts(),
            ]
        else:
            claims = [self._accuracy()] if self._has_truth else map(self._quality, RIVALS)
            lines = [*claims, *self._doubts(), *self._losses(), *self._limits()]
        if self.card.compared_frames < self.card.frames:
            lines.append(
                f"The methods are compared on {self.card.compared_frames} of the "
                f"{self.card.frames} frames."
            )
        return lines

    def tables(self) -> list[Table]:
        """The figures that need no truth, and then the others."""
        ours = self.card.comparison()[OURS]
        others = [key for key in FIGURES if key not in TRUTH_FREE_KEYS]
        groups = [[key for key in keys if key in ours] for keys in (TRUTH_FREE_KEYS, others)]
        return [self._table(keys) for keys in (groups[::-1] if self._has_truth else groups) if keys]

    def sections(self) -> list[Section]:
        if self.card.example is None:
            return []
        ours = self.card.comparison()[OURS]
        legend = [f"{each.title}: {each.meaning}." for key, each in FIGURES.items() if key in ours]
        overview, *details = galleries.sections(self.card.example)
        scores = Section("Scores", [*self.tables(), " ".join(legend)])
        return [overview, scores, *details, galleries.worst_frames(self.card)]

    @property
    def _has_truth(self) -> bool:
        return "mae_mm" in self.card.comparison()[OURS]

    def _table(self, keys: list[str]) -> Table:
        """The methods on the same frames and, if those were a sample, ours on all."""
        comparison, overall = self.card.comparison(), self.card.overall()
        rows: list[list[Cell]] = [
            [METHODS[name], *map(scores.get, keys)] for name, scores in comparison.items()
        ]
        if self.card.compared_frames < self.card.frames and overall.keys() & keys:
            rows.append(["DCTNet, every frame", *map(overall.get, keys)])
        best = [
            (row, column)
            for row, scores in enumerate(comparison.values())
            for column, key in enumerate(keys, 1)
            if FIGURES[key].sign and not self.withheld
            if not any(is_better(key, other, scores) for other in comparison.values())
        ]
        return Table(["Method", *(FIGURES[key].heading for key in keys)], rows, best)

    def _wins_over_nearest(self) -> int:
        ours, nearest = (self.card.comparison()[name] for name in (OURS, "nearest"))
        return sum(is_better(key, ours, nearest) for key in ("mae_mm", "rmse_mm"))

    def _accuracy(self) -> str:
        ours, nearest = (self.card.comparison()[name] for name in (OURS, "nearest"))
        claim, figures = CLAIMS[self._wins_over_nearest()], ["mae_mm", "rmse_mm"]
        return f"DCTNet is {claim} than {RIVALS['nearest']} on {_listed(figures, ours, nearest)}."

    def _quality(self, rival: str) -> str:
        ours, theirs = (self.card.comparison()[name] for name in (OURS, rival))
        gains, harms = clear_gains(ours, theirs), clear_harms(ours, theirs)
        better, worse = (_listed(keys, ours, theirs) for keys in (gains, harms))
        if gains and harms:
            return f"DCTNet is better than {RIVALS[rival]} on {better}, but worse on {worse}."
        if gains or harms:
            claim = "better" if gains else "worse"
            return f"DCTNet is {claim} than {RIVALS[rival]} on {better or worse}."
        return f"DCTNet is not clearly better or worse than {RIVALS[rival]} here."

    def _losses(self) -> list[str]:
        """Every figure on which any method is ahead, however slightly."""
        comparison = self.card.comparison()
        contests = [(name, OURS) for name in comparison if name != OURS]
        contests += [(name, DENSE) for name in BLENDING if DENSE in comparison]
        lines = []
        for rival, ours in contests:
            theirs = comparison[rival]
            keys = [key for key in FIGURES if is_better(key, theirs, comparison[ours])]
            figures = _listed(keys, theirs, comparison[ours])
            prefix = "Like with like: " if ours == DENSE else ""
            if keys:
                lines.append(f"{prefix}{METHODS[rival]} beats {METHODS[ours]} on {figures}.")
            elif prefix:
                lines.append(f"{prefix}{METHODS[rival]} is never ahead of {METHODS[ours]}.")
        return lines

    def _limits(self) -> list[str]:
        example, lines = self.card.example, []
        if not self._has_truth:
            lines.append("There is no truth, so an error that all methods share can't be seen.")
        if "plane_rms_mm" not in self.card.comparison()[OURS]:
            lines.append("No flat surface was found: record a wall or a floor to measure flatness.")
        if example and example.pair.camera is None and example.loaded.frame.stamps_ns:
            lines.append("There is no calibration, so motion, fusion and alignment were off.")
        return lines

    def _doubts(self) -> list[str]:
        example, lines = self.card.example, list(self.warnings)
        if example is None or (truth_m := example.loaded.truth_m) is None:
            return lines
        measured_m = resample(example.pair.depth_m, truth_m.shape)
        both = is_known(measured_m) & is_known(truth_m)
        ratio = float(np.median(truth_m[both] / measured_m[both])) if both.any() else 1
        if not 1 / SUSPECT_RATIO < ratio < SUSPECT_RATIO:
            lines.append(
                f"Check the units: the truth is {ratio:.3g} times the measured depth. "
                "Truth is read as 16-bit millimetres or float metres."
            )
        return lines


def _listed(keys: list[str], one: Scores, other: Scores) -> str:
    items = [f"{FIGURES[key].name} ({FIGURES[key].against(one[key], other[key])})" for key in keys]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
