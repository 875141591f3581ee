import pytest
import torch
from torch.nn import functional

from dctnet_ros.model.levels import Double, Levels, choose_steps


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("step", [1 / 128, 1 / 8, 2])
def test_the_chosen_step_is_the_one_whose_levels_the_values_lie_on(signed, step):
    levels = Levels(signed).eval()
    levels.step = 1 / 512  # An earlier choice must not clip what is measured.
    values = step * (torch.arange(256.0) - 128 * signed)
    choose_steps(levels, lambda: levels(values))
    assert levels.step == step
    assert levels(torch.tensor([-1e4, 1e4])).tolist() == values[[0, -1]].tolist()


def test_training_clips_nothing():
    levels = Levels(signed=True)
    levels.step = 1 / 32
    assert levels(torch.tensor([-50.0, 50.0])).tolist() == [-50, 50]


def test_doubling_puts_each_quarter_in_its_place():
    torch.manual_seed(0)
    double, coarse, fine = Double(5, 3), torch.randn(2, 5, 4, 7), torch.randn(2, 3, 8, 14)
    torch.nn.init.normal_(double.quarters[0].weight)
    by_channel = double.quarters(coarse).unflatten(1, (4, 3)).transpose(1, 2).flatten(1, 2)
    torch.testing.assert_close(double(coarse, fine), fine + functional.pixel_shuffle(by_channel, 2))
