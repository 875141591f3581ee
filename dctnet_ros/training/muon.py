"""Muon (Jordan et al., 2024): momentum whose update is orthogonalised, layer by layer.

PyTorch's own takes no convolutions. This one handles all layers as one zero-padded batch.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

MOMENTUM = 0.95
WEIGHT_DECAY = 0.02


def _orthogonalised(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    matrices = functional.normalize(matrices, dim=(1, 2)).to(dtype)  # type: ignore[arg-type]
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices.float()


class Muon:
    def __init__(self, kernels: list[nn.Parameter], dtype: torch.dtype) -> None:
        self.kernels, self.dtype = kernels, dtype
        shapes = [kernel.flatten(1).shape for kernel in kernels]
        self.velocity = kernels[0].new_zeros(len(kernels), *map(max, zip(*shapes, strict=True)))
        used = torch.zeros_like(self.velocity, dtype=torch.bool)
        for layer, (rows, columns) in zip(used, shapes, strict=True):
            layer[:rows, :columns] = True
        self.places = used.flatten().nonzero()[:, 0]
        # Sized like Adam's updates, so that one learning rate serves both.
        self.scale = self.velocity.new_tensor([0.2 * max(s) ** 0.5 for s in shapes]).view(-1, 1, 1)

    @torch.no_grad()
    def step(self, learning_rate: Tensor) -> None:
        gradient = torch.zeros_like(self.velocity)
        flat = [kernel.grad.flatten() for kernel in self.kernels]  # type: ignore[union-attr]
        gradient.view(-1)[self.places] = torch.cat(flat)
        self.velocity.lerp_(gradient, 1 - MOMENTUM)
        update = self.scale * _orthogonalised(gradient.lerp(self.velocity, MOMENTUM), self.dtype)
        weights = torch.cat([kernel.flatten() for kernel in self.kernels])
        weights -= learning_rate * (update.flatten()[self.places] + WEIGHT_DECAY * weights)
        parts = torch.split(weights, [kernel.numel() for kernel in self.kernels])
        for kernel, part in zip(self.kernels, parts, strict=True):
            kernel.copy_(part.view(kernel.shape))
