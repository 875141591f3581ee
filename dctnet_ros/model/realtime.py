"""The real-time DCTNet: the published modules, on a grid that follows the sensor."""

from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor, nn

from dctnet_ros.model.cells import CELL
from dctnet_ros.model.layers import (
    ColourStem,
    DepthReconstruction,
    NormalisedBlock,
    ResidualBlock,
    double,
    halve,
)
from dctnet_ros.model.network import Choice, ChoosingNetwork, Tensors, per_frame
from dctnet_ros.model.scfe import SemiCoupledFeatures
from dctnet_ros.model.signature import GraphInputs
from dctnet_ros.model.sizes import Sizes
from dctnet_ros.model.solve import DctSolve
from dctnet_ros.model.surfaces import FEATURES, CellReader, SurfaceHead

_CONDITIONS = 6


def _blocks(kind: type[ResidualBlock], channels: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(kind(channels) for _ in range(count)))


def _conditions(frames: Tensors) -> Tensor:
    """What is known of the whole frame, as B×6×1×1 numbers around 0."""
    gain = frames["lambda_gain"]
    colour = gain.clamp(max=1)
    of_depth = frames["magnification"].clamp(min=1).log() - 1, 6 * frames["edge_sharpness"] - 4.5
    of_colour = colour * (8 * frames["edge_agreement"] - 3), colour * 8 * frames["edge_overhang"]
    return torch.stack([*of_depth, *of_colour, gain - 1, colour - 1], 1)[..., None, None]


class RealtimeDctnet(ChoosingNetwork):
    """Colour's fine edges reach the answer through the solve alone. A gain of 0 ignores colour."""

    architecture = "realtime"
    inputs = GraphInputs._fields

    def __init__(self, **sizes: Any) -> None:
        super().__init__()
        self.sizes = Sizes(**sizes)
        self.max_magnification = self.sizes.max_magnification
        fine, middle, coarse = self.sizes.fine[0], self.sizes.middle[0], self.sizes.coarse[0]
        solved = self.sizes.solved_channels
        self.reader = CellReader(self.sizes.neighbours)
        self.depth_stem = nn.Conv2d(FEATURES, fine, 1)
        self.measured_stem = nn.Conv2d(1, fine, CELL, stride=CELL, bias=False)
        self.conditions = nn.Sequential(
            nn.Conv2d(_CONDITIONS, coarse, 1), nn.ReLU(), nn.Conv2d(coarse, fine + coarse, 1)
        )
        self.rgb_stem = ColourStem(fine)
        self.depth_down, self.rgb_down = halve(fine, middle), halve(fine, middle)
        self.scfe = SemiCoupledFeatures(middle, self.sizes.coupled_blocks)
        self.merge = nn.Conv2d(2 * middle, middle, 1)
        self.coarse_down = halve(middle, coarse)
        self.coarse = nn.Sequential(
            _blocks(NormalisedBlock, *self.sizes.coarse), double(coarse, middle)
        )
        self.middle = nn.Sequential(
            _blocks(NormalisedBlock, *self.sizes.middle), double(middle, fine)
        )
        self.gesa = nn.Sequential(DepthReconstruction(fine, fine), nn.Conv2d(fine, solved, 1))
        self.depth_to_solve = nn.Conv2d(fine, solved, 1)
        self.rgb_to_solve = nn.Conv2d(fine, solved, 1, bias=False)
        self.solve = DctSolve(solved)
        self.from_solve = nn.Conv2d(solved, fine, 1, bias=False)
        self.reconstruction = _blocks(ResidualBlock, *self.sizes.fine)
        self.head = SurfaceHead(fine, solved, self.reader.candidate_count)

    def config(self) -> dict[str, Any]:
        return asdict(self.sizes)

    def choose(self, frames: Tensors) -> Choice:
        gain = per_frame(frames["lambda_gain"])
        cells = self.reader(frames["depth_m"], frames["noise"], frames["magnification"])
        known = self.conditions(_conditions(frames))
        fine_bias, coarse_bias = known.split([self.sizes.fine[0], self.sizes.coarse[0]], 1)
        depth = self.depth_stem(cells.features) + self.measured_stem(frames["measured"][:, None])
        depth = torch.relu(depth + fine_bias)
        colour = self.rgb_stem(frames["rgb"], gain.clamp(max=1)).to(depth.dtype)

        middle = self.merge(torch.cat(self.scfe(self.depth_down(depth), self.rgb_down(colour)), 1))
        middle = middle + self.coarse(self.coarse_down(middle) + coarse_bias)
        features = depth + self.middle(middle)

        # The attention has a sign, since either side of an edge may be the brighter one.
        edges = self.gesa(features + colour)
        solved = self.solve(self.depth_to_solve(features), self.rgb_to_solve(colour), edges, gain)
        solved = solved.to(features.dtype)
        features = self.reconstruction(features + self.from_solve(solved))
        choice: Choice = self.head(features, solved, cells)
        return choice
