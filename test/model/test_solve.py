import numpy as np
import pytest
import torch
from scipy import fft

from dctnet_ros.model.solve import DctSolve, dct_basis


def dense_laplacian(height, width):
    def along(size):
        difference = np.diff(np.eye(size), axis=0)
        return -difference.T @ difference

    return np.kron(along(height), np.eye(width)) + np.kron(np.eye(height), along(width))


@pytest.mark.parametrize("size", [1, 2, 15, 64, 1081])
def test_the_basis_is_scipys_dct(size):
    expected = fft.dct(np.eye(size), axis=0, norm="ortho")
    np.testing.assert_allclose(dct_basis(size, torch.device("cpu")), expected, atol=2e-6)


@pytest.mark.parametrize("seed", range(8))
def test_the_solve_meets_the_normal_equations(seed):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    height, width = rng.integers(1, 14, 2)
    images = depth, guide, edges, fitted = torch.rand(4, 1, 2, height, width)
    gain, solve = rng.uniform(0, 4), DctSolve(2).requires_grad_(False)
    solved = solve(depth, guide, edges, gain, fitted)
    laplacian = dense_laplacian(height, width)
    for channel, weight in enumerate(gain * solve.log_lambda.exp().flatten().numpy()):
        low, colour, trust, fit = (part[0, channel].flatten().numpy() for part in images)
        matrix = np.eye(height * width) + weight * laplacian.T @ laplacian
        expected = np.linalg.solve(
            matrix, low + weight * laplacian.T @ (laplacian @ fit + laplacian @ colour * trust)
        )
        np.testing.assert_allclose(solved[0, channel].flatten(), expected, atol=1e-4)


@pytest.mark.parametrize("as_published", [False, True])
def test_gain_zero_returns_the_depth(as_published):
    torch.manual_seed(0)
    depth, guide, edges = torch.rand(3, 1, 2, 9, 12)
    torch.testing.assert_close(DctSolve(2, as_published)(depth, guide, edges, 0.0), depth)
