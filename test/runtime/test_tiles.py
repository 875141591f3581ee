import numpy as np
import pytest

from dctnet_ros.registration.resampling import WHOLE
from dctnet_ros.runtime.tiles import cut, fade_seams

MARGIN, MULTIPLE = 32, 16


def some_box(rng, shape):
    return tuple(slice(*np.sort(rng.choice(side + 1, 2, replace=False))) for side in shape)


@pytest.mark.parametrize("seed", range(40))
def test_each_measurement_is_answered_once_and_with_its_surroundings(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 1500, 2)
    measured, box = np.zeros(shape, np.uint8), some_box(rng, shape)
    measured[box] = 1
    tiles = cut(measured, some_box(rng, shape) if seed % 2 else WHOLE, MARGIN, MULTIPLE)

    answers = np.zeros(shape, int)
    for rows, columns in tiles:
        answers[rows.answered, columns.answered] += 1
        for span, wanted, side in zip((rows, columns), box, shape, strict=True):
            assert span.seen.start % MULTIPLE == span.seen.stop % MULTIPLE == 0
            assert list(range(side)[span.seen][span.kept]) == list(range(side)[span.answered])
            assert span.seen.start <= max(span.answered.start - MARGIN, wanted.start)
            assert span.seen.stop >= min(span.answered.stop + MARGIN, wanted.stop)
    assert answers.max() == 1
    assert answers[box].all()


def test_the_size_of_a_tile_does_not_depend_on_the_frame():
    rng, window, sizes = np.random.default_rng(0), np.s_[0:720, 100:1200], set()
    for _ in range(20):
        measured = np.zeros((720, 1280), np.uint8)
        measured[some_box(rng, measured.shape)] = 1
        for tile in cut(measured, window, MARGIN, MULTIPLE):
            sizes.add(tuple(span.seen.stop - span.seen.start for span in tile))
    assert len(sizes) == 1


def test_a_frame_without_measurements_still_has_a_tile():
    assert len(cut(np.zeros((720, 1280), np.uint8), WHOLE, MARGIN, MULTIPLE)) == 1


@pytest.mark.parametrize("shape", [(400, 650), (650, 400)])
@pytest.mark.parametrize(("later_m", "steps"), [(2.02, 17), (3.0, 1)])
def test_a_seam_fades_on_one_surface_but_never_between_two(shape, later_m, steps):
    whole_m = np.full(shape, 2, np.float32)
    _, (rows, columns) = cut(np.ones(shape, np.uint8), WHOLE, MARGIN, MULTIPLE)
    whole_m[rows.answered, columns.answered] = later_m
    fade_seams(whole_m, np.full(shape, later_m, np.float32), rows, columns)
    steepest_m = max(np.abs(np.diff(whole_m, axis=axis)).max() for axis in (0, 1))
    assert steepest_m == pytest.approx((later_m - 2) / steps, rel=0.01)
