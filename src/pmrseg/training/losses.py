"""Both papers' losses.

Logits are (N, classes, H, W). Targets are (N, 1 + classes, H, W) shares of each label, and a
pixel whose shares are all 0 is ignored. With one class, cross-entropy is the papers' BCE.
"""

import math

from torch import Tensor

from pmrseg.nets.base import with_background

_SMOOTH = 1e-5
_EMPTY_CROP_SMOOTH = 0.002  # for each pixel of a crop


def bce_and_dice(logits: Tensor, targets: Tensor, by_crop: bool = False) -> Tensor:
    """Compute PMR-Net's loss: half the cross-entropy in bits, plus Dice with squared terms."""
    log_probabilities = with_background(logits).log_softmax(1)
    found, wanted = log_probabilities[:, 1:].exp() * targets.sum(1, keepdim=True), targets[:, 1:]
    pixels: tuple[int, ...] = (0, 2, 3)
    smooth = 0.0
    if by_crop:  # a little more in both terms lets an empty crop be right
        pixels, smooth = (2, 3), _EMPTY_CROP_SMOOTH * found[0, 0].numel()
    sizes = (found.square() + wanted.square()).sum(pixels)
    dice = (2 * (found * wanted).sum(pixels) + smooth) / (sizes + smooth + _SMOOTH)
    return 0.5 * _cross_entropy(log_probabilities, targets) / math.log(2) + 1 - dice.mean()


def weighted_bce(logits: Tensor, targets: Tensor, label_pixels: Tensor) -> Tensor:
    """Compute PolyRes-Net's loss, in which a label weighs the inverse square root of its area."""
    weights = label_pixels.to(targets).clamp(min=1).rsqrt()[:, None, None]
    return _cross_entropy(with_background(logits).log_softmax(1), targets * weights)


def _cross_entropy(log_probabilities: Tensor, targets: Tensor) -> Tensor:
    return -(log_probabilities * targets).sum() / targets.sum().clamp(min=_SMOOTH)
