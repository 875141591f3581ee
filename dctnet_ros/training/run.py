"""A training run: it saves as it goes, and picks up where it stopped."""

import json
import logging
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from dctnet_ros.errors import InputError, ModelError
from dctnet_ros.model.catalog import GRAPH_SUFFIX, WEIGHTS_SUFFIX, resolve
from dctnet_ros.model.export import write_graph
from dctnet_ros.model.network import Network
from dctnet_ros.model.paper import PaperDctnet
from dctnet_ros.model.realtime import RealtimeDctnet
from dctnet_ros.model.sizes import SIZES
from dctnet_ros.model.version1 import Version1Dctnet
from dctnet_ros.model.weights import ARCHITECTURES, load_network, serialise
from dctnet_ros.training.batches import SampleSource, training_batches, validation_batches
from dctnet_ros.training.bicubic import SCALES
from dctnet_ros.training.learner import Learner, training_device
from dctnet_ros.training.losses import error_against_nearest
from dctnet_ros.training.recipe import Architecture, Curriculum, ModelSize, Recipe
from dctnet_ros.training.rounding import prepare_for_integers

logger = logging.getLogger(__name__)

CHECKPOINT_VERSION = 2
SAVE_EVERY_S = 30.0
_ONLY_IN_VERSION_1_REALTIME = "joint.0.weight"


def initial_network(recipe: Recipe) -> Network:
    torch.manual_seed(recipe.seed)
    if recipe.init:
        return load_network(resolve(recipe.init))
    if recipe.architecture is Architecture.paper:
        return PaperDctnet()
    sizes = SIZES[recipe.size.value]
    if recipe.curriculum is Curriculum.bicubic:  # Such truth has detail far below a sensor pixel.
        sizes = replace(sizes, max_magnification=max(SCALES), tile_margin_px=0, fits_colour=False)
    return RealtimeDctnet(**asdict(sizes))


def _read_checkpoint(checkpoint: Path) -> dict[str, Any]:
    try:
        saved: dict[str, Any] = torch.load(checkpoint, map_location="cpu", weights_only=True)
        version, recipe = saved["version"], json.loads(saved["recipe"])
    except Exception as error:  # `torch.load` raises many kinds for a foreign or cut file.
        raise ModelError(f"{checkpoint} is damaged: remove it to start again") from error
    if version == 1:
        is_realtime = _ONLY_IN_VERSION_1_REALTIME in saved["learner"]["network"]
        architecture = (Version1Dctnet if is_realtime else PaperDctnet).architecture
        recipe_json = json.dumps(recipe | {"size": ModelSize.default})
        return saved | {"architecture": architecture, "config": {}, "recipe": recipe_json}
    if version != CHECKPOINT_VERSION:
        raise ModelError(f"{checkpoint} needs a newer dctnet_ros")
    return saved


def _resume(recipe: Recipe, checkpoint: Path, device: torch.device) -> tuple[Learner, int]:
    saved = _read_checkpoint(checkpoint)
    if saved["recipe"] != recipe.as_json():
        raise InputError(
            f"{checkpoint} is a run of {saved['recipe']}: repeat that, or change --out"
        )
    learner = Learner(ARCHITECTURES[saved["architecture"]](**saved["config"]), recipe, device)
    learner.restore(saved["learner"])
    logger.info("resuming at step %d", saved["step"])
    return learner, int(saved["step"])


def _save(learner: Learner, recipe: Recipe, step: int, out: Path, checkpoint: Path) -> None:
    if not all(parameter.isfinite().all() for parameter in learner.network.parameters()):
        raise ModelError(f"training diverged before step {step}: lower --learning-rate")
    state = {"version": CHECKPOINT_VERSION, "recipe": recipe.as_json(), "step": step}
    state |= {"architecture": learner.network.architecture, "config": learner.network.config()}
    unfinished = out.with_name(f".{out.name}.part")
    torch.save(state | {"learner": learner.state()}, unfinished)
    unfinished.replace(checkpoint)
    unfinished.write_bytes(serialise(learner.network, recipe.as_json()))
    unfinished.replace(out)


def train(
    recipe: Recipe, training: SampleSource, validation: SampleSource, out: Path
) -> dict[str, float]:
    """Write weights to `out` and their graph beside it. Gives their error over nearest's."""
    checkpoint = out.with_suffix(".checkpoint")
    if out.suffix != WEIGHTS_SUFFIX:
        raise InputError(f"the weights' file name must end in .safetensors, unlike {out}")
    for path in (out, out.with_suffix(GRAPH_SUFFIX)):
        if path.exists() and not checkpoint.exists():
            raise InputError(f"{path} exists and is no unfinished run: choose another --out")
    out.parent.mkdir(parents=True, exist_ok=True)
    device = training_device()
    if checkpoint.exists():
        learner, first_step = _resume(recipe, checkpoint, device)
    else:
        learner, first_step = Learner(initial_network(recipe), recipe, device), 0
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
    is_for_cpu = learner.network.tile_margin_px > 0
    if is_for_cpu and recipe.curriculum is Curriculum.sensors:
        prepare_for_integers(learner.network, held_out)
    _save(learner, recipe, recipe.steps, out, checkpoint)
    write_graph(out)
    checkpoint.unlink()
    return error_against_nearest(learner.network, held_out)
