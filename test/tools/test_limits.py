import pytest

from dctnet_ros.errors import InputError
from dctnet_ros.tools.replay.outcome import Requirements

FIGURES = {
    "latency_ms": {"p50": 1.0, "p99": 40.0},
    "rmse_mm": 30.0,
    "rate_hz": 29.0,
    "lost_pct": 2.0,
    "memory_mb": 300.0,
}


@pytest.mark.parametrize(
    ("name", "just_met", "just_missed"),
    [
        ("max_p99_ms", 40, 39.9),
        ("max_rmse_mm", 30, 29.9),
        ("min_rate_hz", 29, 29.1),
        ("max_lost_pct", 2, 0),
        ("max_memory_mb", 300, 299),
    ],
)
def test_each_limit_watches_its_own_figure(name, just_met, just_missed):
    assert [check.is_met for check in Requirements(**{name: just_met}).check(FIGURES)] == [True]
    assert [check.is_met for check in Requirements(**{name: just_missed}).check(FIGURES)] == [False]


def test_a_figure_that_is_unknown_misses_its_limit():
    (check,) = Requirements(max_rmse_mm=1e9).check(FIGURES | {"rmse_mm": None})
    assert not check.is_met


@pytest.mark.parametrize("limit", [-1, float("nan"), float("inf")])
def test_a_limit_that_is_no_limit_is_refused(limit):
    with pytest.raises(InputError, match="--max-p99-ms"):
        Requirements(max_p99_ms=limit)
