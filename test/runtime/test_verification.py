import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dctnet_ros.errors import BackendError
from dctnet_ros.runtime.verification import require_agreement

DEPTH_M = np.random.default_rng(0).uniform(1, 4, (100, 100)).astype(np.float32)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_one_value_that_is_not_finite_fails_on_either_side(value):
    spoiled_m = DEPTH_M.copy()
    spoiled_m[7, 7] = value
    for pair in ((spoiled_m, DEPTH_M), (DEPTH_M, spoiled_m)):
        with pytest.raises(BackendError, match="not finite"):
            require_agreement(*pair)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(scale=st.floats(0.1, 15))
def test_depth_rounded_to_fp16_fails_at_any_distance_and_a_few_tipped_pixels_pass(scale):
    expected_m = DEPTH_M * np.float32(scale)
    with pytest.raises(BackendError, match="median"):
        require_agreement(expected_m.astype(np.float16).astype(np.float32), expected_m)
    tipped_m = expected_m.copy()
    tipped_m[0, :10] = 0
    require_agreement(tipped_m, expected_m)
