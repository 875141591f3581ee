import numpy as np
import pytest
from guard.scenes import BAD_NETWORKS, guarded, near, noisy, painted

from dctnet_ros import Label, Upsampler
from dctnet_ros.errors import InputError
from dctnet_ros.guard.limits import Limits

STEPS_M = np.tile(np.repeat([1.0, 2.0, 4.0], 12), (24, 1))


@pytest.mark.parametrize(
    "limits",
    [
        {"fill_reach": 33},
        {"fill_reach": "1"},
        {"min_confidence": 1.1},
        {"min_confidence": np.nan},
        {"min_range_m": -1},
        {"min_range_m": np.inf},
        {"max_range_m": None},
        {"min_range_m": 2, "max_range_m": 1},
    ],
)
def test_a_limit_that_makes_no_sense_is_refused_by_name(limits):
    with pytest.raises(InputError, match=next(iter(limits))):
        Limits(**limits)


@pytest.mark.parametrize("dense", [False, True])
def test_depth_out_of_range_is_unknown(dense):
    upsample = Upsampler(backend="onnxruntime", dense=dense, min_range_m=1.5, max_range_m=3)
    result = upsample(painted(STEPS_M, 2), noisy(STEPS_M))
    assert not ((result.depth_m < 1.5) | (result.depth_m > 3)).any()
    assert near(result.depth_m[:, 28:44], 2).all()
    assert (result.labels[:, :20] == Label.NO_DATA).all()
    assert not result.confidence[np.isnan(result.depth_m)].any()


def test_by_default_doubt_removes_only_answers_that_move_a_depth_edge():
    def widens(depth_m, _):
        return np.minimum(depth_m, np.roll(depth_m, 1, 1))

    output, _ = guarded(painted(STEPS_M, 2), noisy(STEPS_M), widens, confidence=0.2)
    assert np.flatnonzero(np.isnan(output.depth_m).any(0)).tolist() == [24, 48]


def test_a_least_confidence_removes_all_that_is_below_it():
    confidence = np.random.default_rng(0).uniform(0.5, 1, (48, 72))
    output, _ = guarded(
        painted(STEPS_M, 2), noisy(STEPS_M), confidence=confidence, min_confidence=0.8
    )
    assert (np.isfinite(output.depth_m) == (confidence >= 0.8)).all()


def test_a_measurement_that_is_put_back_has_a_confidence_of_its_own():
    truth_m = np.full((24, 24), 3.0)
    truth_m[:, 12] = 1
    output, _ = guarded(
        painted(truth_m, 1), noisy(truth_m), BAD_NETWORKS["erodes"], confidence=0.01
    )
    assert (output.labels[:, 12] == Label.MEASURED).all()
    assert ((output.confidence[:, 12] > 0.4) & (output.confidence[:, 12] < 0.9)).all()
