"""The real-time DCTNet: the published modules, on a grid that follows the sensor."""

from dataclasses import asdict
from typing import Any

import torch
from torch import nn

from dctnet_ros.model.cells import PIXELS
from dctnet_ros.model.colour_fit import ColourFit
from dctnet_ros.model.layers import ColourStem
from dctnet_ros.model.levels import Block, Double, Layer, Levels, Sum, levels_of
from dctnet_ros.model.network import Choice, ChoosingNetwork, Tensors, per_frame
from dctnet_ros.model.reader import FEATURES, CellReader
from dctnet_ros.model.review import Review
from dctnet_ros.model.scfe import SemiCoupledFeatures
from dctnet_ros.model.signature import GraphInputs
from dctnet_ros.model.sizes import Sizes
from dctnet_ros.model.solve import DctSolve
from dctnet_ros.model.surfaces import SurfaceHead


def _blocks(channels: int, count: int, normalised: bool = True) -> nn.Sequential:
    return nn.Sequential(*(Block(channels, normalised) for _ in range(count)))


class RealtimeDctnet(ChoosingNetwork):
    """Colour's fine edges reach the answer through the solve and any `Review`, except at gain 0."""

    architecture = "realtime"
    inputs = GraphInputs._fields

    def __init__(self, steps: dict[str, float] | None = None, **config: Any) -> None:
        """`steps` are those of its `Levels`. With them, a CPU runs it in 8 bits."""
        super().__init__()
        self.sizes = sizes = Sizes(**config)
        self.max_magnification, self.tile_margin_px = sizes.max_magnification, sizes.tile_margin_px
        fine, middle, coarse = sizes.fine[0], sizes.middle[0], sizes.coarse[0]
        solved = sizes.solved_channels
        self.reader = CellReader(sizes.neighbours)
        self.depth_stem = Layer(FEATURES, fine)
        self.rgb_stem, self.rgb_levels = ColourStem(fine), Levels(signed=True)
        self.depth_down, self.rgb_down = Layer(fine, middle, 2), Layer(fine, middle, 2)
        self.scfe = SemiCoupledFeatures(middle, sizes.coupled_blocks)
        self.merge = Layer(2 * middle, middle, signed=True)
        self.coarse_down, self.coarse = Layer(middle, coarse, 2), _blocks(*sizes.coarse)
        self.from_coarse, self.middle = Double(coarse, middle), _blocks(*sizes.middle)
        self.from_middle, self.with_colour = Double(middle, fine), Sum()
        # The attention has a sign, since either side of an edge may be the brighter one.
        self.gesa = nn.Sequential(Layer(fine, fine, 3), Layer(fine, solved, signed=True))
        self.depth_to_solve = Layer(fine, solved, signed=True)
        self.rgb_to_solve = Layer(fine, solved, signed=True)
        if sizes.fits_colour:
            self.colour_fit, self.with_fit = ColourFit(fine), Sum()
            self.fit_to_gesa = Layer(PIXELS, fine, signed=True)
            self.fit_to_solve = Layer(PIXELS, solved, signed=True)
        self.solve, self.solved_levels = DctSolve(solved), Levels(signed=True)
        self.from_solve, self.with_solved = Layer(solved, fine, signed=True), Sum()
        self.reconstruction = _blocks(*sizes.fine, normalised=False)
        self.head = SurfaceHead(fine, solved, self.reader.candidate_count)
        if sizes.review:
            self.review = Review(fine, *sizes.review)
        for name, step in (steps or {}).items():
            levels_of(self)[name].step = step

    def allows_int8(self) -> bool:
        return bool(self.rgb_levels.step)

    def config(self) -> dict[str, Any]:
        steps = {name: levels.step for name, levels in levels_of(self).items()}
        return asdict(self.sizes) | {"steps": steps}

    def choose(self, frames: Tensors) -> Choice:
        gain = per_frame(frames["lambda_gain"])
        cells = self.reader(frames)
        depth = self.depth_stem(cells.features)
        rgb, strength = frames["rgb"], gain.clamp(max=1)
        colour = self.rgb_levels(self.rgb_stem(rgb, strength)).to(depth.dtype)

        middle = self.merge(torch.cat(self.scfe(self.depth_down(depth), self.rgb_down(colour)), 1))
        middle = self.from_coarse(self.coarse(self.coarse_down(middle)), middle)
        features = self.from_middle(self.middle(middle), depth)

        both, guide = self.with_colour(features, colour), self.rgb_to_solve(colour)
        if self.sizes.fits_colour:
            fit = self.colour_fit(rgb, strength, cells, features).to(depth.dtype)
            edges = self.gesa(self.with_fit(both, self.fit_to_gesa(fit)))
            fitted = self.fit_to_solve(fit)
        else:
            edges, fitted = self.gesa(both), None
        solved = self.solve(self.depth_to_solve(features), guide, edges, gain, fitted)
        solved = self.solved_levels(solved).to(features.dtype)
        features = self.reconstruction(self.with_solved(features, self.from_solve(solved)))
        choice: Choice = self.head(features, solved, cells)
        if self.sizes.review:
            choice = self.review(choice, features, cells.spread, rgb, strength, frames["measured"])
        return choice
