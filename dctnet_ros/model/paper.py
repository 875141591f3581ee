"""DCTNet as published by Zhao et al. (CVPR 2022)."""

import torch
from torch import Tensor, nn

from dctnet_ros.model.gesa import EdgeAttention, PooledContext
from dctnet_ros.model.layers import DepthReconstruction
from dctnet_ros.model.network import Network, Tensors, per_frame
from dctnet_ros.model.scfe import SemiCoupledFeatures
from dctnet_ros.model.solve import DctSolve

CHANNELS = 64
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


def _cubic(distance: Tensor) -> Tensor:
    """Keys' kernel with a = −0.5, which is Pillow's."""
    near = (1.5 * distance - 2.5) * distance * distance + 1
    far = ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
    return torch.where(distance < 1, near, far)


def _bicubic_rows(repeated: Tensor, magnification: Tensor) -> Tensor:
    """Turn rows of repeated sensor pixels (B×H×W) into their bicubic enlargement."""
    column = torch.arange(repeated.shape[2], device=repeated.device).float()
    width = torch.ones_like(column).sum()
    samples = torch.round(width / magnification.clamp(min=1)).clamp(min=1).reshape(-1, 1, 1)
    position = (column + 0.5) * samples / width - 0.5
    total, weights = torch.zeros_like(repeated), torch.zeros_like(position)
    for offset in (-1, 0, 1, 2):
        sample = position.floor() + offset
        inside = torch.minimum(sample.clamp(min=0), samples - 1)
        weight = _cubic((sample - position).abs()) * (sample == inside).float()
        centre = ((inside + 0.5) * width / samples).long()
        total = total + weight * repeated.gather(2, centre.expand_as(repeated))
        weights = weights + weight
    return total / weights


class PaperDctnet(Network):
    architecture = "paper"
    inputs = ("rgb", "depth_m", "magnification", "lambda_gain")
    size_multiple = 1
    allows_fp16 = False  # Its convolutions carry absolute depth.
    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.depth_stem = nn.Conv2d(1, CHANNELS, 3, padding=1)
        self.rgb_stem = nn.Conv2d(3, CHANNELS, 3, padding=1)
        self.scfe = SemiCoupledFeatures(CHANNELS, blocks=4)
        self.gesa = EdgeAttention(CHANNELS, CHANNELS, PooledContext())
        self.solve = DctSolve(CHANNELS, as_published=True)
        self.reconstruction = DepthReconstruction(CHANNELS, 32, 16, 1)
        # The last ReLU must start open, or training from scratch gets no gradient.
        nn.init.constant_(self.reconstruction.get_parameter("4.bias"), 0.5)
        for name, values in (("mean", IMAGENET_MEAN), ("deviation", IMAGENET_DEVIATION)):
            self.register_buffer(name, torch.tensor(values).view(1, 3, 1, 1), persistent=False)

    def upsample_normalised(self, depth: Tensor, rgb: Tensor, gain: Tensor | float = 1.0) -> Tensor:
        """The published network. Enlarged depth (B×1×H×W) and colour (B×3×H×W) are in 0–1."""
        depth = torch.relu(self.depth_stem(depth))
        rgb = torch.relu(self.rgb_stem((rgb - self.mean) / self.deviation))
        depth, rgb = self.scfe(depth, rgb)
        result: Tensor = self.reconstruction(self.solve(depth, rgb, self.gesa(rgb), gain))
        return result

    def upsample(self, frames: Tensors) -> tuple[Tensor, Tensor]:
        """Normalises by the input's range. It has no measure of doubt, so its confidence is 1."""
        depth_m, magnification = frames["depth_m"], frames["magnification"]
        nearest_m = depth_m.amin((1, 2), keepdim=True)
        range_m = depth_m.amax((1, 2), keepdim=True) - nearest_m
        depth = _bicubic_rows((depth_m - nearest_m) / range_m.clamp(min=1e-6), magnification)
        depth = _bicubic_rows(depth.transpose(1, 2), magnification).transpose(1, 2)
        rgb, gain = frames["rgb"].permute(0, 3, 1, 2) / 255, per_frame(frames["lambda_gain"])
        result = self.upsample_normalised(depth.unsqueeze(1), rgb, gain)
        refined_m = result[:, 0].float().clamp(0, 1) * range_m + nearest_m
        return refined_m, torch.ones_like(refined_m)
