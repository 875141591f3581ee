import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dctnet_ros.errors import BackendError
from dctnet_ros.model.signature import Answer
from dctnet_ros.runtime.verification import require_agreement

DEPTH_M = np.random.default_rng(0).uniform(1, 4, (100, 100)).astype(np.float32)


def compare(*depths_m):
    require_agreement(*(Answer(depth_m, np.ones_like(depth_m)) for depth_m in depths_m))


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_one_value_that_is_not_finite_fails_on_either_side(value):
    spoiled_m = DEPTH_M.copy()
    spoiled_m[7, 7] = value
    for pair in ((spoiled_m, DEPTH_M), (DEPTH_M, spoiled_m)):
        with pytest.raises(BackendError, match="not finite"):
            compare(*pair)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(scale=st.floats(0.1, 15))
def test_depth_rounded_to_fp16_fails_at_any_distance_and_a_few_tipped_pixels_pass(scale):
    expected_m = DEPTH_M * np.float32(scale)
    with pytest.raises(BackendError, match="median"):
        compare(expected_m.astype(np.float16).astype(np.float32), expected_m)
    tipped_m = expected_m.copy()
    tipped_m[0, :10] = 0
    compare(tipped_m, expected_m)


def test_a_wrong_confidence_fails():
    sure = np.ones_like(DEPTH_M)
    with pytest.raises(BackendError, match="confidence differs"):
        require_agreement(Answer(DEPTH_M, 0.9 * sure), Answer(DEPTH_M, sure))
