from itertools import product

import numpy as np
import pytest
import torch

from dctnet_ros.model import version1
from dctnet_ros.model.cells import CellSampler
from dctnet_ros.model.network import as_image
from dctnet_ros.model.reader import Smoothings
from dctnet_ros.model.surfaces import Interpolation


@pytest.mark.parametrize("seed", range(4))
def test_each_cell_reads_its_neighbours_its_footprint_and_its_pixels(seed):
    rng = np.random.default_rng(seed)
    depth_m = rng.uniform(1, 5, (2, 16, 32)).astype(np.float32)
    magnifications = rng.uniform(1, 9, 2).astype(np.float32)
    sample = CellSampler(version1.PLACES)
    middle, samples = sample(torch.from_numpy(depth_m), torch.from_numpy(magnifications))
    np.testing.assert_allclose(middle[:, 0].exp(), depth_m[:, 2::4, 2::4], 1e-5)
    samples_m = samples.exp().numpy()
    for image, row, column in np.ndindex(2, 4, 8):
        steps = np.rint(np.arange(-2, 3) * max(magnifications[image], 2))
        across = np.floor(np.array([-3, -1, 1, 3]) / 8 * max(magnifications[image], 4) + 0.5)
        offsets = [at for at in product(steps, steps) if any(at)]
        offsets += [(0, x) for x in across] + [(y, 0) for y in across]
        places = np.clip(np.add(offsets, (4 * row + 2, 4 * column + 2)), 0, (15, 31)).astype(int)
        around_m, own_m = np.split(samples_m[image, :, row, column], [32])
        np.testing.assert_allclose(sorted(around_m), sorted(depth_m[image][tuple(places.T)]), 1e-5)
        block_m = depth_m[image, 4 * row : 4 * row + 4, 4 * column : 4 * column + 4]
        np.testing.assert_allclose(own_m, block_m.ravel(), 1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_smoothing_and_interpolation_leave_a_slope_as_it_is_up_to_the_border(seed):
    down, across, level = np.random.default_rng(seed).normal(0, 0.1, 3)
    rows, columns = np.indices((24, 36))
    pixels = down * rows + across * columns + level
    cells = torch.tensor(pixels.reshape(1, 1, 6, 4, 9, 4).mean((3, 5)), dtype=torch.float32)
    assert (Smoothings()(cells) - cells).abs().max() < 1e-5
    np.testing.assert_allclose(as_image(Interpolation()(cells))[0], pixels, atol=1e-5)
