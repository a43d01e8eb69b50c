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
        (group,), by_rank = self.param_groups, defaultdict(list)
        for kernel in group["params"]:
            if kernel.grad is None or kernel.ndim < 4 or len(kernel) == 1:
                continue
            if "momentum" not in (state := self.state[kernel]):
                state["momentum"] = torch.zeros_like(kernel)
            momentum = state["momentum"].lerp_(kernel.grad, 1 - _MOMENTUM)
            ahead = _as_matrix(kernel.grad.lerp_(momentum, _MOMENTUM))
            by_rank[len(ahead)].append((_as_matrix(kernel), ahead))
            kernel.grad = None  # AdamW passes over it
        for pairs in by_rank.values():
            factors = _whitening(torch.stack([ahead @ ahead.T for _, ahead in pairs]))
            for (matrix, ahead), factor in zip(pairs, factors, strict=True):
                size = group["lr"] * _ADAM_RMS * ahead.shape[1] ** 0.5
                matrix.addmm_(
                    factor, ahead, beta=1 - group["lr"] * group["weight_decay"], alpha=-size
                )
        return super().step()


def _as_matrix(kernel: Tensor) -> Tensor:
    """A view of a channels-last kernel, with no more rows than columns."""
    matrix = kernel.permute(0, 2, 3, 1).view(len(kernel), -1)
    return matrix if len(matrix) <= matrix.shape[1] else matrix.T


def _whitening(grams: Tensor) -> Tensor:
    """For each X Xᵀ, the matrix that brings every singular value of X near 1.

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
