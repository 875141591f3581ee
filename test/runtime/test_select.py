import shutil
import subprocess
import sys

import pytest
import torch

from dctnet_ros.errors import BackendError, InputError, ModelError
from dctnet_ros.model.catalog import resolve
from dctnet_ros.model.weights import load_network
from dctnet_ros.runtime import select

TENSORRT_MODULE = "dctnet_ros.runtime.tensorrt_backend"


def test_without_a_gpu_the_default_model_loads_no_large_library():
    script = """
import sys
from dctnet_ros.runtime.select import open_backend
backend = open_backend()
print(backend.name, backend.reason, {"torch", "onnx", "polygraphy"} & set(sys.modules), sep="|")
"""
    command = ["env", "CUDA_VISIBLE_DEVICES=", sys.executable, "-c", script]
    name, reason, loaded = subprocess.check_output(command, text=True).strip().split("|")
    assert (name, loaded) == ("onnxruntime", "set()")
    assert "no NVIDIA GPU" in reason


def test_auto_prefers_tensorrt(tensorrt_stand_in, monkeypatch):
    monkeypatch.setattr(select, "has_nvidia_gpu", lambda: True)
    backend = select.open_backend()
    assert backend.name == "tensorrt"
    assert "Test GPU sm_87" in backend.reason


def test_auto_says_why_a_gpu_goes_unused(monkeypatch):
    monkeypatch.setattr(select, "has_nvidia_gpu", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setitem(sys.modules, TENSORRT_MODULE, None)
    backend = select.open_backend()
    assert backend.name == "onnxruntime"
    assert "tensorrt can't run" in backend.reason
    assert "PyTorch sees no GPU" in backend.reason


@pytest.mark.gpu
def test_auto_takes_the_gpu():
    assert select.open_backend().on_gpu


@pytest.mark.skipif(select.has_nvidia_gpu(), reason="needs a machine without a GPU")
def test_a_named_back_end_that_can_not_run_is_an_error():
    with pytest.raises(BackendError, match="tensorrt can't run"):
        select.open_backend("default", "tensorrt")


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match="auto, tensorrt, onnxruntime, torch, not 'trt'"):
        select.open_backend("default", "trt")


def test_other_weights_ask_for_pytorch(random_paper_weights, monkeypatch):
    monkeypatch.setitem(sys.modules, "dctnet_ros.model.export", None)
    with pytest.raises(ModelError, match="needs PyTorch"):
        select.open_backend(random_paper_weights, "onnxruntime")


def test_a_cut_graph_is_named(tmp_path):
    cut = tmp_path / "cut.onnx"
    cut.write_bytes(resolve("default").with_suffix(".onnx").read_bytes()[:999])
    with pytest.raises(ModelError, match=r"cut\.onnx is not a graph"):
        select.open_backend(cut, "onnxruntime")


def test_a_graph_beside_other_weights_is_not_taken_for_theirs(tmp_path, random_paper_weights):
    weights = shutil.copy(random_paper_weights, tmp_path / "mine.safetensors")
    shutil.copy(resolve("default").with_suffix(".onnx"), tmp_path / "mine.onnx")
    assert select.open_backend(weights, "onnxruntime").contract == load_network(weights).contract()
