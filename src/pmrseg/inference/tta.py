"""Averaging a network's answers over an image's mirrorings."""

import torch
from torch import Tensor, nn

MIRRORS: tuple[list[int], ...] = ([], [2], [3], [2, 3])


def mean_logits(network: nn.Module, images: Tensor, views: int) -> Tensor:
    """For (N, C, H, W) images as they are, their 4 mirrorings, or those and 4 quarter turns."""
    if views == 8:
        return (mean_logits(network, images, 4) + mean_logits(network, images.mT, 4).mT) / 2
    if views == 1:
        return network(images.contiguous(memory_format=torch.channels_last)).float()
    found = mean_logits(network, torch.cat([images.flip(axes) for axes in MIRRORS]), 1)
    undone = [each.flip(axes) for each, axes in zip(found.chunk(4), MIRRORS, strict=True)]
    return torch.stack(undone).mean(0)
