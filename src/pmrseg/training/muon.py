"""Muon for convolutions, AdamW for the rest.

torch.optim.Muon takes only matrices, and computes in bfloat16, which most laptops emulate slowly.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ADAM_RMS = 0.2  # updates are scaled to AdamW's usual size, so that both take one rate


class Muon(torch.optim.AdamW):
    """Steps each kernel along its orthogonalised momentum (Jordan et al., 2024)."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        by_rank = defaultdict(list)
        for kernel in group["params"]:
            if kernel.grad is None or kernel.ndim < 4 or len(kernel) == 1:
                continue
            state = self.state[kernel]
            if "momentum" not in state:
                state["momentum"] = torch.zeros_like(kernel)
            momentum = state["momentum"].lerp_(kernel.grad, 1 - _MOMENTUM)
            # Both are flattened in the order in which the kernel lies in memory.
            order = (0, 1, 2, 3) if kernel.is_contiguous() else (0, 2, 3, 1)
            matrix = kernel.permute(order).view(len(kernel), -1)
            update = kernel.grad.lerp_(momentum, _MOMENTUM).permute(order).reshape(matrix.shape)
            by_rank[min(matrix.shape)].append((matrix, update))
            kernel.grad = None  # AdamW passes over it
        for pairs in by_rank.values():
            factors = _whitening(torch.stack([_gram(update) for _, update in pairs]))
            for (matrix, update), factor in zip(pairs, factors, strict=True):
                size = group["lr"] * _ADAM_RMS * max(matrix.shape) ** 0.5
                operands = (factor, update) if _is_wide(update) else (update, factor.T)
                matrix.addmm_(*operands, beta=1 - group["lr"] * group["weight_decay"], alpha=-size)
        return super().step()


def _is_wide(matrix: Tensor) -> bool:
    return matrix.shape[0] <= matrix.shape[1]


def _gram(matrix: Tensor) -> Tensor:
    """Give the smaller of X Xᵀ and Xᵀ X."""
    return matrix @ matrix.T if _is_wide(matrix) else matrix.T @ matrix


def _whitening(grams: Tensor) -> Tensor:
    """Give, for each X Xᵀ, the matrix that brings every singular value of X near 1.

    Newton-Schulz's steps are taken on these small squares, many at once.
    """
    a, b, c = _NEWTON_SCHULZ
    identity = torch.eye(grams.shape[1], device=grams.device)
    squares = grams.diagonal(dim1=1, dim2=2).sum(1)[:, None, None] + 1e-24
    factors, grams = identity * squares.rsqrt(), grams / squares
    for _ in range(5):
        step = torch.baddbmm(grams, grams, grams, beta=b, alpha=c).add_(identity, alpha=a)
        factors, grams = step @ factors, step @ grams @ step
    return factors
