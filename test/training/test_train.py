import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from dctnet_ros import Upsampler
from dctnet_ros.camera.files import write_color, write_depth
from dctnet_ros.cli.export import export
from dctnet_ros.cli.train import train as train_command
from dctnet_ros.errors import InputError, ModelError
from dctnet_ros.model.catalog import resolve
from dctnet_ros.model.sizes import SIZES
from dctnet_ros.model.weights import load_network
from dctnet_ros.simulation.scenes import draw_scene
from dctnet_ros.training import run
from dctnet_ros.training.batches import simulated
from dctnet_ros.training.learner import Learner
from dctnet_ros.training.recipe import Architecture, Curriculum, ModelSize, Recipe

TINY = Recipe(steps=14, batch=2, crop_px=32)


@pytest.fixture(autouse=True)
def on_one_core(monkeypatch):
    """Only the CPU repeats a run bit for bit."""
    monkeypatch.setattr(run, "training_device", lambda: torch.device("cpu"))
    torch.set_num_threads(1)


def train(recipe, out):
    return run.train(recipe, simulated(recipe), simulated(recipe), out)


def interrupted(monkeypatch, recipe, out, at_step):
    learn = Learner.step

    def step(learner, batch, index):
        if index == at_step:
            raise KeyboardInterrupt
        return learn(learner, batch, index)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(run, "SAVE_EVERY_S", 0)
        patch.setattr(Learner, "step", step)
        train(recipe, out)


@pytest.fixture
def folder(tmp_path):
    """A sensor that reads 1 % too far, which no shipped model knows of."""
    for seed in range(3):
        scene = tmp_path / "pairs" / str(seed)
        scene.mkdir(parents=True)
        rgb, truth_m = draw_scene(np.random.default_rng(seed), 64)
        write_color(scene / "rgb.png", rgb)
        write_depth(scene / "truth.png", truth_m)
        write_depth(scene / "depth.png", 1.01 * truth_m[2::4, 2::4])
    return tmp_path / "pairs"


def test_a_resumed_run_equals_an_unbroken_one(tmp_path, monkeypatch):
    whole, resumed = tmp_path / "whole.safetensors", tmp_path / "resumed.safetensors"
    train(TINY, whole)
    interrupted(monkeypatch, TINY, resumed, at_step=13)
    train(TINY, resumed)
    expected, found = (load_network(path).state_dict() for path in (whole, resumed))
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
    assert not resumed.with_suffix(".checkpoint").exists()


def test_another_recipe_or_a_cut_checkpoint_does_not_resume(tmp_path, monkeypatch):
    out = tmp_path / "weights.safetensors"
    interrupted(monkeypatch, TINY, out, at_step=1)
    with pytest.raises(InputError, match="is a run of"):
        train(replace(TINY, seed=1), out)
    out.with_suffix(".checkpoint").write_bytes(b"PK")
    with pytest.raises(ModelError, match="damaged"):
        train(TINY, out)


def test_finished_weights_are_never_overwritten(tmp_path):
    out = shutil.copy(resolve("default"), tmp_path / "mine.safetensors")
    with pytest.raises(InputError, match="exists"):
        train(TINY, out)
    assert out.read_bytes() == resolve("default").read_bytes()


@pytest.mark.parametrize("curriculum", Curriculum)
@pytest.mark.parametrize("architecture", Architecture)
def test_either_architecture_trains_on_either_curriculum(tmp_path, architecture, curriculum):
    recipe = replace(TINY, steps=2, architecture=architecture, curriculum=curriculum)
    train(recipe, tmp_path / "weights.safetensors")
    network = load_network(tmp_path / "weights.safetensors")
    assert network.architecture == architecture
    assert not torch.equal(network.solve.log_lambda, run.initial_network(recipe).solve.log_lambda)


def test_fine_tuning_learns_a_folders_sensor(folder, tmp_path):
    out = tmp_path / "mine.safetensors"
    train_command(out, folder, "default", steps=300, batch=4, crop=32)
    wall = np.full((64, 64, 3), 100, np.uint8), np.full((16, 16), 2.02, np.float32)
    before_m, after_m = (np.nanmean(Upsampler(model)(*wall).depth_m) for model in ("default", out))
    assert abs(after_m - 2) < 0.5 * abs(before_m - 2)


def test_the_trained_graph_runs_without_pytorch_and_gives_the_weights_depth(tmp_path):
    out = tmp_path / "mine.safetensors"
    train(replace(TINY, steps=2, size=ModelSize.large), out)
    assert load_network(out).config()["fine"] == list(SIZES["large"].fine)
    program = (
        "import sys, numpy; sys.modules['torch'] = None; from dctnet_ros import Upsampler;"
        "pair = numpy.zeros((32, 32, 3), 'uint8'), 1 + numpy.eye(8, dtype='float32');"
        "print(Upsampler(sys.argv[1], dense=True)(*pair).depth_m.mean())"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, out.with_suffix(".onnx")])
    pair = np.zeros((32, 32, 3), np.uint8), 1 + np.eye(8, dtype=np.float32)
    expected_m = Upsampler(out, "torch", dense=True)(*pair).depth_m.mean()
    assert float(printed) == pytest.approx(expected_m, rel=1e-4)


def test_export_replaces_only_a_graph(tmp_path):
    weights = shutil.copy(resolve("default"), tmp_path / "mine.safetensors")
    weights.with_suffix(".onnx").write_text("another model")
    with pytest.raises(ModelError, match="not a graph of this package"):
        export([str(weights)])
    assert weights.with_suffix(".onnx").read_text() == "another model"


def test_a_scene_smaller_than_the_crop_is_named(folder, tmp_path):
    with pytest.raises(InputError, match=r"scene 0: .* lower --crop"):
        train_command(tmp_path / "mine.safetensors", folder, crop=128)
