"""The large network's second look at each choice, on the grid of pixels."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dctnet_ros.model.cells import CELL
from dctnet_ros.model.colour_fit import Line, Ridge, products
from dctnet_ros.model.layers import Readout, Vote, channel_sum
from dctnet_ros.model.levels import Block, Double, Layer
from dctnet_ros.model.network import Choice, as_cells, as_image

CHANNELS = 16
"""Of the evidence, and of the features that each pixel has."""
_WINDOWS, _DAMPING = (3, 5), 0.01
"""Of the fits to colour, in blocks of 2×2 pixels."""
_FLAT_VARIANCE = 6.5  # In squared levels of colour.


def _enlarged(image: Tensor, factor: int) -> Tensor:
    larger: Tensor = functional.interpolate(image, scale_factor=factor, mode="bilinear")
    return larger


def _in_pixels(cells: Tensor) -> Tensor:
    return as_image(cells.detach()).unsqueeze(1)


def _predicted(line: Line, colour: Tensor) -> Tensor:
    return channel_sum(_enlarged(line.slopes, 2) * colour) + _enlarged(line.at_black, 2)


def _colour_steps(colour: Tensor) -> Tensor:
    """The change of colour to each of a pixel's four neighbours, over what is usual there."""
    padded = functional.pad(colour, (1, 1, 1, 1), mode="replicate")
    rows, columns = padded[..., 1:-1], padded[..., 1:-1, :]
    around = rows[..., :-2, :], rows[..., 2:, :], columns[..., :-2], columns[..., 2:]
    steps = torch.cat([channel_sum((other - colour) ** 2) for other in around], 1)
    usual = functional.avg_pool2d(channel_sum(steps) / 4, 2)
    usual = functional.avg_pool2d(usual, 3, 1, 1, count_include_pad=False)
    return (steps / (_enlarged(usual, 2) + _FLAT_VARIANCE)).sqrt()


class Evidence(Ridge):
    """How the first answer differs from the measurements, and from what colour predicts of it."""

    def forward(
        self, rgb: Tensor, strength: Tensor, measured: Tensor, spread: Tensor, choice: Choice
    ) -> Tensor:
        colour, depth = rgb.permute(0, 3, 1, 2) * strength, _in_pixels(choice.log_depth(0.0))
        blocks = functional.avg_pool2d(products(colour, depth), 2)
        lines = [self.line(blocks, window, _DAMPING) for window in _WINDOWS]
        residual = _in_pixels(choice.own) - depth
        of_cell = functional.interpolate(functional.avg_pool2d(residual, CELL), scale_factor=CELL)
        detail = depth - _enlarged(functional.avg_pool2d(depth, CELL), CELL)
        fits = [4 * (_predicted(line, colour) - depth) for line in lines]
        depths = torch.cat([2 * residual, 8 * of_cell, 3 * detail, *fits], 1)
        depths = (depths / _enlarged(spread, CELL)).clamp(-3, 3)
        contrast = (_enlarged(lines[0].variance, 2).abs() + _FLAT_VARIANCE).sqrt()
        relative = (colour - _enlarged(lines[0].mean_colour, 2)) / contrast
        far, own = _in_pixels(choice.far_logit), _in_pixels(choice.own_logit)
        votes = [2 * far.sigmoid() - 1, far.clamp(-12, 12) / 6, own.sigmoid()]
        colours = [relative, _colour_steps(colour) - 0.7]  # Centred on its usual value.
        return torch.cat([*votes, measured.unsqueeze(1) - 1, depths, *colours], 1)


class WholeFrame(nn.Module):
    """Tells each place what the frame's other edges show, since one sensor made them all."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = Readout(channels, 1)
        self.verdict = nn.Sequential(
            Layer(channels, 2 * channels), Readout(2 * channels, 2 * channels)
        )

    def forward(self, features: Tensor) -> Tensor:
        weight = torch.sigmoid(self.weight(features).float())
        mean = (weight * features.float()).mean((2, 3), keepdim=True)
        mean = mean / (weight.mean((2, 3), keepdim=True) + 0.01)
        scale, shift = self.verdict(mean).chunk(2, 1)
        told: Tensor = features * (1 + scale) + shift
        return told


class Review(nn.Module):
    """Cells place an edge only roughly. This moves it to where the pixels' colours change."""

    def __init__(self, cell_channels: int, channels: int, blocks: int) -> None:
        super().__init__()
        self.evidence, self.stem = Evidence(), Layer(CHANNELS, CHANNELS, 3)
        self.down, self.from_cells = Layer(CHANNELS, channels, 2), Double(cell_channels, channels)
        self.blocks = nn.Sequential(*(Block(channels, normalised=False) for _ in range(blocks)))
        self.blocks.insert(blocks // 2, WholeFrame(channels))
        self.up, self.last = Double(channels, CHANNELS), Block(CHANNELS, normalised=False)
        self.changes = Vote(CHANNELS, 5)
        self.changes.weight.data *= 0.1

    def forward(
        self,
        choice: Choice,
        features: Tensor,
        spread: Tensor,
        rgb: Tensor,
        strength: Tensor,
        measured: Tensor,
    ) -> Choice:
        evidence = self.evidence(rgb, strength, measured, spread, choice)
        pixels = self.stem(evidence.contiguous(memory_format=torch.channels_last))
        blocks = self.blocks(self.from_cells(features, self.down(pixels)))
        changes = self.changes(self.last(self.up(blocks, pixels))).float()
        far, own, trust, correction, gate = map(as_cells, changes.unbind(1))
        odds = (choice.confidence + 1e-6) / (1 - choice.confidence + 1e-6)
        return choice._replace(
            # The gate lets a plane come out exactly flat.
            near=choice.near + 0.1 * spread * correction * torch.sigmoid(gate - 1),
            far_logit=choice.far_logit + far,
            own_logit=choice.own_logit + own,
            confidence=torch.sigmoid(odds.log() + trust),
        )
