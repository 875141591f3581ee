"""Depth reconstruction: the convolutions that turn solved features back into depth."""

from itertools import pairwise

from torch import Tensor, nn


class DepthReconstruction(nn.Sequential):
    """3×3 convolutions through the given channel counts, each followed by a ReLU."""

    def __init__(self, *channels: int) -> None:
        super().__init__()
        for before, after in pairwise(channels):
            self.extend([nn.Conv2d(before, after, 3, padding=1), nn.ReLU()])


class ResidualBlock(nn.Module):
    """Starts as the identity. No ReLU follows the sum: one could shut off a whole coarse branch."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = DepthReconstruction(channels, channels)
        self.second = nn.Conv2d(channels, channels, 3, padding=1)
        for parameter in self.second.parameters():
            nn.init.zeros_(parameter)

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.second(self.first(features))
        return features + change
