"""What each method and figure is called, and when one method's figure is better than another's."""

from typing import NamedTuple

from dctnet_ros.tools.evaluate.metrics import Scores

METHODS = {
    "dctnet": "DCTNet",
    "dctnet_dense": "DCTNet (dense)",
    "nearest": "Nearest",
    "bilinear": "Bilinear",
    "smoother": "Fast global smoother",
    "bilateral": "Bilateral with temporal mean",
}
_CLEAR_RATIO = 1.1


class Metric(NamedTuple):
    name: str
    unit: str
    meaning: str
    sign: int = -1
    """1 if higher is better, −1 if lower is, and 0 if it only describes."""
    negligible: float | None = None
    """For a figure that decides the verdict without truth: a difference too small to count."""

    @property
    def title(self) -> str:
        return self.name[0].upper() + self.name[1:]

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.unit.strip()})"

    def text(self, value: float | None) -> str:
        return "unknown" if value is None else f"{value:.2f}{self.unit}"

    def against(self, one: float, other: float) -> str:
        digits = next((n for n in (1, 2) if abs(one - other) >= 3 * 10**-n), 3)
        return f"{one:.{digits}f} against {other:.{digits}f}{self.unit}"


FIGURES = {
    "rmse_mm": Metric("RMSE", " mm", "the root mean square error against the truth"),
    "mae_mm": Metric("MAE", " mm", "the mean absolute error against the truth"),
    "edge_rmse_mm": Metric("edge RMSE", " mm", "RMSE within 2 pixels of a true step in depth"),
    "floating_pct": Metric("floating", " %", "answers over 2 % from every true surface nearby"),
    "plane_rms_mm": Metric(
        "flatness", " mm", "how far the points of a flat surface lie from its plane", -1, 0.1
    ),
    "normal_error_deg": Metric(
        "normal error", "°", "how far a flat surface's pixels tilt from its plane", -1, 0.5
    ),
    "flicker_mm": Metric(
        "flicker", " mm", "a surface's change between frames, after allowing for motion", -1, 0.1
    ),
    "flying_pct": Metric(
        "flying points", " %", "answers that lie on no surface measured nearby", -1, 0.1
    ),
    "erased_pct": Metric("erased", " %", "measurements that were moved over 3 % farther away"),
    "erased_beyond_noise_pct": Metric(
        "erased beyond noise", " %", "those of them that the sensor's noise can't explain", -1, 0.1
    ),
    "coverage_pct": Metric("coverage", " %", "pixels with an answer, right or wrong", 1),
    "measurement_agreement_pct": Metric("as measured", " %", "within 2 % of the sensor's value", 0),
    "color_edge_agreement_pct": Metric(
        "edges on colour's", " %", "depth edges that lie on an edge in the colour image", 0
    ),
}


def is_better(key: str, one: Scores, other: Scores) -> bool:
    return key in one and key in other and FIGURES[key].sign * (one[key] - other[key]) > 0


def clear_gains(one: Scores, other: Scores) -> list[str]:
    """The figures that need no truth on which `one` is ahead by enough to matter."""
    return [
        key
        for key, figure in FIGURES.items()
        if figure.negligible and key in one and key in other
        if other[key] > max(_CLEAR_RATIO * one[key], one[key] + figure.negligible)
    ]


def clear_harms(one: Scores, other: Scores) -> list[str]:
    return clear_gains(other, one)
