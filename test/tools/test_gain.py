import pytest

from dctnet_ros.tools.tune.gain import choose_gain


def scores(*rmse_mm, mae_mm=5.0, floating_pct=0.1):
    return [{"rmse_mm": each, "mae_mm": mae_mm, "floating_pct": floating_pct} for each in rmse_mm]


def test_the_best_gain_wins_when_other_frames_agree():
    choice = choose_gain({1: scores(50, 60, 40), 2: scores(45, 52, 37), 4: scores(49, 59, 39)}, 1)
    assert choice.gain == 2
    assert choice.curve[2]["rmse_mm"] == pytest.approx(44.667)


@pytest.mark.parametrize(
    ("now", "other", "reason"),
    [
        (scores(), scores(), "only ground truth"),
        (scores(50), scores(30), "one frame"),
        (scores(50, 50, 50), scores(10, 52, 52), "did not hold up"),
        (scores(50, 50, 50), scores(49.8, 49.8, 49.8), "no other gain"),
        (scores(50, 50, 50), scores(40, 40, 40, mae_mm=6), "no other gain"),
        (scores(50, 50, 50), scores(40, 40, 40, floating_pct=0.5), "no other gain"),
    ],
)
def test_otherwise_the_gain_stays(now, other, reason):
    choice = choose_gain({1.5: now, 3: other}, 1.5)
    assert choice.gain == 1.5
    assert reason in choice.explanation
