"""Test-time augmentation: averaging a network's logits over flips and turns of the image."""

import torch
from torch import Tensor, nn

from pmrseg.inference.acceleration.layout import memory_format

FLIP_AXES: tuple[list[int], ...] = ([], [2], [3], [2, 3])


def mean_logits(network: nn.Module, images: Tensor, views: int) -> Tensor:
    """Average the logits of (N, C, H, W) images over 1 view, 4 flips, or those and 4 turns."""
    if views == 8:
        return (mean_logits(network, images, 4) + mean_logits(network, images.mT, 4).mT) / 2
    if views == 1:
        return network(images.contiguous(memory_format=memory_format(images.device))).float()
    flipped = torch.cat([images.flip(axes) for axes in FLIP_AXES])
    logits = mean_logits(network, flipped, 1).chunk(4)
    restored = [each.flip(axes) for each, axes in zip(logits, FLIP_AXES, strict=True)]
    return torch.stack(restored).mean(0)
