"""Readies a trained network for 8-bit arithmetic, so that rounding moves its answers little."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from dctnet_ros.model.levels import Levels, levels_of
from dctnet_ros.model.network import Network, Tensors
from dctnet_ros.model.signature import LARGEST_WEIGHT
from dctnet_ros.training.losses import CLOSE_ENOUGH

_STEPS = [2.0**power for power in range(-9, 3)]
"""Powers of two, by which a graph's reader knows a layer's limits from any others."""
_DAMPING = 0.01


def prepare_for_integers(network: Network, batches: list[Tensors]) -> None:
    frames = {name: torch.cat([batch[name] for batch in batches]).float() for name in batches[0]}

    def answer() -> Tensor:
        """Log depth, and confidence on a like scale."""
        depth_m, confidence = network.upsample(frames)
        return torch.cat([depth_m.log(), CLOSE_ENOUGH * confidence])

    round_kernels(network.eval(), answer)
    choose_steps(network, answer)


def choose_steps(network: nn.Module, answer: Callable[[], Tensor]) -> None:
    """Gives each `Levels` the step at which its rounding and clipping move `answer` least.

    The gradient tells how far each error carries. It starts from random signs, so none cancel.
    """
    errors: dict[Levels, Tensor] = defaultdict(lambda: torch.zeros(len(_STEPS)))

    def weigh(levels: Levels, values: Tensor, gradient: Tensor) -> None:
        rounded = ((levels.clipped(values, step) / step).round() * step for step in _STEPS)
        moves = ((each - values) * gradient for each in rounded)
        errors[levels] += torch.stack([move.square().sum() for move in moves]).cpu()

    def watch(levels: Levels, _inputs: object, values: Tensor) -> None:
        on_gradient = partial(weigh, levels, values.detach())
        values.requires_grad_().register_hook(on_gradient)  # type: ignore[no-untyped-call]

    hooks = []
    for levels in levels_of(network).values():
        levels.step = 0.0
        hooks.append(levels.register_forward_hook(watch))
    result = answer()
    signs = torch.randn(result.shape, generator=torch.Generator().manual_seed(0)).sign()
    torch.autograd.backward(result, signs.to(result.device))
    for hook in hooks:
        hook.remove()
    for levels, error in errors.items():
        levels.step = _STEPS[int(error.argmin())]


@torch.no_grad()
def round_kernels(network: nn.Module, run: Callable[[], object]) -> None:
    """Rounds each convolution's weights, for the inputs that `run` passes through it."""

    def round_for(layer: nn.Conv2d, inputs: tuple[Tensor]) -> None:
        padding = tuple(map(int, layer.padding))
        patches = functional.unfold(inputs[0], layer.kernel_size, 1, padding, layer.stride)
        moments = (patches @ patches.mT).sum(0).double()
        layer.weight.copy_(_rounded(layer.weight.flatten(1), moments).reshape(layer.weight.shape))

    layers = (part for part in network.modules() if isinstance(part, nn.Conv2d))
    hooks = [layer.register_forward_pre_hook(round_for) for layer in layers]
    run()
    for hook in hooks:
        hook.remove()


def _rounded(weights: Tensor, moments: Tensor) -> Tensor:
    """The later weights of a row make up for each one's rounding (GPTQ; Frantar et al., 2023)."""
    moments.diagonal().add_(_DAMPING * moments.diagonal().mean() + 1e-9)
    carry = torch.linalg.cholesky(moments.inverse(), upper=True).float()
    steps = weights.abs().amax(1, keepdim=True).clamp(min=1e-12) / LARGEST_WEIGHT
    wanted = weights / steps
    # The largest stays as it is, since the export finds the step from it.
    is_largest, whole = wanted.abs() > LARGEST_WEIGHT - 1e-3, wanted.round()
    for at in range(weights.shape[1]):
        nearest = wanted[:, at].round().clamp(-LARGEST_WEIGHT, LARGEST_WEIGHT)
        whole[:, at] = torch.where(is_largest[:, at], whole[:, at], nearest)
        wanted -= torch.outer(wanted[:, at] - whole[:, at], carry[at] / carry[at, at])
    return whole * steps
