"""What peers do with the same images and time. Each gives a function from picture to labels.

Pictures are shrunk to `longest` pixels, as a user of those tools would have to do by hand.
"""

import time
from functools import partial

import numpy as np
import torch
from peer_networks import nnunet
from PIL import Image
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier
from torch.nn import functional as F

from pmrseg.inference.acceleration.device import fastest_dtype
from pmrseg.masks.example import IGNORE_LABEL

_FOREST_PIXELS = 100_000
_TREES = 48


def _shrunk(longest, pixels, resample=Image.Resampling.BILINEAR):
    image = Image.fromarray(pixels)
    image.thumbnail((longest, longest), resample, reducing_gap=None)
    return np.array(image)


def _labels_of(probabilities, shape):
    return F.interpolate(probabilities[None], shape, mode="bilinear")[0].max(0).indices.numpy()


def forest(examples, seconds, longest):
    """Train a random forest as ilastik does, until it has enough trees or the time is up."""
    small = partial(_shrunk, longest)

    def features(picture):
        return multiscale_basic_features(small(picture), channel_axis=-1)

    deadline, rng, rows, targets = time.monotonic() + seconds, np.random.default_rng(0), [], []
    for example in examples:
        labels = small(example.labels, Image.Resampling.NEAREST)
        known = rng.permutation(np.argwhere(labels != IGNORE_LABEL))
        chosen = tuple(known[: _FOREST_PIXELS // len(examples)].T)
        rows.append(features(example.picture)[chosen])
        targets.append(labels[chosen])
    trees = RandomForestClassifier(0, warm_start=True, n_jobs=-1, random_state=0)
    while trees.n_estimators < _TREES and time.monotonic() < deadline:
        trees.n_estimators += 4
        trees.fit(np.concatenate(rows), np.concatenate(targets))

    def predict(picture):
        found = features(picture)
        probabilities = trees.predict_proba(found.reshape(-1, found.shape[2]))
        return _labels_of(
            torch.tensor(probabilities.T).unflatten(1, found.shape[:2]), picture.shape[:2]
        )

    return predict


def unet(examples, seconds, longest, side=128):
    """Train nnU-Net's network on flipped crops. Adam gets further in a minute than its SGD."""
    small = partial(_shrunk, longest)

    def tensor(picture):
        pixels = torch.tensor(small(picture)).permute(2, 0, 1).float()
        pixels = (pixels - pixels.mean((1, 2), True)) / pixels.std((1, 2), keepdim=True)
        return F.pad(pixels, (0, -pixels.shape[2] % 32, 0, -pixels.shape[1] % 32))

    started, rng, data = time.monotonic(), np.random.default_rng(0), []
    torch.manual_seed(0)
    for example in examples:
        image, shrunk = tensor(example.picture), small(example.labels, Image.Resampling.NEAREST)
        labels = torch.full(image.shape[1:], IGNORE_LABEL)
        labels[: shrunk.shape[0], : shrunk.shape[1]] = torch.tensor(shrunk)
        known = shrunk != IGNORE_LABEL
        data.append((image, labels, np.argwhere(known), np.argwhere(known & (shrunk > 0))))
    count = 1 + max(int(labels[labels != IGNORE_LABEL].max()) for _, labels, *_ in data)
    network = nnunet(stages=6, labels=count).to(memory_format=torch.channels_last)
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    autocast = torch.autocast("cpu", enabled=fastest_dtype(torch.device("cpu")) == torch.bfloat16)

    def crop(on_object):
        image, labels, labelled, foreground = data[rng.integers(len(data))]
        centre = rng.choice(foreground if on_object and len(foreground) else labelled)
        top, left = np.clip(centre - side // 2, 0, np.array(labels.shape) - side)
        flips = [axis for axis in (-1, -2) if rng.random() < 0.5]
        return [x[..., top : top + side, left : left + side].flip(flips) for x in (image, labels)]

    while time.monotonic() < started + seconds:
        left = max(0, 1 - (time.monotonic() - started) / seconds)
        optimiser.param_groups[0]["lr"] = 1e-3 * left**0.9
        images, labels = map(torch.stack, zip(crop(False), crop(True), strict=True))
        with autocast:
            logits = network(images.contiguous(memory_format=torch.channels_last)).float()
        probabilities = logits.softmax(1)[:, 1:] * (labels != IGNORE_LABEL)[:, None]
        wanted = torch.stack([labels == label for label in range(1, count)], 1)
        overlap = (probabilities * wanted).sum((0, 2, 3))
        dice = 2 * overlap / ((probabilities + wanted).sum((0, 2, 3)) + 1e-5)
        optimiser.zero_grad()
        (F.cross_entropy(logits, labels, ignore_index=IGNORE_LABEL) - dice.mean()).backward()
        optimiser.step()

    @torch.inference_mode()
    def predict(picture):
        height, width = small(picture).shape[:2]
        with autocast:
            logits = network(tensor(picture)[None])[0, :, :height, :width].float()
        return _labels_of(logits, picture.shape[:2])

    return predict
