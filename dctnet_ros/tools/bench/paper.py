"""The speed of the published model: the yardstick for ours."""

from typing import Any

import torch

from dctnet_ros.model.catalog import checkpoint_path
from dctnet_ros.model.export import export_onnx
from dctnet_ros.model.paper import PaperDctnet
from dctnet_ros.model.weights import load_network
from dctnet_ros.runtime.onnx_backend import onnx_runner
from dctnet_ros.runtime.verification import probes
from dctnet_ros.tools.bench.pipeline import HD, VGA
from dctnet_ros.tools.bench.timing import median_ms


def time_paper(on_gpu: bool, seconds: float) -> dict[str, Any]:
    """Without `dctnet download`, it has random weights, which take the same arithmetic."""
    checkpoint = checkpoint_path("paper-x4")
    network = load_network(checkpoint) if checkpoint.is_file() else PaperDctnet().eval()
    assert isinstance(network, PaperDctnet)
    figures = _in_eager_pytorch(network, seconds) if on_gpu else _in_onnx_runtime(network, seconds)
    return {"weights": "paper-x4" if checkpoint.is_file() else "random", **figures}


def _in_onnx_runtime(network: PaperDctnet, seconds: float) -> dict[str, Any]:
    run, feeds = onnx_runner(export_onnx(network), VGA), probes(VGA)[0]
    return {
        "runtime": "ONNX Runtime",
        "size": str(VGA),
        "ms": median_ms(lambda: run(feeds), seconds),
    }


@torch.no_grad()
def _in_eager_pytorch(network: PaperDctnet, seconds: float) -> dict[str, Any]:
    """The network alone with PyTorch's defaults, TF32 among them, and its copies."""
    if not torch.cuda.is_available():
        raise ModuleNotFoundError("this PyTorch has no CUDA")
    network.cuda()
    depth, rgb = (torch.rand(1, channels, HD.height, HD.width) for channels in (1, 3))
    ms = median_ms(lambda: network.upsample_normalised(depth.cuda(), rgb.cuda()).cpu(), seconds)
    return {"runtime": "eager PyTorch", "size": str(HD), "ms": ms}
