"""Random changes of light, colour and sharpness."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from pmrseg.training.options import Augmentation

_DEGRADE_CHANCE = 0.2
_GREY = torch.full((3, 3), 1 / 3)
_QUARTER_TURN = torch.tensor([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / math.sqrt(3)


def random_factor(largest: float, rng: np.random.Generator) -> float:
    """A factor between 1/largest and largest, as often below 1 as above."""
    return float(largest ** rng.uniform(-1, 1))


def vary_look(image: Tensor, spread: float, by: Augmentation, rng: np.random.Generator) -> Tensor:
    """A (1 or 3, H, W) crop as a varied (3, H, W) one. `spread` is its image's deviation."""
    if by.blur_px and rng.random() < _DEGRADE_CHANCE:
        image = _blur(image, rng.uniform(0.3, 1) * by.blur_px)
    image = image.sign() * image.abs() ** random_factor(by.gamma, rng)
    if len(image) == 3:
        image = torch.einsum("ij,jhw->ihw", _hue_and_saturation(by, rng).to(image), image)
        image += torch.from_numpy(rng.uniform(-1, 1, (3, 1, 1)) * by.tint * spread).to(image)
    image = image * random_factor(by.gain, rng) + rng.uniform(-1, 1) * by.offset * spread
    if by.noise and rng.random() < _DEGRADE_CHANCE:
        noise = torch.from_numpy(rng.standard_normal(image.shape, dtype=np.float32)).to(image)
        image = image + noise * (rng.random() * by.noise * spread)
    return image.expand(3, -1, -1)


def _hue_and_saturation(by: Augmentation, rng: np.random.Generator) -> Tensor:
    """HSV's changes as a matrix: a turn about the grey axis, and a stretch away from it."""
    angle = 2 * math.pi * by.hue * rng.uniform(-1, 1)
    turned = math.cos(angle) * (torch.eye(3) - _GREY) + math.sin(angle) * _QUARTER_TURN
    return _GREY + random_factor(by.saturation, rng) * turned


def _blur(image: Tensor, sigma: float) -> Tensor:
    line = torch.exp(-0.5 * (torch.arange(-3, 4) / sigma) ** 2)
    kernel = (line / line.sum()).to(image).expand(len(image), 1, 1, -1)
    padded = F.pad(image[None], (3, 3, 3, 3), mode="replicate")
    return F.conv2d(F.conv2d(padded, kernel, groups=len(image)), kernel.mT, groups=len(image))[0]
