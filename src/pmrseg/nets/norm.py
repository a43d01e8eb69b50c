"""Batch norm, which for few channels trains several times as fast on a CPU as torch's own."""

import functools
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pmrseg.nets.resampling import NARROW, is_cpu_channels_last, paired, unpaired

_PIXELS = 4  # side by side, to fill a vector


class BatchNorm(nn.BatchNorm2d):
    """torch's batch norm, with a faster way to train on narrow channels-last maps."""

    def forward(self, maps: Tensor) -> Tensor:
        narrow = maps.shape[1] <= NARROW and maps.shape[3] % _PIXELS == 0
        if not (self.training and narrow and is_cpu_channels_last(maps) and _private_calls_work()):
            return super().forward(maps)
        wide = paired(paired(maps))
        normed = _Widened.apply(wide, self.weight, self.bias, self)
        return unpaired(unpaired(normed))


@functools.cache
def _private_calls_work() -> bool:
    """Try the two undocumented operators that the faster way needs. Any torch may drop them."""
    maps, ones = torch.ones(2, 1, 2, 2), torch.ones(1)
    try:
        _batch_statistics(maps)
        _frozen_backward(maps, maps, ones, ones, ones, 1e-5)
    except AttributeError, RuntimeError, TypeError:
        return False
    return True


def _batch_statistics(maps: Tensor) -> tuple[Tensor, Tensor]:
    """Give each channel's mean and variance."""
    unused = maps.new_zeros(maps.shape[1], dtype=torch.promote_types(maps.dtype, torch.float32))
    return torch.batch_norm_update_stats(maps, unused, unused.clone(), 0)


def _frozen_backward(
    gradient: Tensor, maps: Tensor, weight: Tensor, mean: Tensor, variance: Tensor, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Give the gradients of the input, weight and bias, as if the statistics were constants."""
    return torch.ops.aten.native_batch_norm_backward(
        gradient, maps, weight, mean, variance, None, None, False, eps, [True] * 3
    )


class _Widened(torch.autograd.Function):
    """Neighbouring pixels pose as more channels, whose statistics are then pooled again."""

    @staticmethod
    def forward(context: Any, wide: Tensor, weight: Tensor, bias: Tensor, norm: Any) -> Tensor:
        means, variances = (each.view(_PIXELS, -1) for each in _batch_statistics(wide))
        mean, count = means.mean(0), wide.numel() // len(weight)
        variance = (variances + (means - mean).square()).mean(0)
        norm.running_mean.lerp_(mean, norm.momentum)
        norm.running_var.lerp_(variance * count / (count - 1), norm.momentum)
        norm.num_batches_tracked += 1
        mean, variance, weight, bias = torch.stack([mean, variance, weight, bias]).repeat(
            1, _PIXELS
        )
        context.save_for_backward(wide, weight, mean, variance)
        context.eps, context.count = norm.eps, count
        return F.batch_norm(wide, mean, variance, weight, bias, eps=norm.eps)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        wide, weight, mean, variance = context.saved_tensors
        direct, *sums = _frozen_backward(gradient, wide, weight, mean, variance, context.eps)
        of_weight, of_bias = pooled = torch.stack(sums).view(2, _PIXELS, -1).sum(1)
        # What flows through the statistics is linear in the input too.
        slope, offset = (
            pooled.repeat(1, _PIXELS) * weight * (variance + context.eps).rsqrt() / context.count
        )
        through = F.batch_norm(wide, mean, variance, slope, offset, eps=context.eps)
        return direct.sub_(through), of_weight, of_bias, None
