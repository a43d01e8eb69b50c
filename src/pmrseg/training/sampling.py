"""Batches of random crops."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pmrseg.core.errors import NoMemoryError, TrainingError
from pmrseg.inference.acceleration.device import CPU
from pmrseg.inference.preprocessing import frame, prepare, resize
from pmrseg.masks.example import IGNORE_LABEL, Example
from pmrseg.models.card import ModelCard
from pmrseg.training.crop_sampling import Spots
from pmrseg.training.intensity_augmentation import vary_look
from pmrseg.training.options import TrainingOptions
from pmrseg.training.spatial_augmentation import random_view, seen_through


class Batch(NamedTuple):
    images: Tensor  # (N, 3, S, S)
    targets: Tensor  # (N, 1 + classes, S, S), and 0 off the image
    origins: list[tuple[int, np.ndarray]]  # each crop's example, and its view of that


class Sampler:
    """Holds the examples at the working scale. A step's batch depends on its number alone."""

    def __init__(
        self, examples: Iterable[Example], card: ModelCard, options: TrainingOptions
    ) -> None:
        self._options = self._asked = options
        self._labels = len(card.classes) + 1
        # An image's channels, then each label's share of each pixel, so that one warp moves both.
        self._stacks: list[Tensor] = []
        self._spreads, self._spots, weights = [], [], []
        self.label_pixels = torch.zeros(self._labels)
        for example in examples:
            box = frame(example.picture, card.preprocessing)
            image = prepare(example.picture[box], card.preprocessing)
            shares = self._shares(example.labels[box], image.shape[1:])
            self._stacks.append(torch.cat([image.half(), shares]))
            self._spreads.append(float(image.std(correction=0)))
            self._spots.append(Spots.of(example, box, options.focus))
            self.label_pixels += shares.sum((1, 2), dtype=torch.float32)
            weights.append(example.weight)
        if not weights:
            raise TrainingError("There is no image with a mask to learn from.")
        self._probabilities = np.array(weights) / sum(weights)

    def __len__(self) -> int:
        return len(self._stacks)

    def batch(self, step: int, device: torch.device = CPU) -> Batch:
        rng = np.random.default_rng([self._options.seed, step])
        images, targets, origins = [], [], []
        for index in rng.choice(len(self), self._options.batch, p=self._probabilities):
            stack, side = self._stacks[index], self._options.crop_px
            spot = self._spots[index].draw(rng)
            view = random_view(stack.shape[1:], side, self._options.augmentation, rng, spot)
            crop = seen_through(view, stack, side, device)
            image, target = crop[: -self._labels], crop[-self._labels :]
            images.append(vary_look(image, self._spreads[index], self._options.augmentation, rng))
            targets.append(target)
            origins.append((int(index), view))
        return Batch(torch.stack(images), torch.stack(targets), origins)

    def shrink(self, least_px: int) -> None:
        """Make later batches need less memory."""
        batch, side = self._options.batch, self._options.crop_px
        if batch == 2 and side // 2 < least_px:
            raise NoMemoryError("There is not enough memory to train, even on the smallest batch.")
        smaller = {"batch": max(2, batch // 2)} if batch > 2 else {"crop_px": side // 2}
        self._options = self._options.model_copy(update=smaller)

    def restore(self) -> None:
        self._options = self._asked

    def _shares(self, labels: np.ndarray, size: tuple[int, ...]) -> Tensor:
        if (last := labels.max(where=labels != IGNORE_LABEL, initial=0)) >= self._labels:
            raise TrainingError(
                f"A mask has label {last}, but the model's last class is {self._labels - 1}."
            )
        planes = (torch.from_numpy(labels == label)[None] for label in range(self._labels))
        return torch.cat([resize(plane.float(), size).half() for plane in planes])
