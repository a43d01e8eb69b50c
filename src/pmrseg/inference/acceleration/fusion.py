"""Operator fusion: a trained network rearranged to predict faster, with the same results."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from pmrseg.inference.acceleration.kernels import Convolution
from pmrseg.nets import Network
from pmrseg.nets.blocks import ConvUnit
from pmrseg.nets.polyresnet import AttentionGate, MultiLevelResidual
from pmrseg.nets.resampling import up


def fused(network: Network) -> Network:
    """Copy a network for prediction only. The copy follows its input's device and precision."""
    network = copy.deepcopy(network).cpu().eval().requires_grad_(False)
    _fold_within(network)
    return network


def _fold_within(parent: nn.Module) -> None:
    for name, child in parent.named_children():
        match child:
            case MultiLevelResidual():
                setattr(parent, name, _Residual(child))
            case AttentionGate():
                setattr(parent, name, _Gate(child))
            case ConvUnit():
                setattr(parent, name, _Unit([_folded(child, n) for n in range(len(child.norms))]))
            case nn.Conv2d():
                setattr(parent, name, _Unit([Convolution(child.weight, child.bias, relu=False)]))
            case _:
                _fold_within(child)


def _folded(unit: ConvUnit, branch: int = 0) -> Any:
    """Fold one branch's batch norm into a unit's convolution."""
    conv = fuse_conv_bn_eval(unit.conv, unit.norms[branch])  # type: ignore[arg-type]
    return Convolution(conv.weight, conv.bias, relu=True)


def _side_by_side(left: ConvUnit, right: ConvUnit, groups: int) -> Convolution:
    """Make one convolution that gives the outputs of both units."""
    one, other = _folded(left), _folded(right)
    weight, bias = torch.cat([one.weight, other.weight]), torch.cat([one.bias, other.bias])
    if groups > 1 and len(one.weight) <= 8:  # too narrow for groups to pay
        weight, groups = weight.repeat(1, 2, 1, 1), 1
        weight *= torch.block_diag(*[torch.ones(one.weight.shape[:2])] * 2)[..., None, None]
    return Convolution(weight, bias, True, groups)


class _Unit(nn.Module):
    """Stands in for a convolution, with a folded copy for each branch."""

    def __init__(self, by_branch: list[Convolution]) -> None:
        super().__init__()
        self._by_branch = by_branch

    def forward(self, *maps: Tensor, upsample: Sequence[Tensor] = (), branch: int = 0) -> Tensor:
        return self._by_branch[branch](*maps, upsample=upsample)


class _Residual(nn.Module):
    """Both branches run as one. The shortcuts and the merging are linear, and so are one too."""

    def __init__(self, block: MultiLevelResidual) -> None:
        super().__init__()
        self._firsts = _side_by_side(block.left_first, block.right_first, groups=1)
        self._seconds = _side_by_side(block.left_second, block.right_second, groups=2)
        self._last, merge = _folded(block.last), _folded(block.merge)
        first, second = block.left_first.conv.out_channels, block.left_second.conv.out_channels
        left, right, right_second = merge.weight.flatten(1).split(
            [first + second, first, second], 1
        )
        from_input, left_bias = _as_matrix(block.left_shortcut, 0)
        from_right, right_bias = _as_matrix(block.right_shortcut, first)
        right = right + right_second @ from_right
        parts = (left[:, :first], right, left[:, first:], right_second, left @ from_input)
        bias = merge.bias + left @ left_bias + right_second @ right_bias
        self._merge = Convolution(torch.cat(parts, 1)[..., None, None], bias, relu=True)

    def forward(self, *maps: Tensor) -> Tensor:
        firsts = self._firsts(*maps)
        return self._last(self._merge(firsts, self._seconds(firsts), *maps))


def _as_matrix(shortcut: Any, width: int) -> tuple[Tensor, Tensor]:
    """Write a shortcut as a matrix and a bias."""
    if isinstance(shortcut, nn.Identity):
        return torch.eye(width), torch.zeros(width)
    return shortcut.weight.flatten(1), shortcut.bias


class _Gate(nn.Module):
    """Stands in for an attention gate, with its sum and ReLU folded into a convolution."""

    def __init__(self, gate: AttentionGate) -> None:
        super().__init__()
        width, skip = gate.from_skip.out_channels, gate.from_skip
        self._from_below = _folded(gate.from_below)
        summing = torch.cat([skip.weight, torch.eye(width)[..., None, None]], 1)
        self._summed = Convolution(summing, skip.bias, relu=True)
        # A score for each channel, as spreading one over them all is far slower.
        bias: Any = gate.score.bias
        self._score = Convolution(
            gate.score.weight.repeat(width, 1, 1, 1), bias.repeat(width), False
        )

    def forward(self, skip: Tensor, below: Tensor) -> tuple[Tensor, Tensor]:
        signal = up(self._from_below(below))
        return self._score(self._summed(skip, signal)).sigmoid_().mul_(skip), signal
