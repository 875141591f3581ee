"""A training run: it saves as it goes, and picks up where it stopped."""

import logging
import time
from pathlib import Path

import torch
from tqdm import tqdm

from dctnet_ros.errors import InputError, ModelError
from dctnet_ros.model.catalog import resolve
from dctnet_ros.model.network import Network
from dctnet_ros.model.weights import ARCHITECTURES, load_network, serialise
from dctnet_ros.training.batches import Source, training_batches, validation_batches
from dctnet_ros.training.learner import Learner, training_device
from dctnet_ros.training.losses import error_against_nearest
from dctnet_ros.training.recipe import Recipe

logger = logging.getLogger(__name__)

CHECKPOINT_VERSION = 1
SAVE_EVERY_S = 30.0


def initial_network(recipe: Recipe) -> Network:
    torch.manual_seed(recipe.seed)
    if recipe.init:
        return load_network(resolve(recipe.init))
    return ARCHITECTURES[recipe.architecture.value]()


def _resume(learner: Learner, recipe: Recipe, checkpoint: Path) -> int:
    try:
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        version, saved_recipe = saved["version"], saved["recipe"]
    except Exception as error:  # `torch.load` raises many kinds for a foreign or cut file.
        raise ModelError(f"{checkpoint} is damaged: remove it to start again") from error
    if version != CHECKPOINT_VERSION:
        raise ModelError(f"{checkpoint} needs a newer dctnet_ros")
    if saved_recipe != recipe.as_json():
        raise InputError(f"{checkpoint} is a run of {saved_recipe}: repeat that, or change --out")
    learner.restore(saved["learner"])
    logger.info("resuming at step %d", saved["step"])
    return int(saved["step"])


def _save(learner: Learner, recipe: Recipe, step: int, out: Path, checkpoint: Path) -> None:
    if not all(parameter.isfinite().all() for parameter in learner.network.parameters()):
        raise ModelError(f"training diverged before step {step}: lower --learning-rate")
    state = {"version": CHECKPOINT_VERSION, "recipe": recipe.as_json(), "step": step}
    unfinished = out.with_suffix(".part")
    torch.save(state | {"learner": learner.state()}, unfinished)
    unfinished.replace(checkpoint)
    unfinished.write_bytes(serialise(learner.network, recipe.as_json()))
    unfinished.replace(out)


def train(recipe: Recipe, training: Source, validation: Source, out: Path) -> dict[str, float]:
    """Write weights to `out`, and give their validation error over that of the nearest sample."""
    checkpoint = out.with_suffix(".checkpoint")
    if out.suffix != ".safetensors":
        raise InputError(f"the weights' file name must end in .safetensors, unlike {out}")
    if out.exists() and not checkpoint.exists():
        raise InputError(f"{out} exists and is no unfinished run: choose another --out")
    out.parent.mkdir(parents=True, exist_ok=True)
    device = training_device()
    learner = Learner(initial_network(recipe), recipe, device)
    first_step = _resume(learner, recipe, checkpoint) if checkpoint.exists() else 0
    held_out = validation_batches(validation, max(1, recipe.batch // 4), device)
    batches = training_batches(training, recipe, first_step, device)
    saved_at = time.monotonic()
    with tqdm(batches, "training", recipe.steps, initial=first_step, mininterval=2) as progress:
        for step, batch in enumerate(progress, first_step):
            learner.step(batch, step)
            if time.monotonic() - saved_at > SAVE_EVERY_S:
                _save(learner, recipe, step + 1, out, checkpoint)
                progress.set_postfix(error_against_nearest(learner.network, held_out))
                saved_at = time.monotonic()
    _save(learner, recipe, recipe.steps, out, checkpoint)
    checkpoint.unlink()
    return error_against_nearest(learner.network, held_out)
