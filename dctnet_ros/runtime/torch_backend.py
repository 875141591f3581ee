"""PyTorch: eager on the CPU, and as a CUDA graph on a GPU."""

import copy
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from dctnet_ros.model.network import Network
from dctnet_ros.model.signature import Answer
from dctnet_ros.model.weights import load_network
from dctnet_ros.runtime.backend import (
    Feeds,
    FixedSizeBackend,
    Precision,
    Runner,
    Size,
    precisions_for,
)
from dctnet_ros.runtime.verification import first_verified

_WARM_UP_RUNS = 2


class TorchBackend(FixedSizeBackend):
    name = "torch"

    def __init__(self, weights: Path) -> None:
        self._network = load_network(weights)
        self.on_gpu = torch.cuda.is_available()
        device = torch.cuda.get_device_name() if self.on_gpu else "the CPU"
        super().__init__(f"PyTorch {torch.__version__} on {device}", self._network.contract())

    def _compile(self, size: Size) -> Runner:
        reference = eager_runner(self._network, "cpu")
        if not self.on_gpu:
            return reference
        self.precision, runner = first_verified(
            lambda precision: GraphedNetwork(self._network, precision),
            precisions_for(self.contract),
            reference,
            size,
        )
        return runner


def eager_runner(network: Network, device: str) -> Runner:
    @torch.no_grad()
    def run(feeds: Feeds) -> Answer:
        outputs = network(*(_tensor(feeds[name]).to(device) for name in network.inputs))
        return Answer(*(output.cpu().numpy() for output in outputs))

    return run


class GraphedNetwork:
    """A Runner that captures the network on its first frame, and replays it from then on."""

    def __init__(self, network: Network, precision: Precision) -> None:
        self._network = copy.deepcopy(network).cuda()
        self._precision = precision
        self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        self._graph: torch.cuda.CUDAGraph | None = None
        self._staged: list[tuple[torch.Tensor, torch.Tensor]] = []
        torch.cuda.synchronize()  # The weights went up on another stream.

    @torch.no_grad()
    def __call__(self, feeds: Feeds) -> Answer:
        frame = [_tensor(feeds[name]) for name in self._network.inputs]
        with torch.cuda.stream(self._stream):
            if self._graph is None:
                self._graph = self._capture(frame)
            for tensor, (pinned, on_gpu) in zip(frame, self._staged, strict=True):
                on_gpu.copy_(pinned.copy_(tensor), non_blocking=True)
            self._graph.replay()
            for pinned, on_gpu in zip(self._pinned_outputs, self._outputs, strict=True):
                pinned.copy_(on_gpu, non_blocking=True)
        self._stream.synchronize()
        return Answer(*(pinned.numpy() for pinned in self._pinned_outputs))

    def _capture(self, frame: list[torch.Tensor]) -> torch.cuda.CUDAGraph:
        self._staged = [(tensor.pin_memory(), tensor.cuda()) for tensor in frame]
        inputs = [on_gpu for _, on_gpu in self._staged]
        graph = torch.cuda.CUDAGraph()
        half = self._precision == "fp16"
        with (
            # TF32 would round metric depth to millimetres.
            torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False),
            torch.autocast("cuda", torch.float16, enabled=half, cache_enabled=False),
        ):
            for _ in range(_WARM_UP_RUNS):
                self._network(*inputs)
            with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
                self._outputs: tuple[torch.Tensor, ...] = self._network(*inputs)
        self._pinned_outputs = [torch.empty(out.shape, pin_memory=True) for out in self._outputs]
        return graph


def _tensor(array: NDArray[np.generic]) -> torch.Tensor:
    return torch.from_numpy(np.require(array, requirements="W"))
