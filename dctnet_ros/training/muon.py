"""Muon (Jordan et al., 2024): momentum whose update is orthogonalised, layer by layer.

PyTorch's own takes no convolutions.
"""

import torch
from torch import Tensor, nn

MOMENTUM = 0.95
WEIGHT_DECAY = 0.02


def _orthogonalised(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    matrix = (matrix / matrix.norm().clamp(min=1e-12)).to(dtype)
    for _ in range(5):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix.float()


class Muon:
    def __init__(self, kernels: list[nn.Parameter], dtype: torch.dtype) -> None:
        self.kernels, self.dtype = kernels, dtype
        self.velocities = [torch.zeros_like(kernel.flatten(1)) for kernel in kernels]

    @torch.no_grad()
    def step(self, learning_rate: Tensor) -> None:
        for kernel, velocity in zip(self.kernels, self.velocities, strict=True):
            gradient = kernel.grad.flatten(1)  # type: ignore[union-attr]
            velocity.lerp_(gradient, 1 - MOMENTUM)
            update = _orthogonalised(gradient.lerp(velocity, MOMENTUM), self.dtype)
            # Sized like Adam's updates, so that one learning rate serves both.
            update *= 0.2 * max(update.shape) ** 0.5
            kernel.sub_(learning_rate * (update.view(kernel.shape) + WEIGHT_DECAY * kernel))
