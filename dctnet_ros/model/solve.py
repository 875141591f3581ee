"""The DCT module: depth that follows a guide's edges, in closed form."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from dctnet_ros.model.layers import Float32Module

FIVE_POINT = ((0.0, 1.0, 0.0), (1.0, -4.0, 1.0), (0.0, 1.0, 0.0))
EIGHT_NEIGHBOUR = ((1.0, 1.0, 1.0), (1.0, -8.0, 1.0), (1.0, 1.0, 1.0))


def dct_basis(size: int, device: torch.device) -> Tensor:
    """The orthonormal DCT-II matrix. FFTs don't export to TensorRT; matrix products do."""
    index = torch.arange(size, device=device)
    count = torch.ones_like(index).sum()
    # Whole turns are dropped in integers, which keeps float32 exact enough for large images.
    steps = index[:, None] * (2 * index + 1)
    steps = steps - 4 * count * torch.div(steps, 4 * count, rounding_mode="trunc")
    norm = torch.sqrt((1 + index.float().clamp(max=1)) / count.float())
    return norm[:, None] * torch.cos(steps.float() * (math.pi / 2) / count.float())


def _axis_spectrum(size: int, device: torch.device) -> Tensor:
    index = torch.arange(size, device=device).float()
    return 2 * torch.cos(math.pi * index / torch.ones_like(index).sum()) - 2


class DctSolve(Float32Module):
    """Minimises ½‖H − L‖² + (λ/2)‖Lap(H − Q) − Lap(R)∘W‖² per channel, with a learned λ.

    `as_published` takes the Laplacian that the authors' checkpoints were trained with. It is not
    the one whose spectrum divides the result, so that solve is only close to the minimiser.
    """

    kernel: Tensor

    def __init__(self, channels: int, as_published: bool = False) -> None:
        super().__init__()
        self.log_lambda = nn.Parameter(0.1 + 0.3 * torch.randn(1, channels, 1, 1))
        kernel = torch.tensor(EIGHT_NEIGHBOUR) / 16 if as_published else torch.tensor(FIVE_POINT)
        self.register_buffer("kernel", kernel.repeat(channels, 1, 1, 1), persistent=False)
        self.border_inset = 1 if as_published else 0
        self.channels = channels

    def laplacian(self, features: Tensor) -> Tensor:
        """Borders mirror the edge pixel or, as published, the one inside it."""
        for axis in (2, 3):  # `pad` does the same, but its gradient breaks `torch.compile`.
            first = features.select(axis, self.border_inset).unsqueeze(axis)
            last = features.select(axis, -1 - self.border_inset).unsqueeze(axis)
            features = torch.cat([first, features, last], axis)
        return functional.conv2d(features, self.kernel, groups=self.channels)

    def forward(
        self,
        depth: Tensor,
        guide: Tensor,
        edges: Tensor,
        gain: Tensor,
        fitted: Tensor | None = None,
    ) -> Tensor:
        """L, R, W and Q are B×C×H×W; `gain` is B×1×1×1. λK² would overflow float16."""
        if fitted is None:
            return self._solve(depth.float(), guide.float(), edges.float(), gain)
        rest = depth.float() - fitted.float()
        return fitted.float() + self._solve(rest, guide.float(), edges.float(), gain)

    def _solve(self, depth: Tensor, guide: Tensor, edges: Tensor, gain: Tensor) -> Tensor:
        height, width = depth.shape[2], depth.shape[3]
        weight = gain * self.log_lambda.exp()
        guided = self.laplacian(self.laplacian(guide) * edges)
        rows, columns = dct_basis(height, depth.device), dct_basis(width, depth.device)
        spectrum = _axis_spectrum(height, depth.device)[:, None]
        spectrum = spectrum + _axis_spectrum(width, depth.device)
        transformed = rows @ ((weight * guided + depth) @ columns.T)
        return rows.T @ (transformed / (1 + weight * (spectrum * spectrum))) @ columns
