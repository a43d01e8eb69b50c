"""A trained network rearranged for speed."""

import copy
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_eval

from pmrseg.nets import Network
from pmrseg.nets.blocks import ConvUnit


class _FoldedUnit(nn.Module):
    """A ConvUnit with each branch's batch norm folded into its own copy of the convolution."""

    def __init__(self, unit: ConvUnit) -> None:
        super().__init__()
        self.convs = nn.ModuleList(fuse_conv_bn_eval(unit.conv, norm) for norm in unit.norms)  # type: ignore[arg-type]

    def forward(self, *maps: Tensor, branch: int = 0) -> Tensor:
        # Joining wide maps costs as much as convolving them, so each meets its own part of the
        # kernel and the narrow results are summed.
        conv = cast(nn.Conv2d, self.convs[branch])
        kernels = conv.weight.split([part.shape[1] for part in maps], dim=1)
        total = F.conv2d(maps[0], kernels[0], conv.bias, padding=conv.padding)
        for part, kernel in zip(maps[1:], kernels[1:], strict=True):
            total += F.conv2d(part, kernel, padding=conv.padding)
        return total.relu_()


def tuned(network: Network, device: torch.device, dtype: torch.dtype) -> Network:
    """A copy for prediction only, which takes channels-last input of `dtype`."""
    network = copy.deepcopy(network).eval()
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if isinstance(child, ConvUnit):
                setattr(parent, name, _FoldedUnit(child))
    network.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network.requires_grad_(False)
