"""Spatial augmentation: random square crops that are turned, flipped and zoomed.

A transform is a 2x3 matrix from a crop's (x, y, 1) to its image's (x, y). Both run from -1 to 1.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from pmrseg.inference.acceleration.device import CPU
from pmrseg.training.intensity_augmentation import random_factor
from pmrseg.training.options import Augmentation

_SLIGHT = 1 / 12  # of a half turn


def random_crop_transform(
    shape: Sequence[int],
    side: int,
    limits: Augmentation,
    rng: np.random.Generator,
    point: np.ndarray | None = None,
) -> np.ndarray:
    """Draw the transform of a crop of an (H, W) image.

    Unless it is warped, the crop's pixels are the very pixels of the image.
    `point` is an (x, y) for the crop to hold, from 0 to 1 across the image.
    """
    axes = np.eye(2) if limits.upright else np.diag(rng.choice([-1.0, 1.0], 2))[rng.permutation(2)]
    if rng.random() < limits.warp_chance:
        angle, stretch = rng.uniform(0, 2 * math.pi), math.sqrt(random_factor(limits.stretch, rng))
        angle = (angle - math.pi) * _SLIGHT if limits.upright else angle
        turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        axes = random_factor(limits.zoom, rng) * np.diag([stretch, 1 / stretch]) @ turn @ axes
    size = np.array(shape[::-1])
    corner = np.array([_random_start(length, side, limits.overhang, rng) for length in size])
    if point is not None:
        near = np.round(point * size - rng.uniform(0.25, 0.75, 2) * side)
        corner = near.clip(np.minimum(0, size - side), np.maximum(0, size - side))
    return np.column_stack([axes * side / size[:, None], (2 * corner + side) / size - 1])


def sample_crop(
    transform: np.ndarray, maps: Tensor, side: int, device: torch.device = CPU
) -> Tensor:
    """Resample (C, H, W) maps as (C, side, side) float32, with zeros where the crop leaves them."""
    # Only the window that the crop reaches is converted, so a step's time ignores the image's size.
    size = np.array(maps.shape[:0:-1])
    pixels = transform * size[:, None] / 2
    centre, reach = pixels[:, 2] + size / 2, np.abs(pixels[:, :2]).sum(1) + 1
    start = np.floor(centre - reach).clip(0, size - 1).astype(int)
    stop = np.ceil(centre + reach).clip(start + 1, size).astype(int)
    window = maps[None, :, start[1] : stop[1], start[0] : stop[0]].to(device).float()
    pixels[:, 2] = centre - (start + stop) / 2
    matrix = torch.from_numpy(2 * pixels / (stop - start)[:, None]).float().to(device)
    grid = F.affine_grid(matrix[None], [1, 1, side, side], align_corners=False)
    return F.grid_sample(window, grid, align_corners=False)[0]


def _random_start(length: int, side: int, overhang: float, rng: np.random.Generator) -> int:
    """Draw a start a little past either edge and push it back, so that edges are seen enough."""
    low, high = sorted((0, length - side))
    past, allowed = side // 4, round(overhang * side)
    return int(np.clip(rng.integers(low - past, high + past + 1), low - allowed, high + allowed))
