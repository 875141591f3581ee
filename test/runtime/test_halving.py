import numpy as np
import pytest
from guard.scenes import erased

from dctnet_ros import Upsampler
from dctnet_ros.camera.noise import Noise
from dctnet_ros.model.signature import Answer
from dctnet_ros.registration.holes import fill_holes
from dctnet_ros.runtime.halving import double, halve

NOISE = Noise(0.002)
HD = 720, 1280


def there_and_back(depth_m, rgb=None, network=lambda halved_m: halved_m):
    filled = fill_holes(np.float32(depth_m))
    halved_m, _ = halve(filled, NOISE)
    answer = Answer(network(halved_m), np.ones_like(halved_m))
    return double(answer, halved_m, filled, rgb, NOISE).refined_m


def test_a_block_is_the_mean_of_its_main_surface():
    depth_m = np.float32(
        [[2, 2.004, 1, 3, 1, 3, np.nan, np.nan], [2.002, 1, 3, 1, 3, 3, *[np.nan] * 2]]
    )
    halved_m, measured = halve(fill_holes(depth_m), NOISE)
    np.testing.assert_allclose(halved_m, [[2.002, 1, 3, 3]], rtol=1e-6)
    assert measured.tolist() == [[1, 1, 1, 0]]


@pytest.mark.parametrize("seed", range(20))
def test_edges_and_thin_things_come_back_where_they_were_measured(seed):
    rng = np.random.default_rng(seed)
    depth_m = np.full(rng.integers(20, 50, 2), 4.0)
    depth_m[rng.integers(2, 8) : rng.integers(12, 18), rng.integers(2, 8) :] = 1
    depth_m[:, rng.integers(20)] = 1
    rgb = np.repeat(np.uint8(50 * depth_m)[..., None], 3, 2)
    np.testing.assert_allclose(there_and_back(depth_m, rgb), depth_m, rtol=0.01)


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("rise_m", [0.001, 0.02, 0.1])
def test_a_slope_gains_no_steps(rise_m, turns):
    rows, columns = np.indices((24, 30))
    depth_m = np.rot90(2 + rise_m * (rows + 0.3 * columns), turns)
    inside = np.s_[4:-4, 4:-4]
    np.testing.assert_allclose(there_and_back(depth_m)[inside], depth_m[inside], rtol=1e-5)


def test_an_edge_that_the_network_moved_stays_moved():
    depth_m = np.tile(np.where(np.arange(24) < 16, 1.0, 3.0), (8, 1))
    truth_m = np.tile(np.where(np.arange(24) < 12, 1.0, 3.0), (8, 1))
    rgb = np.repeat(np.uint8(50 * truth_m)[..., None], 3, 2)
    large_m = there_and_back(depth_m, rgb, lambda _: np.float32(truth_m[::2, ::2]))
    np.testing.assert_allclose(large_m, truth_m)


@pytest.mark.parametrize("full_detail", [False, True])
def test_a_large_frame_is_smoothed_and_keeps_a_cable_that_colour_does_not_show(full_detail):
    truth_m = np.full(HD, 3, np.float32)
    truth_m[:, 641] = truth_m[300] = 2.8
    depth_m = truth_m * np.random.default_rng(0).normal(1, 0.003, HD).astype(np.float32)
    upsample = Upsampler(backend="onnxruntime", full_detail=full_detail)
    frame = upsample.prepare(np.full((*HD, 3), 120, np.uint8), depth_m)
    answer_m = upsample.refine(frame).depth_m
    assert np.abs(answer_m / truth_m - 1).max() < 0.02
    assert np.std(answer_m - truth_m) < 0.3 * np.std(depth_m - truth_m)
    assert erased(answer_m, frame.pair) == 0


@pytest.mark.parametrize(
    ("shape", "magnification", "options", "grid"),
    [
        (HD, 1, {}, (360, 640)),
        ((721, 1281), 1, {}, (361, 641)),
        (HD, 1, {"full_detail": True}, HD),
        (HD, 2, {}, HD),
        ((480, 848), 1, {}, (480, 848)),
        (HD, 1, {"model": "clean"}, HD),
    ],
)
def test_only_large_frames_of_fine_depth_are_halved(
    shape, magnification, options, grid, monkeypatch
):
    upsample, grids = Upsampler(backend="onnxruntime", **options), []

    def echo(_backend, inputs, _window):
        grids.append(inputs.depth_m.shape)
        return Answer(inputs.depth_m, np.ones_like(inputs.depth_m))

    monkeypatch.setattr(type(upsample.backend), "__call__", echo)
    depth_m = np.ones(np.floor_divide(shape, magnification), np.float32)
    assert upsample(np.zeros((*shape, 3), np.uint8), depth_m).depth_m.shape == shape
    assert grids == [grid]
