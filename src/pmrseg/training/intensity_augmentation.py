"""Intensity augmentation: random changes of light, colour and sharpness."""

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
    """Draw a factor between 1/largest and largest, as often below 1 as above."""
    return float(largest ** rng.uniform(-1, 1))


def augment_intensity(
    image: Tensor, deviation: float, limits: Augmentation, rng: np.random.Generator
) -> Tensor:
    """Vary a (1 or 3, H, W) crop, and give it as (3, H, W). `deviation` is its whole image's."""
    if limits.blur_px and rng.random() < _DEGRADE_CHANCE:
        image = _blur(image, rng.uniform(0.3, 1) * limits.blur_px)
    image = image.sign() * image.abs() ** random_factor(limits.gamma, rng)
    if len(image) == 3:
        image = torch.einsum("ij,jhw->ihw", _hue_and_saturation(limits, rng).to(image), image)
        image += torch.from_numpy(rng.uniform(-1, 1, (3, 1, 1)) * limits.tint * deviation).to(image)
    image = image * random_factor(limits.gain, rng) + rng.uniform(-1, 1) * limits.offset * deviation
    if limits.noise and rng.random() < _DEGRADE_CHANCE:
        noise = torch.from_numpy(rng.standard_normal(image.shape, dtype=np.float32)).to(image)
        image = image + noise * (rng.random() * limits.noise * deviation)
    return image.expand(3, -1, -1)


def _hue_and_saturation(limits: Augmentation, rng: np.random.Generator) -> Tensor:
    """Draw a change of hue and saturation: a turn about the grey axis, and a stretch from it."""
    angle = 2 * math.pi * limits.hue * rng.uniform(-1, 1)
    turned = math.cos(angle) * (torch.eye(3) - _GREY) + math.sin(angle) * _QUARTER_TURN
    return _GREY + random_factor(limits.saturation, rng) * turned


def _blur(image: Tensor, sigma: float) -> Tensor:
    line = torch.exp(-0.5 * (torch.arange(-3, 4) / sigma) ** 2)
    kernel = (line / line.sum()).to(image).repeat(len(image), 1, 1, 1)
    padded = F.pad(image[None], (3, 3, 3, 3), mode="replicate")
    across = F.conv2d(padded, kernel, groups=len(image))
    return F.conv2d(across, kernel.view(len(image), 1, -1, 1), groups=len(image))[0]
