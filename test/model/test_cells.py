import numpy as np
import pytest
import torch

from dctnet_ros.model.cells import split_into_cells


@pytest.mark.parametrize("seed", range(4))
def test_each_cell_reads_the_measurements_one_sensor_pixel_apart(seed):
    rng = np.random.default_rng(seed)
    depth_m = rng.uniform(1, 5, (2, 16, 32)).astype(np.float32)
    magnifications = rng.uniform(1, 9, 2).astype(np.float32)
    cells = split_into_cells(torch.from_numpy(depth_m), torch.from_numpy(magnifications))
    for image, row, column in np.ndindex(2, 4, 8):
        offsets = np.rint(np.arange(-2, 3) * max(magnifications[image], 2)).astype(int)
        window = np.ix_((4 * row + 2 + offsets).clip(0, 15), (4 * column + 2 + offsets).clip(0, 31))
        block = np.s_[4 * row : 4 * row + 4, 4 * column : 4 * column + 4]
        for relative, expected in ((cells.neighbours, window), (cells.pixels, block)):
            found_m = (cells.centre + cells.spread * relative)[image, :, row, column].exp()
            np.testing.assert_allclose(found_m, depth_m[image][expected].ravel(), rtol=1e-5)
