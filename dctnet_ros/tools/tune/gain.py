"""Chooses λ's gain from scores against ground truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dctnet_ros.tools.evaluate.metrics import MeanScores, Scores

GAINS = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0)

_WORTHWHILE = 0.99  # A new gain must cut RMSE to this share.
_TOLERATED = 1.02
_TOLERATED_FLOATING_PCT = 0.05

Sweep = Mapping[float, Sequence[Scores]]
"""For each gain, the scores of the same frames in time order."""


@dataclass(frozen=True)
class GainChoice:
    gain: float
    explanation: str
    curve: dict[float, Scores]
    """Mean scores by gain. Empty without truth."""


def choose_gain(sweep: Sweep, current: float) -> GainChoice:
    """The best gain if it also wins on frames that did not choose it, and else `current`."""
    frames = np.arange(len(sweep[current]))
    keep = f"λ's gain stays at {current:g}"
    if not len(frames):
        return GainChoice(current, f"{keep}: only ground truth can say which gain is best.", {})
    curve = _means(sweep, frames.tolist())
    best = _best(curve, current)
    if best == current:
        return GainChoice(current, f"{keep}: no other gain is clearly better.", curve)
    if len(frames) < 2:
        return GainChoice(current, f"{keep}: one frame with truth can't confirm another.", curve)

    savings_mm = []
    for group in np.array_split(frames, min(len(frames), 4)):
        chosen = _best(_means(sweep, np.delete(frames, group).tolist()), current)
        held_out = _means(sweep, group.tolist())
        savings_mm.append(held_out[current]["rmse_mm"] - held_out[chosen]["rmse_mm"])
    if np.mean(savings_mm) <= 0 or np.mean(np.greater(savings_mm, 0)) <= 0.5:
        return GainChoice(current, f"{keep}: {best:g} did not hold up on other frames.", curve)
    explanation = (
        f"λ's gain goes from {current:g} to {best:g}: RMSE falls from"
        f" {curve[current]['rmse_mm']:.1f} to {curve[best]['rmse_mm']:.1f} mm,"
        " as other frames confirm."
    )
    return GainChoice(best, explanation, curve)


def _means(sweep: Sweep, frames: Sequence[int]) -> dict[float, Scores]:
    return {
        gain: MeanScores(scores[frame] for frame in frames).result()
        for gain, scores in sweep.items()
    }


def _best(curve: Mapping[float, Scores], current: float) -> float:
    """The lowest RMSE that isn't bought with blur: a higher MAE, or points in free space."""
    now = curve[current]
    better = [
        gain
        for gain, scores in curve.items()
        if scores["rmse_mm"] < _WORTHWHILE * now["rmse_mm"]
        and scores["mae_mm"] <= _TOLERATED * now["mae_mm"]
        and scores["floating_pct"] <= _TOLERATED * now["floating_pct"] + _TOLERATED_FLOATING_PCT
    ]
    return min(better, key=lambda gain: curve[gain]["rmse_mm"], default=current)
