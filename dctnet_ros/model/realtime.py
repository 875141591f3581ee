"""The real-time DCTNet: the published modules on coarse grids, for any magnification."""

import torch
from torch import Tensor, nn

from dctnet_ros.model.cells import CELL, CellSampler
from dctnet_ros.model.gesa import HIDDEN_CHANNELS, EdgeAttention
from dctnet_ros.model.network import Network
from dctnet_ros.model.reconstruction import DepthReconstruction, ResidualBlock
from dctnet_ros.model.scfe import SemiCoupledFeatures
from dctnet_ros.model.solve import DctSolve
from dctnet_ros.model.stems import ColourStem, DepthStem
from dctnet_ros.model.surfaces import Choice, SurfaceHead

CHANNELS = 32
SOLVED_CHANNELS = 16
COARSE_CHANNELS = 64


def _halve(before: int, after: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(before, after, 2, stride=2), nn.ReLU())


def _double(before: int, after: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(before, after, 1), nn.Upsample(scale_factor=2, mode="bilinear"))


class RealtimeDctnet(Network):
    """Works at 1/4, 1/8 and 1/16 of the output. Every path from colour is scaled by the gain."""

    architecture = "realtime"
    size_multiple = 4 * CELL

    def __init__(self) -> None:
        super().__init__()
        self.sampler = CellSampler()
        self.depth_stem = DepthStem(CHANNELS)
        self.rgb_stem = ColourStem(CHANNELS)
        self.depth_down = _halve(CHANNELS, CHANNELS)
        self.rgb_down = _halve(CHANNELS, CHANNELS)
        self.scfe = SemiCoupledFeatures(CHANNELS, blocks=1)
        context = DepthReconstruction(HIDDEN_CHANNELS, HIDDEN_CHANNELS)
        self.gesa = EdgeAttention(2 * CHANNELS, SOLVED_CHANNELS, context)
        self.depth_to_solve = nn.Conv2d(CHANNELS, SOLVED_CHANNELS, 1)
        self.rgb_to_solve = nn.Conv2d(CHANNELS, SOLVED_CHANNELS, 1)
        self.solve = DctSolve(SOLVED_CHANNELS)
        self.merge = nn.Conv2d(2 * CHANNELS, CHANNELS, 1)
        self.from_solve = nn.Conv2d(SOLVED_CHANNELS, CHANNELS, 1, bias=False)
        self.joint = DepthReconstruction(CHANNELS, CHANNELS)
        self.joint_down = _halve(CHANNELS, CHANNELS)
        self.coarse = nn.Sequential(
            _halve(CHANNELS, COARSE_CHANNELS),
            ResidualBlock(COARSE_CHANNELS),
            ResidualBlock(COARSE_CHANNELS),
            _double(COARSE_CHANNELS, CHANNELS),
        )
        self.middle = nn.Sequential(ResidualBlock(CHANNELS), _double(CHANNELS, CHANNELS))
        self.fine_gesa = EdgeAttention(CHANNELS, CHANNELS, nn.ReLU())
        self.reconstruction = ResidualBlock(CHANNELS)
        self.head = SurfaceHead(CHANNELS)

    def choose(
        self, rgb: Tensor, depth_m: Tensor, measured: Tensor, magnification: Tensor, gain: Tensor
    ) -> Choice:
        magnification, gain = magnification.reshape(-1, 1, 1, 1), gain.reshape(-1, 1, 1, 1)
        cells = self.sampler(depth_m, magnification)
        fine_depth = self.depth_stem(cells, measured, magnification, gain)
        fine_rgb = self.rgb_stem(rgb, gain.clamp(max=1))

        depth, colour = self.scfe(self.depth_down(fine_depth), self.rgb_down(fine_rgb))
        both = torch.cat([depth, colour], 1)
        edges = self.gesa(both)
        solved = self.solve(self.depth_to_solve(depth), self.rgb_to_solve(colour), edges, gain)

        features = self.merge(both) + self.from_solve(solved.to(both.dtype))
        joint = self.joint(fine_depth + fine_rgb)
        features = features + self.joint_down(joint)
        features = self.middle(features + self.coarse(features)) + joint + fine_depth
        features = self.reconstruction(features + self.fine_gesa(features) * fine_rgb)
        choice: Choice = self.head(features, cells, fine_rgb)
        return choice

    def upsample(
        self,
        rgb: Tensor,
        depth_m: Tensor,
        measured: Tensor,
        magnification: Tensor,
        lambda_gain: Tensor,
        guard: Tensor,
    ) -> Tensor:
        choice = self.choose(rgb, depth_m, measured, magnification, lambda_gain)
        return choice.depth_m(guard.reshape(-1, 1, 1, 1))
