"""The real-time network that weights of format 1 hold. Its surfaces are constant in each cell."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from dctnet_ros.model.cells import (
    CELL,
    MIDDLE,
    NEIGHBOURS,
    OWN_PIXELS,
    PIXELS,
    CellSampler,
    Offset,
    Place,
)
from dctnet_ros.model.gesa import HIDDEN_CHANNELS, EdgeAttention
from dctnet_ros.model.layers import (
    ColourStem,
    DepthReconstruction,
    Readout,
    Vote,
)
from dctnet_ros.model.network import Choice, ChoosingNetwork, Tensors, per_frame
from dctnet_ros.model.scfe import SemiCoupledFeatures
from dctnet_ros.model.solve import DctSolve

CHANNELS, SOLVED_CHANNELS, COARSE_CHANNELS = 32, 16, 64
CLOSE = 16
"""Surfaces are means of this many places, which come first."""
FLAT_RANGE, ROUGH_RANGE, ONE_SURFACE = 0.02, 0.06, 0.01
"""In log depth: the least spread, the most that noise gives, and the most that may be blended."""
MEAN_LOG_MAGNIFICATION, MEAN_LOG_SPREAD = 1.3, -3
_ANY_DISTANCE = 100.0


def _cross(footprints: float) -> list[Place]:
    arms = Offset(footprints=-footprints), Offset(footprints=footprints)
    return [(MIDDLE, arm) for arm in arms] + [(arm, MIDDLE) for arm in arms]


PLACES = [*_cross(1 / 8), *NEIGHBOURS, *_cross(3 / 8), *OWN_PIXELS]


class _ResidualBlock(nn.Module):
    """Starts as the identity. No ReLU follows the sum: one could shut off a whole coarse branch."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first: nn.Module = DepthReconstruction(channels, channels)
        self.second = nn.Conv2d(channels, channels, 3, padding=1)
        for parameter in self.second.parameters():
            nn.init.zeros_(parameter)

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.second(self.first(features))
        return features + change


def _halve(before: int, after: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(before, after, 2, stride=2), nn.ReLU())


def _double(before: int, after: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(before, after, 1), nn.Upsample(scale_factor=2, mode="bilinear"))


class _Cells(NamedTuple):
    middle: Tensor
    spread: Tensor
    samples: Tensor
    """Log depth less `middle`, over `spread`."""
    own: Tensor


class _DepthStem(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.depth = nn.Conv2d(len(PLACES), CHANNELS, 1)
        self.measured = nn.Conv2d(1, CHANNELS, CELL, stride=CELL, bias=False)
        self.conditions = nn.Conv2d(4, CHANNELS, 1, bias=False)

    def forward(self, cells: _Cells, frames: Tensors) -> Tensor:
        gain, magnification = per_frame(frames["lambda_gain"]), per_frame(frames["magnification"])
        log_magnification = magnification.clamp(1, 16).log() - MEAN_LOG_MAGNIFICATION
        scalars = (
            s.expand_as(cells.spread) for s in (log_magnification, gain - 1, gain.clamp(max=1) - 1)
        )
        conditions = torch.cat([cells.spread.log() - MEAN_LOG_SPREAD, *scalars], 1)
        features = self.depth(cells.samples) + self.measured(frames["measured"].unsqueeze(1))
        return torch.relu(self.conditions(conditions) + features)


class _Head(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.controls = Readout(CHANNELS, 5)
        self.levels = nn.ModuleDict({"weights": Readout(CHANNELS, 2 * CLOSE)})
        self.relief = Readout(CHANNELS, PIXELS)
        self.slope = Readout(len(PLACES), PIXELS, bias=False)
        self.polarity = Readout(CHANNELS, CHANNELS)
        self.colour_vote = Vote(CHANNELS, PIXELS, bias=False)
        self.depth_vote = Vote(len(PLACES), PIXELS, bias=False)
        self.far, self.own, self.trust = (Readout(CHANNELS, PIXELS) for _ in range(3))

    def forward(self, features: Tensor, cells: _Cells, colour: Tensor) -> Choice:
        side, narrowness, sloped = self.controls(features).float().split([2, 2, 1], 1)
        close = cells.samples[:, None, :CLOSE]
        band = 16 * (side.unsqueeze(2) + narrowness.unsqueeze(2) * close) * close
        weights = torch.sigmoid(
            self.levels["weights"](features).float().unflatten(1, (2, CLOSE)) + band
        )
        near, far = ((weights * close).sum(2) / (weights.sum(2) + 1e-3)).chunk(2, 1)
        relief = self.relief(features).float() * (0.1 * (FLAT_RANGE / cells.spread).sqrt())
        relief = relief + self.slope(cells.samples).float() * torch.sigmoid(sloped)
        votes = self.depth_vote(cells.samples) + self.colour_vote(self.polarity(features) * colour)
        logits = (self.far(features) + votes).float(), self.own(features).float()
        gap = (far - near) * cells.spread
        alike = torch.where(cells.spread > ROUGH_RANGE, -1.0, _ANY_DISTANCE)
        # It learned to doubt only where there is more than one surface.
        doubt = torch.sigmoid(-self.trust(features).float()) * (cells.spread > ROUGH_RANGE)
        near = cells.middle + cells.spread * (near + relief)
        return Choice(near, gap, cells.own, *logits, gap.abs() - ONE_SURFACE, alike, 1 - doubt)


class Version1Dctnet(ChoosingNetwork):
    architecture = "realtime-v1"
    inputs = ("rgb", "depth_m", "measured", "magnification", "lambda_gain", "guard")

    def __init__(self) -> None:
        super().__init__()
        self.sampler = CellSampler(PLACES)
        self.depth_stem = _DepthStem()
        self.rgb_stem = ColourStem(CHANNELS)
        self.depth_down, self.rgb_down = _halve(CHANNELS, CHANNELS), _halve(CHANNELS, CHANNELS)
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
            _ResidualBlock(COARSE_CHANNELS),
            _ResidualBlock(COARSE_CHANNELS),
            _double(COARSE_CHANNELS, CHANNELS),
        )
        self.middle = nn.Sequential(_ResidualBlock(CHANNELS), _double(CHANNELS, CHANNELS))
        self.fine_gesa = EdgeAttention(CHANNELS, CHANNELS, nn.ReLU())
        self.reconstruction = _ResidualBlock(CHANNELS)
        self.head = _Head()

    def choose(self, frames: Tensors) -> Choice:
        gain = per_frame(frames["lambda_gain"])
        middle, read = self.sampler(frames["depth_m"], frames["magnification"])
        samples = read - middle
        spread = samples.abs().amax(1, keepdim=True) + FLAT_RANGE
        cells = _Cells(middle, spread, samples / spread, read[:, -PIXELS:])
        fine_depth = self.depth_stem(cells, frames)
        fine_rgb = self.rgb_stem(frames["rgb"], gain.clamp(max=1))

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
