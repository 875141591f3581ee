"""Files that the first release wrote. Their values were rounded first, so that they pack small."""

import lzma
from pathlib import Path

import numpy as np
import pytest
import torch

from dctnet_ros import Upsampler
from dctnet_ros.cli.train import train
from dctnet_ros.model.weights import load_network

STORED = Path(__file__).parents[1] / "fixtures/version1"


def unpacked(name, folder):
    (folder / name).write_bytes(lzma.decompress((STORED / f"{name}.xz").read_bytes()))
    return folder / name


@pytest.mark.parametrize("backend", ["onnxruntime", "torch"])
def test_weights_give_the_depth_that_they_gave(tmp_path, backend):
    stored = np.load(STORED / "depth.npz")
    upsample = Upsampler(unpacked("weights.safetensors", tmp_path), backend, dense=True)
    found_m = upsample(stored["rgb"], stored["depth_m"]).depth_m
    np.testing.assert_allclose(found_m, stored["dense_m"], rtol=1e-4)


def test_an_unfinished_run_goes_on_from_its_own_network(tmp_path):
    out = unpacked("run.checkpoint", tmp_path).with_suffix(".safetensors")
    train(out, init="default", steps=3, batch=2, crop=32)
    before, after = (
        load_network(path).state_dict() for path in (unpacked("weights.safetensors", tmp_path), out)
    )
    torch.testing.assert_close(after, before, rtol=0, atol=1e-3)
    assert not torch.equal(after["merge.weight"], before["merge.weight"])
