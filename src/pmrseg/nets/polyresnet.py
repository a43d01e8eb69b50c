"""PolyRes-Net: residual blocks, attention gates and multi-scale fusion. See docs/networks.md."""

from itertools import pairwise
from typing import Any

from torch import Tensor, nn

from pmrseg.nets.base import Network
from pmrseg.nets.blocks import ConvUnit, Mixing, join
from pmrseg.nets.resampling import pool, up

ALPHA = 1.67


def _filters(count: float) -> int:
    """Round to a multiple of 8, which suits the CPU kernels."""
    return max(8, 8 * round(count / 8))


class MultiLevelResidual(nn.Module):
    """The MLR block. A shortcut spans the left branch, and the right branch's second half."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        first, second = (_filters(share * ALPHA * outputs) for share in (0.333, 0.5))
        self.left_first, self.left_second = ConvUnit(inputs, first), ConvUnit(first, second)
        self.left_shortcut = nn.Conv2d(inputs, first + second, 1)
        self.right_first, self.right_second = ConvUnit(inputs, first), ConvUnit(first, second)
        self.right_shortcut = nn.Identity() if first == second else nn.Conv2d(first, second, 1)
        self.merge = ConvUnit(2 * (first + second), outputs, kernel=1)
        self.last = ConvUnit(outputs, outputs)

    def forward(self, *parts: Tensor) -> Tensor:
        maps = join(*parts)
        left, right = self.left_first(maps), self.right_first(maps)
        left = join(left, self.left_second(left)).add_(self.left_shortcut(maps))
        right_second = self.right_second(right) + self.right_shortcut(right)
        return self.last(self.merge(left, right, right_second))


class AttentionGate(nn.Module):
    """Weighs a skip by what the block below found, and passes on both."""

    def __init__(self, skip: int, below: int) -> None:
        super().__init__()
        self.from_below = ConvUnit(below, skip, kernel=1)
        self.from_skip = nn.Conv2d(skip, skip, 1)
        self.score = nn.Conv2d(skip, 1, 1)

    def forward(self, skip: Tensor, below: Tensor) -> tuple[Tensor, Tensor]:
        signal = up(self.from_below(below))
        attention = self.score(self.from_skip(skip).add_(signal).relu_()).sigmoid()
        return skip * attention, signal


class PolyResNet(Network):
    """PolyRes-Net, which maps (N, channels, H, W) images to (N, classes, H, W) logits.

    Parameters
    ----------
    width : int
        The number of channels in the first layer. Each further layer doubles it.
    layers : int
        The number of resolutions, at least 2.
    classes : int
        The number of outputs. The background has none.
    patch : int
        The side, in pixels, of the squares that are read as one pixel's channels.
    channels : int
        The number of channels of the input.
    """

    def __init__(
        self, width: int = 32, layers: int = 5, classes: int = 1, patch: int = 1, channels: int = 3
    ) -> None:
        if layers < 2 or min(width, classes) < 1:
            raise ValueError("PolyResNet needs at least 2 layers, width 1 and 1 class.")
        super().__init__(2 ** (layers - 1), patch, channels)
        widths = [width * 2**layer for layer in range(layers)]
        self.encoder = nn.ModuleList(
            MultiLevelResidual(*step) for step in pairwise([self.inputs, *widths])
        )
        steps = list(pairwise(widths))[::-1]
        self.gates = nn.ModuleList(AttentionGate(fine, deep) for fine, deep in steps)
        self.decoder = nn.ModuleList(MultiLevelResidual(2 * fine, fine) for fine, _ in steps)
        self.reducers = nn.ModuleList(Mixing(2 * fine, width) for fine, _ in steps)
        self.aggregate = ConvUnit(width, width)
        self.head = nn.Conv2d(width, classes, 1)

    def features(self, images: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for block in self.encoder:
            skips.append(block(pool(skips[-1]) if skips else images))
        maps = skips.pop()
        scales: Any = None
        for gate, block, reduce in zip(self.gates, self.decoder, self.reducers, strict=True):
            gated = gate(skips.pop(), maps)
            maps = block(*gated)
            # MSFA. Summing 1x1 convolutions is one 1x1 convolution of the joined maps, and
            # this way only one narrow map is ever enlarged.
            scales = reduce(*gated) if scales is None else reduce(*gated).add_(up(scales))
        return self.aggregate(scales + maps)
