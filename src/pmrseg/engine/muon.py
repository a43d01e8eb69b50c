"""Muon for convolutions, AdamW for the rest.

torch.optim.Muon takes only matrices, and computes in bfloat16, which most laptops emulate slowly.
"""

from typing import Any

import torch
from torch import Tensor

from pmrseg.engine.device import fastest_dtype

_MOMENTUM = 0.9
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ADAM_RMS = 0.2  # updates are scaled to AdamW's usual size, so that both take one rate


class Muon(torch.optim.AdamW):
    """Steps each kernel along its orthogonalised momentum (Jordan et al., 2024)."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        halved = fastest_dtype(group["params"][0].device) == torch.bfloat16
        for kernel in group["params"]:
            if kernel.grad is None or kernel.ndim < 4 or len(kernel) == 1:
                continue
            momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
            momentum.lerp_(kernel.grad, 1 - _MOMENTUM)
            ahead = kernel.grad.lerp(momentum, _MOMENTUM).flatten(1)
            direction = _orthogonalised(ahead.bfloat16() if halved else ahead)
            size = group["lr"] * _ADAM_RMS * max(direction.shape) ** 0.5
            kernel.mul_(1 - group["lr"] * group["weight_decay"])
            kernel.sub_(direction.view(kernel.shape), alpha=size)
            kernel.grad = None  # AdamW passes over it
        return super().step()


def _orthogonalised(matrix: Tensor) -> Tensor:
    """The same singular vectors, with every singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T.contiguous()
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
