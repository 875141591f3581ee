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
        (scores(), scores(), "could not tell"),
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


def without_truth(*flicker_mm, **changes):
    same = {"flying_pct": 0.2, "coverage_pct": 90, "color_edge_agreement_pct": 50}
    return [same | changes | {"flicker_mm": each} for each in flicker_mm]


@pytest.mark.parametrize(
    ("other", "gain"),
    [
        (without_truth(8, 8, 8, 8, 8), 2),
        (without_truth(9.5, 9.5, 9.5, 9.5, 9.5), 1),
        (without_truth(1, 1, 11, 11, 11), 1),
        (without_truth(8, 8, 8, 8, 8, flying_pct=0.5), 1),
        (without_truth(8, 8, 8, 8, 8, coverage_pct=85), 1),
        (without_truth(8, 8, 8, 8, 8, color_edge_agreement_pct=40), 1),
    ],
)
def test_without_truth_only_a_clear_and_steady_gain_at_no_cost_counts(other, gain):
    choice = choose_gain({1: without_truth(10, 10, 10, 10, 10), 2: other}, 1)
    assert choice.gain == gain
    assert ("could not tell" in choice.explanation) == (gain == 1)


def test_edges_that_move_onto_colours_count_only_once_the_two_are_aligned():
    on_edges_pct = {1: 50, 1.5: 52, 2: 60, 4: 61}
    sweep = {
        g: without_truth(*[9] * 5, color_edge_agreement_pct=e) for g, e in on_edges_pct.items()
    }
    assert [choose_gain(sweep, 1, is_aligned).gain for is_aligned in (False, True)] == [1, 2]
