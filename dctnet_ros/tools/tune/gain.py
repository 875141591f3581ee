"""Chooses λ's gain: by the error against the truth or, without truth, only on clear evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dctnet_ros.tools.evaluate.figures import FIGURES, clear_gains, clear_harms
from dctnet_ros.tools.evaluate.metrics import MeanScores, Scores

GAINS = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0)

_WORTHWHILE = 0.99  # A new gain must cut RMSE to this share.
_TOLERATED = 1.02
_TOLERATED_FLOATING_PCT = 0.05
_FOLDS = 4
_FEWEST_FRAMES_WITHOUT_TRUTH = 4
_LEAST_AGREEING = 0.8
_ON_EDGES, _CLEAR_RISE_PCT = "color_edge_agreement_pct", 5.0
_TOLERATED_FALL_PCT = {"coverage_pct": 0.5, _ON_EDGES: 1.0}
"""Withdrawing answers, or giving up colour's edges, would flatter the other figures."""

Sweep = Mapping[float, Sequence[Scores]]
"""For each gain, the scores of the same frames in time order."""


@dataclass(frozen=True)
class GainChoice:
    gain: float
    explanation: str
    curve: dict[float, Scores]
    """Mean scores by gain."""


def choose_gain(sweep: Sweep, current: float, is_aligned: bool = False) -> GainChoice:
    """`is_aligned` says that colour's edges are known to be where depth's belong."""
    curve = _means(sweep, range(len(sweep[current])))
    if "rmse_mm" in curve[current]:
        gain, reason = _by_truth(sweep, curve, current)
    else:
        gain, reason = _without_truth(sweep, curve, current, is_aligned)
    change = f"stays at {current:g}" if gain == current else f"goes from {current:g} to {gain:g}"
    return GainChoice(gain, f"λ's gain {change}: {reason}.", curve)


def _by_truth(sweep: Sweep, curve: dict[float, Scores], current: float) -> tuple[float, str]:
    """The best gain, if it also wins on frames that did not choose it."""
    frames, best = np.arange(len(sweep[current])), _lowest_error(curve, current)
    if best == current:
        return current, "no other gain is clearly better"
    if len(frames) == 1:
        return current, "one frame with truth can't confirm another"
    savings_mm = []
    for fold in np.array_split(frames, min(len(frames), _FOLDS)):
        chosen = _lowest_error(_means(sweep, np.delete(frames, fold).tolist()), current)
        held_out = _means(sweep, fold.tolist())
        savings_mm.append(held_out[current]["rmse_mm"] - held_out[chosen]["rmse_mm"])
    if np.mean(savings_mm) <= 0 or np.mean(np.greater(savings_mm, 0)) <= 0.5:
        return current, f"{best:g} did not hold up on other frames"
    before_mm, after_mm = curve[current]["rmse_mm"], curve[best]["rmse_mm"]
    return best, f"RMSE falls from {before_mm:.1f} to {after_mm:.1f} mm, as other frames confirm"


def _without_truth(
    sweep: Sweep, curve: dict[float, Scores], current: float, is_aligned: bool
) -> tuple[float, str]:
    """The nearest gain that is clearly better in some way on most frames, and worse in none."""
    advice = "Record a few seconds of slow motion past objects that stand before a wall"
    if len(sweep[current]) < _FEWEST_FRAMES_WITHOUT_TRUTH:
        return current, f"could not tell from so few frames without truth. {advice}"
    now = curve[current]
    for gain in sorted(curve, key=lambda gain: abs(gain - current)):
        scores, frames = curve[gain], list(zip(sweep[gain], sweep[current], strict=True))
        if clear_harms(scores, now) or any(
            key not in scores or scores[key] < now.get(key, 0) - fall
            for key, fall in _TOLERATED_FALL_PCT.items()
        ):
            continue
        is_truer = is_aligned and scores[_ON_EDGES] >= now.get(_ON_EDGES, 100) + _CLEAR_RISE_PCT
        for key in clear_gains(scores, now) + [_ON_EDGES] * is_truer:
            sign = FIGURES[key].sign or 1
            both = [(new[key], old[key]) for new, old in frames if key in new and key in old]
            wins = [sign * (new - old) > 0 for new, old in both]
            if len(wins) >= _FEWEST_FRAMES_WITHOUT_TRUTH and np.mean(wins) >= _LEAST_AGREEING:
                figure = f"{FIGURES[key].name} ({FIGURES[key].against(scores[key], now[key])})"
                return (
                    gain,
                    f"it wins on {figure} in most frames, and clearly worse on nothing",
                )
    return current, "could not tell a better one. A recording with ground truth would settle it"


def _means(sweep: Sweep, frames: Sequence[int]) -> dict[float, Scores]:
    return {
        gain: MeanScores(scores[frame] for frame in frames).result()
        for gain, scores in sweep.items()
    }


def _lowest_error(curve: Mapping[float, Scores], current: float) -> float:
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
