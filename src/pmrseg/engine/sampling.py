"""Batches of random crops."""

import math
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from pmrseg.core.card import ModelCard
from pmrseg.core.errors import TrainingError
from pmrseg.core.example import Example
from pmrseg.core.options import TrainingOptions
from pmrseg.engine.augment import random_factor, vary_look
from pmrseg.engine.prepare import prepare, resize


class Sampler:
    """Holds the examples at the working scale. A step's batch depends on its number alone."""

    def __init__(
        self, examples: Iterable[Example], card: ModelCard, options: TrainingOptions
    ) -> None:
        self._options = options
        self._labels = len(card.classes) + 1
        # An image's channels, then each label's share of each pixel, so that one warp moves both.
        self._stacks: list[Tensor] = []
        self._spreads, weights = [], []
        self.label_pixels = torch.zeros(self._labels)
        for example in examples:
            image = prepare(example.picture, card.preprocessing)
            shares = self._shares(example.labels, image.shape[1:])
            self._stacks.append(torch.cat([image.half(), shares]))
            self._spreads.append(float(image.std(correction=0)))
            self.label_pixels += shares.sum((1, 2), dtype=torch.float32)
            weights.append(example.weight)
        if not weights:
            raise TrainingError("There is no image with a mask to learn from.")
        self._chances = np.array(weights) / sum(weights)

    def __len__(self) -> int:
        return len(self._stacks)

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        """(N, 3, S, S) images, and (N, 1 + classes, S, S) targets that are 0 off the image."""
        rng = np.random.default_rng([self._options.seed, step])
        images, targets = [], []
        for index in rng.choice(len(self), self._options.batch, p=self._chances):
            crop = self._crop(self._stacks[index], rng)
            image, target = crop[: -self._labels], crop[-self._labels :]
            images.append(vary_look(image, self._spreads[index], self._options.augmentation, rng))
            targets.append(target)
        return torch.stack(images), torch.stack(targets)

    def _shares(self, labels: np.ndarray, size: tuple[int, ...]) -> Tensor:
        if labels.max() >= self._labels:
            raise TrainingError(
                f"A mask has label {labels.max()}, but the model's last class is "
                f"{self._labels - 1}."
            )
        planes = (torch.from_numpy(labels == label)[None] for label in range(self._labels))
        return torch.cat([resize(plane.float(), size).half() for plane in planes])

    def _crop(self, stack: Tensor, rng: np.random.Generator) -> Tensor:
        side, by = self._options.crop_px, self._options.augmentation
        centre = [_random_centre(length, side, rng) for length in stack.shape[1:]]
        if rng.random() < by.warp_chance:
            angle, zoom = rng.uniform(0, 2 * math.pi), random_factor(by.zoom, rng)
            window_side = 2 * math.ceil(side * zoom / math.sqrt(2))
            cos, sin = (f(angle) * zoom * side / window_side for f in (math.cos, math.sin))
            matrix = torch.tensor([[[cos, -sin, 0], [sin, cos, 0]]])
            grid = F.affine_grid(matrix, [1, 1, side, side], align_corners=False)
            window = _window(stack, centre, window_side)
            crop = F.grid_sample(window[None], grid, align_corners=False)[0]
        else:
            crop = _window(stack, centre, side)
        crop = crop.flip([axis for axis in (1, 2) if rng.random() < 0.5])
        return crop.mT if rng.random() < 0.5 else crop


def _random_centre(length: int, side: int, rng: np.random.Generator) -> int:
    """Drawn a little past each edge and pushed back, so that edges are seen often enough."""
    low, high = sorted((side // 2, length - side // 2))
    return int(np.clip(rng.integers(low - side // 4, high + side // 4 + 1), low, high))


def _window(stack: Tensor, centre: list[int], side: int) -> Tensor:
    """A square around `centre`, zero where it leaves the image."""
    top, left = (position - side // 2 for position in centre)
    inside = stack[:, max(top, 0) : max(top + side, 0), max(left, 0) : max(left + side, 0)]
    window = torch.zeros(len(stack), side, side)
    window[:, max(-top, 0) :, max(-left, 0) :][:, : inside.shape[1], : inside.shape[2]] = inside
    return window
