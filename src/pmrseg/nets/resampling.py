"""Doubling and halving maps.

These are torch's own functions, except for channels-last maps on a CPU, where those are slow. In
that layout (C, H, W) is also, at no cost, (2C, H, W/2): pairs of neighbours.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

NARROW = 8  # channels that do not fill a vector


def up(maps: Tensor, factor: int = 2) -> Tensor:
    """Upsample (N, C, H, W) maps bilinearly."""
    if factor == 2 and is_cpu_channels_last(maps):
        if maps.requires_grad:
            return _Doubling.apply(maps)
        return _doubled(maps)
    return F.interpolate(maps, scale_factor=factor, mode="bilinear") if factor > 1 else maps


def pool(maps: Tensor, factor: int = 2) -> Tensor:
    """Downsample (N, C, H, W) maps by max pooling."""
    if factor == 2 and is_cpu_channels_last(maps) and not maps.requires_grad:
        return _halved(maps, torch.maximum)
    return F.max_pool2d(maps, factor) if factor > 1 else maps


def averaged(maps: Tensor) -> Tensor:
    """Halve (N, C, H, W) maps by average pooling."""
    if is_cpu_channels_last(maps):
        return _halved(maps, lambda one, other: one.lerp(other, 0.5))
    return F.avg_pool2d(maps, 2)


def paired(maps: Tensor) -> Tensor:
    """View channels-last (N, C, H, W) maps as (N, 2C, H, W/2)."""
    count, channels, height, width = maps.shape
    rows = maps.permute(0, 2, 3, 1)
    return rows.view(count, height, width // 2, 2 * channels).permute(0, 3, 1, 2)


def unpaired(maps: Tensor) -> Tensor:
    """Undo `paired`."""
    count, channels, height, width = maps.shape
    rows = maps.permute(0, 2, 3, 1)
    return rows.reshape(count, height, 2 * width, channels // 2).permute(0, 3, 1, 2)


def rows_doubled(maps: Tensor) -> Tensor:
    """Double the height of channels-last maps by linear interpolation."""
    count, channels, height, width = maps.shape
    rows = maps.permute(0, 2, 3, 1)
    doubled = rows.new_empty(count, 2 * height, width, channels)
    torch.lerp(rows[:, :-1], rows[:, 1:], 0.25, out=doubled[:, 1:-1:2])
    torch.lerp(rows[:, 1:], rows[:, :-1], 0.25, out=doubled[:, 2::2])
    doubled[:, 0], doubled[:, -1] = rows[:, 0], rows[:, -1]
    return doubled.permute(0, 3, 1, 2)


def is_cpu_channels_last(maps: Tensor) -> bool:
    """Say whether maps are channels-last and on the CPU."""
    return maps.is_cpu and maps.stride(1) == 1 and not maps.is_contiguous()


def _halved(maps: Tensor, merge: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    rows = merge(maps[:, :, ::2], maps[:, :, 1::2])
    return merge(rows[..., ::2], rows[..., 1::2])


def _doubled(maps: Tensor) -> Tensor:
    channels = maps.shape[1]
    if channels > NARROW:
        return F.interpolate(maps, scale_factor=2, mode="bilinear")
    shares = maps.new_tensor([[0.25, 0.75, 0], [0, 0.75, 0.25]])
    kernel = torch.einsum("pk,oi->poik", shares, torch.eye(channels).to(maps)).flatten(0, 1)
    wide = unpaired(F.conv2d(maps, kernel[:, :, None], padding=(0, 1)).to(maps.dtype))
    wide[..., 0], wide[..., -1] = maps[..., 0], maps[..., -1]
    return rows_doubled(wide)


class _Doubling(torch.autograd.Function):
    """Bilinear doubling, whose gradient is computed as a strided convolution."""

    @staticmethod
    def forward(context: Any, maps: Tensor) -> Tensor:
        return _doubled(maps)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        channels, line = gradient.shape[1], gradient.new_tensor([0.25, 0.75, 0.75, 0.25])
        kernel = line.outer(line).expand(channels, 1, 4, 4)
        padded = F.pad(gradient, (1, 1, 1, 1), mode="replicate")
        return F.conv2d(padded, kernel, stride=2, groups=channels)
