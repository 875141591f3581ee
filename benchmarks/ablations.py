"""The paper's ablations, on the real-time network: every variant learns from the same batches.

The colour fit is not the paper's, and would stand in for the parts under test, so it is left out.

python benchmarks/ablations.py [--steps N] [--json FILE]
"""

import json
from collections.abc import Callable
from pathlib import Path

import torch
import typer
from torch import Tensor, nn
from tqdm import tqdm

from dctnet_ros.model.layers import DepthReconstruction
from dctnet_ros.model.realtime import RealtimeDctnet
from dctnet_ros.model.scfe import SemiCoupledBlock
from dctnet_ros.model.sizes import Sizes
from dctnet_ros.training.batches import simulated, training_batches, validation_batches
from dctnet_ros.training.learner import Learner, training_device
from dctnet_ros.training.losses import error_against_nearest
from dctnet_ros.training.recipe import Recipe

FINE, COUPLED, SOLVED_CHANNELS = Sizes.fine[0], Sizes.middle[0], Sizes.solved_channels


class BlockWithoutSkip(SemiCoupledBlock):
    def forward(self, features: Tensor, branch: str) -> Tensor:
        return self.total(self.second(self.relu(self.first(features, branch)), branch))


class CnnSolve(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = DepthReconstruction(2 * SOLVED_CHANNELS, 2 * SOLVED_CHANNELS)
        self.layers.append(nn.Conv2d(2 * SOLVED_CHANNELS, SOLVED_CHANNELS, 3, padding=1))

    def forward(self, depth: Tensor, guide: Tensor, edges: Tensor, gain: Tensor, _: None) -> Tensor:
        return self.layers(torch.cat([depth, gain * edges * guide], 1))


class NoAttention(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return torch.ones_like(features[:, :1])


class Cbam(nn.Module):
    """Channel attention times spatial attention (Woo et al., 2018)."""

    def __init__(self) -> None:
        super().__init__()
        self.channel = nn.Sequential(
            nn.Conv2d(FINE, FINE, 1), nn.ReLU(), nn.Conv2d(FINE, SOLVED_CHANNELS, 1)
        )
        self.spatial = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, features: Tensor) -> Tensor:
        pooled = features.mean((2, 3), keepdim=True), features.amax((2, 3), keepdim=True)
        across = features.mean(1, keepdim=True), features.amax(1, keepdim=True)
        by_channel = torch.sigmoid(self.channel(pooled[0]) + self.channel(pooled[1]))
        return by_channel * torch.sigmoid(self.spatial(torch.cat(across, 1)))


def with_block(network: RealtimeDctnet, kind: type[SemiCoupledBlock], shared: int) -> None:
    network.scfe.blocks[0] = kind(COUPLED, shared)


def with_fixed_lambda(network: RealtimeDctnet) -> None:
    del network.solve.log_lambda
    network.solve.register_buffer("log_lambda", torch.zeros(1, SOLVED_CHANNELS, 1, 1))


VARIANTS: dict[str, Callable[[RealtimeDctnet], object]] = {
    "full model": lambda network: None,
    "full model, another seed": lambda network: network.load_state_dict(
        RealtimeDctnet(fits_colour=False).state_dict()
    ),
    "filters all private": lambda network: with_block(network, SemiCoupledBlock, 0),
    "filters all shared": lambda network: with_block(network, SemiCoupledBlock, COUPLED),
    "no residual skip": lambda network: with_block(network, BlockWithoutSkip, COUPLED // 2),
    "CNN for the DCT module": lambda network: setattr(network, "solve", CnnSolve()),
    "λ fixed at 1": with_fixed_lambda,
    "no GESA": lambda network: setattr(network, "gesa", NoAttention()),
    "CBAM for the attention": lambda network: setattr(network, "gesa", Cbam()),
}


def main(
    steps: int = 4000,
    batch: int = 8,
    crop: int = 96,
    json_file: Path | None = typer.Option(None, "--json"),  # noqa: B008
) -> None:
    recipe = Recipe(steps=steps, batch=batch, crop_px=crop, learning_rate=4e-3)
    device = training_device()
    learners = {}
    for name, change in VARIANTS.items():
        torch.manual_seed(recipe.seed)
        network = RealtimeDctnet(fits_colour=False)
        change(network)
        learners[name] = Learner(network, recipe, device)
    batches = training_batches(simulated(recipe), recipe, 0, device)
    for step, samples in enumerate(tqdm(batches, total=steps, mininterval=10)):
        for learner in learners.values():
            learner.step(samples, step)
    held_out = validation_batches(simulated(recipe), 32, device)
    errors = {
        name: error_against_nearest(each.network, held_out) for name, each in learners.items()
    }
    for name, error in errors.items():
        print(f"{name:26} MAE {error['mae']:.3f}  RMSE {error['rmse']:.3f}")
    if json_file:
        hardware = torch.cuda.get_device_name() if device.type == "cuda" else "CPU"
        results = {"recipe": json.loads(recipe.as_json()), "hardware": hardware, "errors": errors}
        json_file.write_text(json.dumps(results, indent=1, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    typer.run(main)
