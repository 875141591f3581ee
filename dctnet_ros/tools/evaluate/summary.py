"""A scorecard in words, tables and pictures."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from dctnet_ros.camera.arrays import is_known, resample
from dctnet_ros.tools.evaluate.galleries import before_and_after, faults
from dctnet_ros.tools.evaluate.metrics import Scores
from dctnet_ros.tools.evaluate.scorecard import OURS, Scorecard
from dctnet_ros.tools.report import Section, Table
from dctnet_ros.tools.report.page import Cell

METHODS = {
    OURS: "DCTNet",
    "nearest": "Nearest",
    "bilinear": "Bilinear",
    "smoother": "Fast global smoother",
}
LOWER_IS_BETTER = {
    "rmse_mm": "RMSE",
    "mae_mm": "MAE",
    "edge_rmse_mm": "Edge RMSE",
    "floating_pct": "Floating",
    "flicker_mm": "Flicker",
}
# Copying the input, or inventing depth, maximises these: they are shown, and no one wins them.
DESCRIPTIVE = {
    "coverage_pct": "Coverage",
    "measurement_agreement_pct": "As measured",
    "color_edge_agreement_pct": "On colour edges",
}
UNITS = {"mm": "mm", "pct": "%"}
CLAIMS = ("no more accurate", "only partly more accurate", "more accurate")
LEGEND = {
    "edge_rmse_mm": "Edge RMSE is within 2 pixels of a true step in depth.",
    "floating_pct": "Floating points are over 2 % from every true surface nearby.",
    "flicker_mm": "Flicker is the mean change between frames where colour shows no motion.",
    "measurement_agreement_pct": "As measured means within 2 % of the sensor's value.",
    "color_edge_agreement_pct": "On colour edges is the share of depth edges that lie on one.",
}
SUSPECT_RATIO = 1.5


@dataclass(frozen=True)
class Summary:
    """`withheld` is the factor by which the input was reduced from the depth that is the truth."""

    card: Scorecard
    withheld: int | None = None

    @property
    def tone(self) -> Literal["good", "neutral", "bad"]:
        if not self._is_judged:
            return "neutral"
        wins = self._wins_over_nearest()
        return "bad" if not wins else "neutral" if self._defeats() else "good"

    def verdict(self) -> list[str]:
        overall, comparison = self.card.overall(), self.card.comparison()
        if self.withheld:
            lines = [
                f"For regression checks only: RMSE {_figure(overall, 'rmse_mm')} against the "
                f"sensor's own depth, from an input reduced {self.withheld} times.",
                "This rewards copying the sensor's defects, so it can't rank methods or gains.",
            ]
        elif self._is_judged:
            ours, nearest = comparison[OURS], comparison["nearest"]
            claim = CLAIMS[self._wins_over_nearest()]
            lines = [
                f"DCTNet is {claim} than nearest-neighbour alignment here: "
                f"MAE {_figure(ours, 'mae_mm')} against {_figure(nearest, 'mae_mm')}, "
                f"RMSE {_figure(ours, 'rmse_mm')} against {_figure(nearest, 'rmse_mm')}.",
                *(self._defeats() or ["No baseline has a lower error by any measure."]),
            ]
        else:
            lines = [
                "There is no truth to compare with, so accuracy is unknown. DCTNet answers "
                f"{_figure(overall, 'coverage_pct')} of the pixels.",
                *self._defeats(),
            ]
        if self.card.compared_frames < self.card.frames:
            lines.append(
                f"The methods are compared on {self.card.compared_frames} of the "
                f"{self.card.frames} frames: two in every {self.card.compare_every}."
            )
        return lines + self._doubts()

    def table(self) -> Table:
        """The methods on the same frames and, if those were a sample, ours on all."""
        comparison = self.card.comparison()
        names, keys = LOWER_IS_BETTER | DESCRIPTIVE, self._keys()
        is_sample = self.card.compared_frames < self.card.frames
        rows: list[list[Cell]] = [
            [METHODS[name], self.card.compared_frames, *map(scores.get, keys)]
            for name, scores in comparison.items()
        ]
        if is_sample:
            rows.append(["DCTNet, all", self.card.frames, *map(self.card.overall().get, keys)])
        best = [
            (list(comparison).index(winner), 2 + keys.index(key))
            for key, winner in self._winners().items()
        ]
        return Table(["Method", "Frames", *(f"{names[k]} ({_unit(k)})" for k in keys)], rows, best)

    def sections(self) -> list[Section]:
        legend = " ".join(text for key, text in LEGEND.items() if key in self._keys())
        blocks: list[str | Table] = [self.table(), legend]
        if self.card.example is None:
            return []
        example, worst = self.card.example, self.card.worst
        worst_heading = "The least coverage" if example.truth_m is None else "The largest errors"
        return [
            Section("Before and after", before_and_after(example)),
            Section("Scores", blocks),
            Section(worst_heading, [block for each in worst for block in faults(each)]),
        ]

    @property
    def _is_judged(self) -> bool:
        return not self.withheld and "mae_mm" in self.card.comparison()[OURS]

    def _keys(self) -> list[str]:
        known = self.card.comparison()[OURS] | self.card.overall()
        return [key for key in LOWER_IS_BETTER | DESCRIPTIVE if key in known]

    def _wins_over_nearest(self) -> int:
        ours, nearest = (self.card.comparison()[name] for name in (OURS, "nearest"))
        return sum(ours[key] < nearest[key] for key in ("mae_mm", "rmse_mm"))

    def _winners(self) -> dict[str, str]:
        comparison = self.card.comparison()
        keys = () if self.withheld else [key for key in LOWER_IS_BETTER if key in comparison[OURS]]
        # A tie goes to the first, which is ours: no baseline beats it.
        return {key: min(comparison, key=lambda name: comparison[name][key]) for key in keys}

    def _defeats(self) -> list[str]:
        comparison = self.card.comparison()
        return [
            f"{METHODS[winner]} beats DCTNet on {LOWER_IS_BETTER[key]}: "
            f"{_figure(comparison[winner], key)} against {_figure(comparison[OURS], key)}."
            for key, winner in self._winners().items()
            if winner != OURS
        ]

    def _doubts(self) -> list[str]:
        example = self.card.example
        if example is None or example.truth_m is None:
            return []
        measured_m = resample(example.pair.depth_m, example.truth_m.shape)
        both = is_known(measured_m) & is_known(example.truth_m)
        ratio = float(np.median(example.truth_m[both] / measured_m[both])) if both.any() else 1
        if 1 / SUSPECT_RATIO < ratio < SUSPECT_RATIO:
            return []
        return [
            f"Check the units: the truth is {ratio:.3g} times the measured depth. "
            "Truth is read as 16-bit millimetres or float metres."
        ]


def _unit(key: str) -> str:
    return UNITS[key.rpartition("_")[2]]


def _figure(scores: Scores, key: str) -> str:
    return f"{scores[key]:.2f} {_unit(key)}" if key in scores else "unknown"
