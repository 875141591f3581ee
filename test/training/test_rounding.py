import pytest
import torch

from dctnet_ros.model.levels import Levels
from dctnet_ros.training.rounding import choose_steps, round_kernels


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("step", [1 / 128, 1 / 8, 2])
def test_the_chosen_step_is_the_one_whose_levels_the_values_lie_on(signed, step):
    levels = Levels(signed).eval()
    levels.step = 1 / 512  # An earlier choice must not clip what is measured.
    values = step * (torch.arange(256.0) - 128 * signed)
    choose_steps(levels, lambda: levels(values))
    assert levels.step == step
    assert levels(torch.tensor([-1e4, 1e4])).tolist() == values[[0, -1]].tolist()


def test_values_that_the_answer_ignores_may_be_clipped():
    levels, values = (
        Levels(signed=True).eval(),
        torch.cat([torch.arange(127) / 64, torch.ones(9) * 99]),
    )
    choose_steps(levels, lambda: levels(values).tanh())
    assert levels.step == 1 / 64


@pytest.mark.parametrize("seed", range(3))
def test_rounded_kernels_are_whole_and_err_less_than_the_nearest_would(seed):
    torch.manual_seed(seed)
    layer = torch.nn.Conv2d(4, 6, 3).requires_grad_(False)
    features = torch.nn.functional.avg_pool2d(torch.rand(8, 4, 20, 20), 5, 1)
    exact, steps = layer(features), layer.weight.abs().amax((1, 2, 3), keepdim=True) / 63
    nearest = torch.conv2d(features, (layer.weight / steps).round() * steps, layer.bias)
    round_kernels(layer, lambda: layer(features))
    whole = layer.weight / steps
    torch.testing.assert_close(whole, whole.round(), atol=1e-3, rtol=0)
    assert whole.abs().amax((1, 2, 3)).round().tolist() == [63] * 6
    assert (layer(features) - exact).norm() < 0.5 * (nearest - exact).norm()
