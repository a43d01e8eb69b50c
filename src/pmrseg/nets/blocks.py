"""The parts that both networks are made of."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class _Doubling(torch.autograd.Function):
    """Its gradient is a strided convolution, several times as fast on a CPU as torch's own."""

    @staticmethod
    def forward(context: Any, maps: Tensor) -> Tensor:
        return F.interpolate(maps, scale_factor=2, mode="bilinear")

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        channels, line = gradient.shape[1], gradient.new_tensor([0.25, 0.75, 0.75, 0.25])
        kernel = line.outer(line).expand(channels, 1, 4, 4)
        padded = F.pad(gradient, (1, 1, 1, 1), mode="replicate")
        return F.conv2d(padded, kernel, stride=2, groups=channels)


def up(maps: Tensor, factor: int = 2) -> Tensor:
    if factor == 2 and maps.requires_grad and maps.is_cpu:
        return _Doubling.apply(maps)  # type: ignore[no-untyped-call]
    return F.interpolate(maps, scale_factor=factor, mode="bilinear") if factor > 1 else maps


def pool(maps: Tensor, factor: int = 2) -> Tensor:
    return F.max_pool2d(maps, factor) if factor > 1 else maps


def join(*maps: Tensor) -> Tensor:
    return torch.cat(maps, dim=1) if len(maps) > 1 else maps[0]


class ConvUnit(nn.Module):
    """Convolution, batch norm and ReLU, of some maps joined along their channels.

    Branches share the convolution, but each has its own norm: their statistics differ with
    their resolution.
    """

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, branches: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)
        self.norms = nn.ModuleList(nn.BatchNorm2d(outputs) for _ in range(branches))

    def forward(self, *maps: Tensor, branch: int = 0) -> Tensor:
        return F.relu(self.norms[branch](self.conv(join(*maps))), inplace=True)


class Block(nn.Module):
    """Two 3x3 units in a row."""

    def __init__(self, inputs: int, outputs: int, branches: int = 1) -> None:
        super().__init__()
        self.first = ConvUnit(inputs, outputs, branches=branches)
        self.second = ConvUnit(outputs, outputs, branches=branches)

    def forward(self, *maps: Tensor, branch: int = 0) -> Tensor:
        return self.second(self.first(*maps, branch=branch), branch=branch)
