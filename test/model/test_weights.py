import hashlib

import numpy as np
import pytest
import safetensors.torch
import torch

from dctnet_ros import Upsampler
from dctnet_ros.errors import ModelError
from dctnet_ros.model.catalog import PAPER_CHECKPOINTS, SHIPPED_MODELS, digest, resolve
from dctnet_ros.model.weights import load_network, serialise
from dctnet_ros.runtime.graph import Graph


def cut_weights(path):
    path.write_bytes(resolve("default").read_bytes()[:5000])


def other_model(path):
    state = torch.nn.Linear(2, 2).state_dict()
    (torch.save if path.suffix == ".pth" else safetensors.torch.save_file)(state, path)


@pytest.mark.parametrize("name", ["weights.safetensors", "weights.pth"])
@pytest.mark.parametrize("write", [cut_weights, other_model, lambda path: path.touch()])
def test_a_foreign_or_cut_file_is_refused(tmp_path, name, write):
    write(tmp_path / name)
    with pytest.raises(ModelError, match="damaged or holds another model"):
        load_network(tmp_path / name)


def test_a_newer_format_asks_for_a_newer_release(tmp_path):
    path = tmp_path / "weights.safetensors"
    safetensors.torch.save_file({"a": torch.ones(1)}, path, {"dctnet_format": "3"})
    with pytest.raises(ModelError, match="needs a newer"):
        load_network(path)


def test_weights_that_are_not_finite_are_refused(tmp_path):
    network = load_network(resolve("default"))
    network.solve.log_lambda[0, 0] = torch.nan
    (tmp_path / "nan.safetensors").write_bytes(serialise(network, ""))
    with pytest.raises(ModelError, match="not finite"):
        load_network(tmp_path / "nan.safetensors")


@pytest.mark.parametrize(
    ("model", "hint"), [("defualt", "nor one of default"), ("paper-x8", "dctnet download")]
)
def test_a_missing_model_says_what_to_do(model, hint):
    with pytest.raises(ModelError, match=hint):
        resolve(model)


@pytest.mark.parametrize("model", SHIPPED_MODELS)
def test_the_shipped_graph_is_that_of_the_shipped_weights(model):
    assert Graph.load(resolve(model).with_suffix(".onnx")).weights_sha256 == digest(resolve(model))
    rng = np.random.default_rng(0)
    pair = rng.integers(0, 256, (45, 70, 3), dtype=np.uint8), rng.uniform(1, 2, (15, 23))
    upsamplers = [Upsampler(model, backend, dense=True) for backend in ("onnxruntime", "torch")]
    upsamplers[0].backend.precision = "fp32"
    graph_m, weights_m = (upsample(*pair).depth_m for upsample in upsamplers)
    assert np.median(np.abs(graph_m - weights_m)) < 1e-3


@pytest.mark.parametrize("checkpoint", PAPER_CHECKPOINTS.values())
def test_the_authors_checkpoints_load_whole(data, checkpoint):
    path = data / "paper/weights" / checkpoint.file_name
    assert hashlib.sha256(path.read_bytes()).hexdigest() == checkpoint.sha256
    unused = 16 * 16 * 9 + 16
    assert sum(part.numel() for part in load_network(path).parameters()) == 482_865 - unused
