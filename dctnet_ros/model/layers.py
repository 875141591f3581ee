"""The plain layers that the networks are assembled from."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from dctnet_ros.model.cells import CELL


class Float32Module(nn.Module):
    """A part that half precision would spoil. It runs in float32 on every back end."""

    def __call__(self, *inputs: Any) -> Tensor:
        with torch.autocast(inputs[0].device.type, enabled=False):
            result: Tensor = super().__call__(*inputs)
        return result


class DepthReconstruction(nn.Sequential):
    """3×3 convolutions through the given channel counts, each followed by a ReLU."""

    def __init__(self, *channels: int) -> None:
        super().__init__()
        for before, after in pairwise(channels):
            self.extend([nn.Conv2d(before, after, 3, padding=1), nn.ReLU()])


def channel_sum(values: Tensor) -> Tensor:
    """B×C×h×w to B×1×h×w. ONNX Runtime is several times quicker with a matrix product."""
    if not torch.onnx.is_in_onnx_export():
        return values.sum(1, keepdim=True)
    batch, channels, height, width = values.shape
    return (values.new_ones(1, channels) @ values.flatten(2)).reshape(batch, 1, height, width)


class Readout(nn.Conv2d):
    """A 1×1 convolution that gives logits or depths, not features. It starts near zero."""

    def __init__(self, before: int, after: int, bias: bool = True) -> None:
        super().__init__(before, after, 1, bias=bias)
        for parameter in self.parameters():
            parameter.data *= 0.1


class Vote(Readout):
    """Logits must grow large, so this learns at four times the rate."""

    def forward(self, features: Tensor) -> Tensor:
        return functional.conv2d(features, 4 * self.weight, self.bias)


class ColourStem(Float32Module):
    """Colour edges over the local contrast, so dim and bright images give the same features.

    In half precision its kernels would not sum to zero, and a bright wall would show edges.
    """

    NOISE_FLOOR = 0.005
    mean_filter: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.kernel = nn.Parameter(0.1 * torch.randn(channels, 1, CELL + 2, 3 * (CELL + 2)))
        self.register_buffer("mean_filter", torch.ones(1, channels, 1, 1) / channels, False)
        self.scale = nn.Conv2d(1, channels, 1, bias=False)
        nn.init.constant_(self.scale.weight, 0.6)

    def forward(self, rgb: Tensor, strength: Tensor) -> Tensor:
        """`rgb` is B×H×W×3 in 0–255. A `strength` (B×1×1×1) of 0 gives exact zeros."""
        kernel = torch.unflatten(self.kernel, 3, (-1, 3))
        edges_only = (kernel - kernel.mean((2, 3), keepdim=True)).flatten(3) / 256
        # Reading the colours interleaved, as they arrive, saves a transposition.
        interleaved = rgb.flatten(2).unsqueeze(1)
        edges = functional.conv2d(interleaved, edges_only, None, (CELL, 3 * CELL), (1, 3))
        energy = functional.conv2d(edges * edges, self.mean_filter)
        energy = functional.avg_pool2d(energy, 3, 1, 1, count_include_pad=False)
        normalised: Tensor = edges * self.scale(strength / (energy + self.NOISE_FLOOR**2).sqrt())
        return normalised
