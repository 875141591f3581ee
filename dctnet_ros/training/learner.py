"""A network with its optimisers. On a GPU, a whole step is one CUDA graph."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from dctnet_ros.model.layers import Readout
from dctnet_ros.model.network import Network, Tensors
from dctnet_ros.training.losses import loss
from dctnet_ros.training.muon import Muon
from dctnet_ros.training.recipe import Curriculum, Recipe

_LEAST_MUON_SIDE = 16
_STEPS_BEFORE_CAPTURE = 3
_STEPS_WORTH_COMPILING = 20_000


def training_device() -> torch.device:
    """CUDA where there is one, set to a stream that a graph can be captured on."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False  # It would round metric depth to millimetres.
    torch.cuda.set_stream(torch.cuda.Stream())  # type: ignore[no-untyped-call]
    return torch.device("cuda")


def _split(network: Network) -> tuple[list[nn.Parameter], list[nn.Parameter]]:
    """The kernels of the hidden layers, which Muon suits, and all the other parameters."""
    readouts = (layer for layer in network.modules() if isinstance(layer, Readout))
    read_out = {parameter for layer in readouts for parameter in layer.parameters()}

    def is_hidden(parameter: Tensor) -> bool:
        is_matrix = parameter.ndim == 4 and min(parameter.flatten(1).shape) >= _LEAST_MUON_SIDE
        return is_matrix and parameter not in read_out

    parameters = list(network.parameters())
    return [p for p in parameters if is_hidden(p)], [p for p in parameters if not is_hidden(p)]


class Learner:
    def __init__(self, network: Network, recipe: Recipe, device: torch.device) -> None:
        self.network = network.to(device).to(memory_format=torch.channels_last)
        self.network.train().requires_grad_(True)
        self._recipe, self._on_gpu = recipe, device.type == "cuda"
        self._device = device
        self._in_bfloat16 = self._on_gpu or torch.cpu._is_avx512_bf16_supported()
        self._learning_rate = torch.zeros((), device=device)
        hidden, others = _split(network)
        self._muon = Muon(hidden, torch.bfloat16 if self._in_bfloat16 else torch.float32)
        self._adam = torch.optim.Adam(
            others, self._learning_rate, (0.9, 0.99), capturable=self._on_gpu, fused=True
        )
        rmse_share = 0.85 if recipe.curriculum is Curriculum.bicubic else 0.5
        self._loss = partial(loss, network, rmse_share=rmse_share)
        self._eager_steps = 0
        self._graph: torch.cuda.CUDAGraph | None = None
        if recipe.steps >= _STEPS_WORTH_COMPILING:
            self._loss = torch.compile(self._loss, dynamic=False)  # type: ignore[assignment]

    def step(self, batch: Tensors, step: int) -> Tensor:
        """Learn from one batch, and give its loss."""
        self._learning_rate.fill_(self._recipe.learning_rate_at(step))
        if not self._on_gpu or self._eager_steps < _STEPS_BEFORE_CAPTURE:
            self._eager_steps += 1
            return self._learn({name: part.contiguous() for name, part in batch.items()})
        if self._graph is None:
            self._inputs = {name: part.contiguous().clone() for name, part in batch.items()}
            self._graph = torch.cuda.CUDAGraph()
            stream = torch.cuda.current_stream()
            with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
                self._last_loss = self._learn(self._inputs)
        for name, part in batch.items():
            self._inputs[name].copy_(part)
        self._graph.replay()
        return self._last_loss

    def _learn(self, batch: Tensors) -> Tensor:
        self.network.zero_grad()
        with torch.autocast(
            self._device.type, torch.bfloat16, self._in_bfloat16, cache_enabled=False
        ):
            value = self._loss(batch)
        value.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        self._muon.step(self._learning_rate)
        self._adam.step()
        return value.detach()

    def state(self) -> dict[str, Any]:
        adam = self._adam.state_dict()["state"]
        return {"network": self.network.state_dict(), "muon": self._muon.velocities, "adam": adam}

    def restore(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        self._muon.velocities = [velocity.to(self._device) for velocity in state["muon"]]
        self._adam.load_state_dict(self._adam.state_dict() | {"state": state["adam"]})
        self._adam.param_groups[0]["lr"] = self._learning_rate
