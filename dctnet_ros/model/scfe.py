"""Semi-coupled feature extraction: depth and colour share some filters and keep the rest."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dctnet_ros.model.levels import Levels


class SemiCoupledConv(nn.Module):
    """A 3×3 convolution per branch, whose first `shared` filters are the same in both."""

    def __init__(self, channels: int, shared: int) -> None:
        super().__init__()
        counts = {"shared": shared, "depth": channels - shared, "rgb": channels - shared}
        deviation = (3 * 9 * channels) ** -0.5
        self.kernel = nn.ParameterDict(
            {part: deviation * torch.randn(count, channels, 3, 3) for part, count in counts.items()}
        )
        self.bias = nn.ParameterDict({part: torch.zeros(count) for part, count in counts.items()})

    def forward(self, features: Tensor, branch: str) -> Tensor:
        kernel = torch.cat([self.kernel["shared"], self.kernel[branch]])
        bias = torch.cat([self.bias["shared"], self.bias[branch]])
        return functional.conv2d(features, kernel, bias, padding=1)


class SemiCoupledBlock(nn.Module):
    """A residual block that serves either branch, "depth" or "rgb"."""

    def __init__(self, channels: int, shared: int) -> None:
        super().__init__()
        self.first = SemiCoupledConv(channels, shared)
        self.second = SemiCoupledConv(channels, shared)
        self.relu, self.change, self.total = Levels(), Levels(signed=True), Levels()

    def forward(self, features: Tensor, branch: str) -> Tensor:
        change = self.change(self.second(self.relu(self.first(features, branch)), branch))
        total: Tensor = self.total(change + features)
        return total


class SemiCoupledFeatures(nn.Module):
    def __init__(self, channels: int, blocks: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            SemiCoupledBlock(channels, channels // 2) for _ in range(blocks)
        )

    def forward(self, depth: Tensor, rgb: Tensor) -> tuple[Tensor, Tensor]:
        for block in self.blocks:
            depth, rgb = block(depth, "depth"), block(rgb, "rgb")
        return depth, rgb
