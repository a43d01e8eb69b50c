"""PMR-Net: UNet++ with parallel branches at coarser resolutions. See docs/networks.md."""

from itertools import pairwise

from torch import Tensor, nn

from pmrseg.nets.base import Network
from pmrseg.nets.blocks import Block
from pmrseg.nets.resampling import averaged, pool, up


class PMRNet(Network):
    """PMR-Net, which maps (N, channels, H, W) images to (N, classes, H, W) logits.

    Parameters
    ----------
    layers : int
        The number of resolutions in each branch, at least 2.
    branches : int
        The number of parallel branches. Branch j sees the image halved j times, and a network
        with one branch is UNet++.
    width : int
        The number of channels in the first layer. Each further layer doubles it.
    classes : int
        The number of outputs. The background has none.
    patch : int
        The side, in pixels, of the squares that are read as one pixel's channels.
    channels : int
        The number of channels of the input.
    """

    def __init__(
        self,
        layers: int = 5,
        branches: int = 3,
        width: int = 32,
        classes: int = 1,
        patch: int = 1,
        channels: int = 3,
    ) -> None:
        if layers < 2 or min(branches, width, classes) < 1:
            raise ValueError("PMRNet needs at least 2 layers, 1 branch, width 1 and 1 class.")
        super().__init__(2 ** (layers + branches - 2), patch, channels)
        self.layers, self.branches = layers, branches
        widths = [width * 2**layer for layer in range(layers)]
        steps = list(pairwise(widths))

        self.stem = Block(self.inputs, width, branches)
        self.plain_encoder = nn.ModuleList(Block(fine, deep) for fine, deep in steps)
        if branches > 1:
            self.fusing_encoder = nn.ModuleList(
                Block(2 * fine, deep, branches - 1) for fine, deep in steps
            )
            self.context = Block(branches * widths[-1], widths[-1])
            self.plain_decoder = nn.ModuleList(Block(deep, fine) for fine, deep in steps)
        if branches > 2:
            self.middle_decoder = nn.ModuleList(
                Block(2 * deep, fine, branches - 2) for fine, deep in steps
            )
        self.nested = nn.ModuleDict()
        for layer, (fine, deep) in enumerate(steps):
            for node in range(1, layers - layer):
                from_below = 2 * deep if self._takes_coarser(layer, node) else deep
                self.nested[f"{layer}_{node}"] = Block(node * fine + from_below, fine)
        self.head = nn.Conv2d(width, classes, 1)

    def features(self, images: Tensor) -> Tensor:
        skips, deepest = self._encode(images)
        decoded = self._mix_context(deepest)
        row_below = decoded[:1]
        for layer in reversed(range(self.layers - 1)):
            row = [skips.pop()]
            for node, below in enumerate(row_below, start=1):
                upsample = [below, up(decoded[1])] if self._takes_coarser(layer, node) else [below]
                row.append(self.nested[f"{layer}_{node}"](*row, upsample=upsample))
            # Only branches up to `layer` still reach the output from here.
            coarser = range(1, min(self.branches, layer + 1))
            decoded = [row[-1], *(self._decode(decoded, layer, branch) for branch in coarser)]
            row_below = row
        return decoded[0]

    def _takes_coarser(self, layer: int, node: int) -> bool:
        """Say whether a node also takes the next branch's map, as each row's last one does."""
        return self.branches > 1 and node == self.layers - 1 - layer

    def _encode(self, images: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """Give the finest branch's skip connections, and every branch's deepest map."""
        maps = [self.stem(images)]
        for branch in range(1, self.branches):
            images = averaged(images)
            maps.append(self.stem(images, branch=branch))
        skips = []
        for layer in range(self.layers - 1):
            skips.append(maps[0])
            fused = [
                self.fusing_encoder[layer](pool(own), pool(up(coarser)), branch=branch)
                for branch, (own, coarser) in enumerate(pairwise(maps))
            ]
            maps = [*fused, self.plain_encoder[layer](pool(maps[-1]))]
        return skips, maps

    def _mix_context(self, maps: list[Tensor]) -> list[Tensor]:
        if self.branches == 1:
            return maps
        context = self.context(*(up(own, 2**branch) for branch, own in enumerate(maps)))
        return [pool(context, 2**branch) for branch in range(self.branches)]

    def _decode(self, below: list[Tensor], layer: int, branch: int) -> Tensor:
        if branch == self.branches - 1:
            return self.plain_decoder[layer](upsample=[below[branch]])
        upsample = [below[branch], up(below[branch + 1])]
        return self.middle_decoder[layer](upsample=upsample, branch=branch - 1)
