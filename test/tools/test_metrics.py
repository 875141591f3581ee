import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from dctnet_ros.registration.holes import fill_nearest
from dctnet_ros.tools.evaluate import metrics

images = st.tuples(st.integers(1, 24), st.integers(1, 24), st.floats(0, 0.98), st.integers(0, 999))
quickly = settings(deadline=None, derandomize=True, max_examples=150)


def with_holes(rng, shape, share):
    depth = rng.choice([1.0, 1.013, 1.5, 3.0], shape) + rng.random(shape) / 1000
    holes = rng.random(shape) < share
    holes.flat[rng.integers(holes.size)] = False
    return np.where(holes, rng.choice([0, np.nan, np.inf, -np.inf], shape), depth).astype("f4")


def scipy_fill(depth):
    unknown = ~(np.isfinite(depth) & (depth > 0))
    return depth[tuple(ndimage.distance_transform_edt(unknown, None, False, True))]


@quickly
@given(images)
def test_filling_equals_scipys_even_in_ties(image):
    *shape, share, seed = image
    depth = with_holes(np.random.default_rng(seed), shape, share)
    np.testing.assert_array_equal(fill_nearest(depth), scipy_fill(depth))


@quickly
@given(images)
def test_scores_equal_their_definitions(image):
    *shape, share, seed = image
    rng = np.random.default_rng(seed)
    depth, truth = with_holes(rng, shape, share), with_holes(rng, shape, 0.5)
    pixels = [at for at in np.ndindex(*shape) if 0 < truth[at] < np.inf]
    errors = 1000 * np.array([scipy_fill(depth)[at] - truth[at] for at in pixels], float)
    answered = [at for at in pixels if 0 < depth[at] < np.inf]
    floating = [
        not any(
            abs(truth[y, x] - depth[at]) <= 0.02 * truth[y, x]
            for y, x in pixels
            if max(abs(y - at[0]), abs(x - at[1])) <= 2
        )
        for at in answered
    ]
    scores = metrics.score(depth, truth)
    assert scores["rmse_mm"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-5)
    assert scores["mae_mm"] == pytest.approx(np.mean(np.abs(errors)), rel=1e-5)
    assert scores["coverage_pct"] == pytest.approx(100 * len(answered) / len(pixels))
    assert scores["floating_pct"] == pytest.approx(100 * sum(floating) / max(len(answered), 1))


def test_no_answer_at_all_is_not_a_perfect_score():
    truth = np.full((8, 8), 2, np.float32)
    scores = metrics.score(np.full_like(truth, np.nan), truth)
    assert (scores["rmse_mm"], scores["coverage_pct"]) == (2000, 0)


def test_no_truth_at_all_gives_no_scores():
    assert metrics.score(np.ones((8, 8), np.float32), np.zeros((8, 8), np.float32)) == {}


def step(column):
    return np.tile(np.where(np.arange(40) < column, 1, 2), (10, 1)).astype(np.float32)


def test_edge_error_counts_only_the_band_around_true_edges():
    depth = step(21)
    depth[:, :5] = 9
    assert metrics.score(depth, step(20))["edge_rmse_mm"] == pytest.approx(1000 / np.sqrt(5))
    assert "edge_rmse_mm" not in metrics.score(depth, step(0))


def test_agreement_with_colour_edges_and_with_measurements():
    edges = metrics.color_edges(np.dstack([step(20) * 100] * 3).astype(np.uint8))
    assert metrics.color_edge_agreement(step(20), edges) == {"color_edge_agreement_pct": 100}
    assert metrics.color_edge_agreement(step(26), edges) == {"color_edge_agreement_pct": 0}
    assert metrics.measurement_agreement(step(24), step(20)) == {"measurement_agreement_pct": 90}


def test_each_mean_is_over_the_frames_that_gave_it():
    assert metrics.MeanScores([{"a": 1, "b": 5}, {"a": 2}]).result() == {"a": 1.5, "b": 5}
