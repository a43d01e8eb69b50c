"""Drawing batches of random, augmented crops."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pmrseg.core.errors import NoMemoryError
from pmrseg.inference.acceleration.device import CPU
from pmrseg.training.cache import ExampleCache
from pmrseg.training.intensity_augmentation import augment_intensity
from pmrseg.training.options import TrainingOptions
from pmrseg.training.spatial_augmentation import random_crop_transform, sample_crop


class Batch(NamedTuple):
    """The crops of one training step."""

    images: Tensor  # (N, 3, S, S)
    targets: Tensor  # (N, 1 + classes, S, S), and 0 off the image
    origins: list[tuple[int, np.ndarray]]  # each crop's place in the cache, and its transform


class Sampler:
    """Draws batches from a cache. A batch depends only on the cache and on its step's number."""

    def __init__(self, cache: ExampleCache, options: TrainingOptions) -> None:
        self._cache, self._options = cache, options

    def batch(self, step: int, device: torch.device = CPU) -> Batch:
        """Draw a step's crops, and augment them on the device."""
        cache, options = self._cache, self._options
        rng = np.random.default_rng([options.seed, step])
        side, label_count = options.crop_px, len(cache.label_pixels)
        images, targets, origins = [], [], []
        for index in rng.choice(len(cache.examples), options.batch, p=cache.probabilities):
            example = cache.examples[index]
            point, shape = example.centres.draw(rng), example.maps.shape[1:]
            transform = random_crop_transform(shape, side, options.augmentation, rng, point)
            crop = sample_crop(transform, example.maps, side, device)
            image, target = crop[:-label_count], crop[-label_count:]
            images.append(augment_intensity(image, example.deviation, options.augmentation, rng))
            targets.append(target)
            origins.append((int(index), transform))
        return Batch(torch.stack(images), torch.stack(targets), origins)

    def shrink(self, least_px: int) -> None:
        """Make later batches need less memory: first fewer crops, then smaller ones."""
        batch, side = self._options.batch, self._options.crop_px
        if batch > 2:
            self._options = self._options.model_copy(update={"batch": max(2, batch // 2)})
        elif side // 2 >= least_px:
            self._options = self._options.model_copy(update={"crop_px": side // 2})
        else:
            raise NoMemoryError("There is not enough memory to train, even on the smallest batch.")
