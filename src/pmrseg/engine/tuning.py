"""A trained network rearranged for speed."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from pmrseg.nets import Network
from pmrseg.nets.blocks import ConvUnit


class _FoldedUnit(nn.Module):
    """A ConvUnit with each branch's batch norm folded into its own copy of the convolution."""

    def __init__(self, unit: ConvUnit) -> None:
        super().__init__()
        self.convs = nn.ModuleList(fuse_conv_bn_eval(unit.conv, norm) for norm in unit.norms)  # type: ignore[arg-type]

    def forward(self, maps: Tensor, branch: int = 0) -> Tensor:
        return torch.relu_(self.convs[branch](maps))


def tuned(network: Network, device: torch.device, dtype: torch.dtype) -> Network:
    """A copy for prediction only, which takes channels-last input of `dtype`."""
    network = copy.deepcopy(network).eval()
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if isinstance(child, ConvUnit):
                setattr(parent, name, _FoldedUnit(child))
    network.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network.requires_grad_(False)
