"""Muon (Jordan et al., 2024): momentum whose update is orthogonalised, layer by layer.

PyTorch's own takes no convolutions.
"""

from collections import defaultdict

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

MOMENTUM = 0.95
WEIGHT_DECAY = 0.02


def _orthogonalised(matrices: list[Tensor], dtype: torch.dtype) -> Tensor:
    """Matrices of one height, as a batch. The columns of zeros that pad them change nothing."""
    batch = pad_sequence([matrix.T for matrix in matrices], batch_first=True).mT
    batch = (batch / batch.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)).to(dtype)
    for _ in range(5):  # The authors' Newton–Schulz iteration.
        gram = batch @ batch.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        batch = torch.baddbmm(batch, polynomial, batch, beta=3.4445)
    return batch.float()


class Muon:
    def __init__(self, kernels: list[nn.Parameter], dtype: torch.dtype) -> None:
        self.kernels, self.dtype = kernels, dtype
        self.velocities = [torch.zeros_like(kernel.flatten(1)) for kernel in kernels]

    @torch.no_grad()
    def step(self, learning_rate: Tensor) -> None:
        alike: dict[tuple[int, bool], dict[nn.Parameter, Tensor]] = defaultdict(dict)
        for kernel, velocity in zip(self.kernels, self.velocities, strict=True):
            gradient = kernel.grad.flatten(1)  # type: ignore[union-attr]
            velocity.lerp_(gradient, 1 - MOMENTUM)
            height, width = gradient.shape
            alike[height, width > 4 * height][kernel] = gradient.lerp(velocity, MOMENTUM)
        for momenta in alike.values():
            updates = _orthogonalised(list(momenta.values()), self.dtype)
            for (kernel, momentum), update in zip(momenta.items(), updates, strict=True):
                # Sized like Adam's updates, so that one learning rate serves both.
                update = update[:, : momentum.shape[1]] * (0.2 * max(momentum.shape) ** 0.5)
                kernel.sub_(learning_rate * (update.reshape(kernel.shape) + WEIGHT_DECAY * kernel))
