"""The parts that both networks are made of."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pmrseg.nets.norm import BatchNorm
from pmrseg.nets.resampling import up


def join(*maps: Tensor) -> Tensor:
    """Concatenate (N, C, H, W) maps along their channels."""
    return torch.cat(maps, dim=1) if len(maps) > 1 else maps[0]


class Mixing(nn.Conv2d):
    """A 1x1 convolution of some maps joined along their channels."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1)

    def forward(self, *maps: Tensor) -> Tensor:
        return super().forward(join(*maps))


class ConvUnit(nn.Module):
    """Convolution, batch norm and ReLU, of some maps joined along their channels.

    Branches share the convolution, but each has its own norm: their statistics differ with
    their resolution.
    """

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, branches: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)
        self.norms = nn.ModuleList(BatchNorm(outputs) for _ in range(branches))

    def forward(self, *maps: Tensor, upsample: Sequence[Tensor] = (), branch: int = 0) -> Tensor:
        """Apply the unit. The maps in `upsample` are doubled in size before they are joined."""
        joined = join(*maps, *map(up, upsample))
        return F.relu(self.norms[branch](self.conv(joined)))


class Block(nn.Module):
    """Two 3x3 units in a row."""

    def __init__(self, inputs: int, outputs: int, branches: int = 1) -> None:
        super().__init__()
        self.first = ConvUnit(inputs, outputs, branches=branches)
        self.second = ConvUnit(outputs, outputs, branches=branches)

    def forward(self, *maps: Tensor, upsample: Sequence[Tensor] = (), branch: int = 0) -> Tensor:
        return self.second(self.first(*maps, upsample=upsample, branch=branch), branch=branch)
