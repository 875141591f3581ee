import torch
from torch.nn import functional

from dctnet_ros.model.levels import Double, Levels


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
