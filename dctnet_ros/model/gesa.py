"""Guided edge spatial attention: how far each colour edge is taken for a depth edge."""

import torch
from torch import Tensor, nn
from torch.nn import functional

HIDDEN_CHANNELS = 16


class PooledContext(nn.Module):
    """The published middle stage: a wide, coarse view added to the local one."""

    MIN_SIDE = 15

    def __init__(self) -> None:
        super().__init__()
        channels = HIDDEN_CHANNELS
        self.coarse = nn.Sequential(
            nn.Conv2d(channels, channels, 3, stride=2),
            nn.MaxPool2d(7, stride=3),
            nn.Conv2d(channels, channels, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(channels, channels, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(channels, channels, 3, padding=1),
        )
        self.local = nn.Conv2d(channels, channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        local: Tensor = self.local(features)
        wide = functional.interpolate(self.coarse(features), features.shape[2:], mode="bilinear")
        return wide + local


class EdgeAttention(nn.Module):
    """Squeezes the features, passes them through `context`, and gives weights in 0–1."""

    def __init__(self, in_channels: int, out_channels: int, context: nn.Module) -> None:
        super().__init__()
        self.squeeze = nn.Conv2d(in_channels, HIDDEN_CHANNELS, 1)
        self.context = context
        self.expand = nn.Conv2d(HIDDEN_CHANNELS, out_channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        return torch.sigmoid(self.expand(self.context(self.squeeze(features))))
