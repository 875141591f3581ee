"""Layers whose every result can be one of 256 levels, so that a CPU can run them in 8 bits."""

import torch
from torch import Tensor, nn

from dctnet_ros.model.signature import LEVELS


class Levels(nn.Module):
    """A ReLU or, if `signed`, the identity. Given a `step`, it clips too, except in training."""

    def __init__(self, signed: bool = False) -> None:
        super().__init__()
        self.signed, self.step = signed, 0.0

    def forward(self, values: Tensor) -> Tensor:
        if self.training or not self.step:
            return values if self.signed else values.relu()
        return self.clipped(values, self.step)

    def clipped(self, values: Tensor, step: float) -> Tensor:
        lowest = -step * LEVELS / 2 if self.signed else 0.0
        return values.clamp(lowest, lowest + step * (LEVELS - 1))


def levels_of(network: nn.Module) -> dict[str, Levels]:
    return {name: part for name, part in network.named_modules() if isinstance(part, Levels)}


class Layer(nn.Sequential):
    """A convolution and its `Levels`. A kernel of 2 halves the grid."""

    def __init__(self, before: int, after: int, kernel: int = 1, signed: bool = False) -> None:
        stride, padding = (2, 0) if kernel == 2 else (1, kernel // 2)
        super().__init__(nn.Conv2d(before, after, kernel, stride, padding), Levels(signed))


class Sum(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.levels = Levels(signed=True)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        total: Tensor = self.levels(first + second)
        return total


class Block(nn.Module):
    """A residual block that starts as the identity.

    Coarse grids are of no use early in training, and unless `normalised` their ReLUs all die then.
    The normalisation is folded into the convolution on export.
    """

    def __init__(self, channels: int, normalised: bool) -> None:
        super().__init__()
        self.change = nn.Sequential(
            nn.Conv2d(channels, channels, 3, padding=1, bias=not normalised),
            nn.BatchNorm2d(channels, momentum=0.01, affine=False) if normalised else nn.Identity(),
            Levels(),
            last := Layer(channels, channels, 3, signed=True),
        )
        for parameter in last.parameters():
            nn.init.zeros_(parameter)
        self.sum = Sum()

    def forward(self, features: Tensor) -> Tensor:
        total: Tensor = self.sum(features, self.change(features))
        return total


class Double(nn.Module):
    """Makes four cells of each, and adds them to the finer grid. Bilinear is slow in 8 bits."""

    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.quarters, self.sum = Layer(before, 4 * after, signed=True), Sum()
        for parameter in self.quarters.parameters():  # The four start alike.
            parameter.data = torch.cat([parameter.data[:after]] * 4)
        self._channels = after

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        batch, _, height, width = coarse.shape
        rows = self.quarters(coarse).permute(0, 2, 3, 1).reshape(-1, width, 2, 2 * self._channels)
        doubled = rows.transpose(1, 2).reshape(batch, 2 * height, 2 * width, self._channels)
        total: Tensor = self.sum(fine, doubled.permute(0, 3, 1, 2))
        return total
