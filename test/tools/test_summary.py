import cv2
import numpy as np
import pytest
from recordings.examples import color, view

from dctnet_ros.recordings import Frame, LoadedFrame
from dctnet_ros.settings import Settings
from dctnet_ros.stream.rig import Inputs
from dctnet_ros.tools.evaluate.figures import FIGURES, METHODS
from dctnet_ros.tools.evaluate.scorecard import Refined, Scorecard
from dctnet_ros.tools.evaluate.summary import Summary

TRUTH = view(192)
SENSOR = view(48) * np.random.default_rng(0).normal(1, 0.003, (36, 48)).astype(np.float32)


def add(card, depth_m, truth_m=TRUTH, inputs=None, is_compared=True):
    inputs = inputs or Inputs(color(192), SENSOR, None)
    frame = Frame(str(card.frames), None, None, ((1 + card.frames) * 10**7,) * 2)
    loaded = LoadedFrame(frame, inputs, truth_m)
    card.add(Refined(loaded, depth_m, card.register(*inputs), depth_m), is_compared)
    return card


def summary_of(depth_m, truth_m=TRUTH):
    return Summary(add(Scorecard(Settings(), 1), depth_m, truth_m))


def test_a_win_is_claimed_only_when_there_is_one():
    summary = summary_of(TRUTH)
    assert summary.tone == "good"
    assert summary.verdict()[0].startswith("DCTNet is more accurate")

    summary = summary_of(TRUTH + np.float32(0.5))
    assert summary.tone == "bad"
    assert summary.verdict()[0].startswith("DCTNet is no more accurate")

    spiked = TRUTH.copy()
    spiked[0, 0] = 30
    assert "only partly" in summary_of(spiked).verdict()[0]


def test_without_truth_the_true_depth_wins_and_a_heavy_blur_does_not():
    assert summary_of(TRUTH, None).tone == "good"
    blurred = summary_of(cv2.GaussianBlur(TRUTH, (0, 0), 6), None)
    assert blurred.tone != "good"
    assert "worse on flying points" in blurred.verdict()[0]


def test_the_verdict_names_every_loss():
    holed = TRUTH + np.float32(0.1)
    holed[:20] = np.nan
    summary = summary_of(holed)
    comparison, named = summary.card.comparison(), 0
    for method in "nearest", "bilinear", "smoother", "bilateral":
        (line,) = (
            each for each in summary.verdict() if each.startswith(f"{METHODS[method]} beats")
        )
        for key, ours in comparison["dctnet"].items():
            theirs = comparison[method][key]
            is_loss = theirs > ours if key == "coverage_pct" else theirs < ours
            assert (f" {FIGURES[key].name} (" in line) >= is_loss
            named += is_loss
    assert named >= 16
    assert sum(line.startswith("Like with like") for line in summary.verdict()) == 2


def test_methods_are_compared_on_the_same_frames_and_the_worst_are_kept():
    errors_mm, card = [1, 3, 50, 70, 60, 5, 7, 40], Scorecard(Settings(), 8)
    for index, error_mm in enumerate(errors_mm):
        add(card, TRUTH + np.float32(error_mm / 1000), is_compared=index % 5 < 2)
    assert card.overall()["mae_mm"] == pytest.approx(np.mean(errors_mm), abs=0.01)
    assert card.comparison()["dctnet"]["mae_mm"] == pytest.approx(4, abs=0.01)
    assert [answer.loaded.frame.name for answer in card.worst] == ["3", "4", "2"]


def test_truth_in_another_unit_is_pointed_out():
    assert "5 times the measured depth" in summary_of(TRUTH, 5 * TRUTH).verdict()[1]


@pytest.mark.parametrize("truth", [None, TRUTH, np.nan * TRUTH])
def test_frames_with_nothing_known_and_changing_sizes_still_give_a_report(truth):
    card = Scorecard(Settings(), 3)
    for _ in range(2):
        add(card, np.nan * TRUTH, truth, Inputs(color(192), np.nan * SENSOR, None))
    add(card, view(4), truth if truth is None else truth[:3, :4], Inputs(color(4), view(4), None))
    summary = Summary(card)
    assert "Edges" in [section.heading for section in summary.sections()]
    assert "nan" not in " ".join([*summary.verdict(), *map(str, summary.tables())])
