"""Averaging a network's answers over an image's mirrorings."""

import torch
from torch import Tensor, nn

_MIRRORS: tuple[list[int], ...] = ([], [1], [2], [1, 2])


def mean_logits(network: nn.Module, image: Tensor, views: int) -> Tensor:
    """For a (C, H, W) image as it is, its 4 mirrorings, or those and their 4 quarter turns."""
    if views == 8:
        return (mean_logits(network, image, 4) + mean_logits(network, image.mT, 4).mT) / 2
    mirrors = _MIRRORS[:views]
    batch = torch.stack([image.flip(axes) for axes in mirrors])
    found = network(batch.contiguous(memory_format=torch.channels_last)).float()
    undone = [logits.flip(axes) for logits, axes in zip(found, mirrors, strict=True)]
    return torch.stack(undone).mean(0)
