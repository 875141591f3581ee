import numpy as np
import pytest
import torch

from dctnet_ros.model.colour_fit import NOISE_VARIANCE, Regression
from dctnet_ros.model.network import as_image


def predicted(rgb, depth, weight, damping, strength=1.0):
    """Each pixel's depth, from images without a batch axis."""
    cells = [torch.tensor(each)[None, None].float() for each in (depth, weight, damping)]
    change = Regression()(torch.tensor(rgb)[None].float(), torch.tensor(strength), *cells)
    return as_image(change + cells[0])[0].numpy()


@pytest.mark.parametrize("seed", range(4))
def test_it_is_the_weighted_ridge_regression_around_each_cell(seed):
    rng = np.random.default_rng(seed)
    rgb, strength = rng.integers(0, 256, (16, 20, 3)), rng.uniform(0.2, 1)
    depth, weight, damping = rng.uniform(0.01, 1, (3, 4, 5))
    found = predicted(rgb, depth, weight, damping / 20, strength)
    pixels = strength * rgb.reshape(4, 4, 5, 4, 3).swapaxes(1, 2)
    for y, x in np.ndindex(4, 5):
        around = np.s_[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]
        means, shares = pixels[around].mean((2, 3)).reshape(-1, 3), weight[around].ravel()
        variance = np.cov(means.T, aweights=shares, bias=True).trace()
        ridge = NOISE_VARIANCE + damping[y, x] / 20 * variance
        roots = np.sqrt(shares / shares.sum())
        rows = np.vstack([roots[:, None] * np.c_[means, np.ones(len(means))], np.eye(3, 4)])
        rows[-3:] *= np.sqrt(ridge)
        *slopes, offset = np.linalg.lstsq(rows, [*roots * depth[around].ravel(), 0, 0, 0], None)[0]
        cell = found[4 * y : 4 * y + 4, 4 * x : 4 * x + 4]
        np.testing.assert_allclose(cell, pixels[y, x] @ slopes + offset, 1e-3, 2e-3)


@pytest.mark.parametrize("edge_px", range(9, 12))
def test_it_finds_an_edge_inside_a_cell_between_colours_of_one_brightness(edge_px):
    is_near = np.tile(np.arange(20) < edge_px, (12, 1))
    rgb, truth = np.where(is_near[..., None], (200, 50, 50), (50, 200, 50)), 2.0 - is_near
    mixed = truth.reshape(3, 4, 5, 4).mean((1, 3))
    found = predicted(rgb, mixed, np.ones((3, 5)), np.zeros((3, 5)))
    np.testing.assert_allclose(found, truth, atol=0.01)
