"""Feeds training: workers simulate batches, and a pool on the device reuses them."""

import os
from collections.abc import Callable, Iterator
from functools import partial

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, default_collate

from dctnet_ros.model.network import Tensors
from dctnet_ros.simulation.fields import Rng, chance
from dctnet_ros.simulation.rooms import draw_room
from dctnet_ros.simulation.scenes import draw_scene
from dctnet_ros.training.bicubic import bicubic_sample
from dctnet_ros.training.curriculum import sensor_sample
from dctnet_ros.training.recipe import Curriculum, Recipe
from dctnet_ros.training.samples import Sample

SAMPLES_PER_SCENE = 4
STEPS_PER_FRESH_BATCH = 12
POOL_BATCHES = 256
SCENE_MARGIN_PX = 64
ROOM_SHARE = 0.6

SampleSource = Callable[[Rng], list[Sample]]


def _simulate(recipe: Recipe, rng: Rng) -> list[Sample]:
    observe = sensor_sample if recipe.curriculum is Curriculum.sensors else bicubic_sample
    draw = draw_room if chance(rng, ROOM_SHARE) else draw_scene
    scene = draw(rng, recipe.crop_px + SCENE_MARGIN_PX)
    return [observe(rng, *scene, recipe.crop_px) for _ in range(SAMPLES_PER_SCENE)]


def simulated(recipe: Recipe) -> SampleSource:
    return partial(_simulate, recipe)


class _SeededBatches(Dataset[Tensors]):
    def __init__(self, source: SampleSource, size: int, seed: tuple[int, int]) -> None:
        self.source, self.size, self.seed = source, size, seed

    def __getitem__(self, index: int) -> Tensors:
        rng = np.random.default_rng([*self.seed, index])
        samples: list[Sample] = []
        while len(samples) < self.size:
            samples += self.source(rng)
        return dict(default_collate(samples[: self.size]))


def _use_one_thread(_worker: int) -> None:
    cv2.setNumThreads(0)


def _load(batches: _SeededBatches, indices: range, device: torch.device) -> Iterator[Tensors]:
    on_gpu = device.type == "cuda"
    loader = DataLoader(
        batches,
        batch_size=None,
        sampler=indices,
        num_workers=max(1, len(os.sched_getaffinity(0)) - 2) if on_gpu else 0,
        pin_memory=on_gpu,
        worker_init_fn=_use_one_thread,
    )
    for batch in loader:
        yield {name: part.to(device, non_blocking=True) for name, part in batch.items()}


def validation_batches(source: SampleSource, count: int, device: torch.device) -> list[Tensors]:
    """Batches of 16 whose seeds no training run uses."""
    return list(_load(_SeededBatches(source, 16, (1, 0)), range(count), device))


def _augmented(batch: Tensors, rng: Rng) -> Tensors:
    flips = [axis for axis in (1, 2) if rng.random() < 0.5]
    rows = int(rng.integers(1, 3))
    images = {name: p.flip(flips).transpose(1, rows) for name, p in batch.items() if p.ndim > 1}
    return batch | images | {"rgb": images["rgb"].roll(int(rng.integers(3)), 3)}


def training_batches(
    source: SampleSource, recipe: Recipe, first_step: int, device: torch.device
) -> Iterator[Tensors]:
    """One batch a step. It depends on the recipe and the step alone, so a run resumes exactly."""
    head_start = min(POOL_BATCHES, recipe.steps // STEPS_PER_FRESH_BATCH + 1)

    def loaded_by(step: int) -> int:
        return head_start + step // STEPS_PER_FRESH_BATCH

    loaded = loaded_by(first_step) - head_start
    seeded = _SeededBatches(source, recipe.batch, (0, recipe.seed))
    fresh = _load(seeded, range(loaded, loaded_by(recipe.steps)), device)
    pool: Tensors = {}
    generator = torch.Generator(device)
    for step in range(first_step, recipe.steps):
        while loaded < loaded_by(step):
            batch = next(fresh)
            pool = pool or {name: p.new_empty(head_start, *p.shape) for name, p in batch.items()}
            for name, part in batch.items():
                pool[name][loaded % head_start] = part
            loaded += 1
        rng = np.random.default_rng([2, recipe.seed, step])
        generator.manual_seed(int(rng.integers(2**63)))
        picks = torch.randint(
            head_start * recipe.batch, (recipe.batch,), generator=generator, device=device
        )
        yield _augmented({name: p.flatten(0, 1)[picks] for name, p in pool.items()}, rng)
