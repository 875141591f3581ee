import numpy as np
import pytest
from recordings.examples import color, view

from dctnet_ros.registration.registrar import Registrar
from dctnet_ros.tools.evaluate.scorecard import Answer, Scorecard
from dctnet_ros.tools.evaluate.summary import Summary

TRUTH = view(96)
PAIR = Registrar()(color(96), view(12), None)


def card_of(depths, truth=TRUTH, **options):
    card = Scorecard(len(depths), is_sequence=True, **options)
    for index, depth in enumerate(depths):
        card.add(Answer(str(index), PAIR, depth, truth))
    return card


def test_a_win_is_claimed_only_when_there_is_one():
    summary = Summary(card_of([TRUTH]))
    assert summary.tone == "good"
    assert summary.verdict()[0].startswith("DCTNet is more accurate")

    summary = Summary(card_of([TRUTH + np.float32(0.5)]))
    assert summary.tone == "bad"
    assert summary.verdict()[0].startswith("DCTNet is no more accurate")
    assert any("beats DCTNet on RMSE" in line for line in summary.verdict())

    spiked = TRUTH.copy()
    spiked[0, 0] = 30
    assert "only partly" in Summary(card_of([spiked])).verdict()[0]


def test_methods_are_compared_on_the_same_frames_and_the_worst_are_kept():
    errors_mm = [1, 3, 50, 70, 60, 5, 7, 40]
    card = card_of([TRUTH + np.float32(error / 1000) for error in errors_mm], compare_every=5)
    assert card.overall()["mae_mm"] == pytest.approx(np.mean(errors_mm), abs=0.01)
    assert card.overall()["flicker_mm"] == pytest.approx(
        np.abs(np.diff(errors_mm)).mean(), abs=0.01
    )
    sample = card.comparison()["dctnet"]
    assert (sample["mae_mm"], sample["flicker_mm"]) == pytest.approx((4, 2), abs=0.01)
    assert [answer.name for answer in card.worst] == ["3", "4", "2"]


def test_truth_in_another_unit_is_pointed_out():
    assert "5 times the measured depth" in Summary(card_of([TRUTH], 5 * TRUTH)).verdict()[-1]


@pytest.mark.parametrize("truth", [None, TRUTH, np.nan * TRUTH])
def test_frames_with_nothing_known_and_changing_sizes_still_give_a_report(truth):
    card = Scorecard(3, is_sequence=True)
    empty = Registrar()(color(96), np.nan * view(12), None)
    tiny = Registrar()(color(4), view(4), None)
    for _ in range(2):
        card.add(Answer("empty", empty, empty.depth_m, truth))
    card.add(Answer("tiny", tiny, tiny.depth_m, truth if truth is None else truth[:3, :4]))
    summary = Summary(card)
    assert len(summary.sections()) == 3
    assert "nan" not in " ".join([*summary.verdict(), str(summary.table())])
