"""Fitting a model and its training to a user's images: channels, units, scale and rate."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
import scipy
import torch

from pmrseg.imaging.intensity import is_bright_field
from pmrseg.inference.normalisation import thinned
from pmrseg.inference.preprocessing import prepare
from pmrseg.masks.example import Example, ReadExamples
from pmrseg.models.card import SMALLEST_ZOOM, ModelCard, Preprocessing
from pmrseg.nets import Network
from pmrseg.training.cache import ExampleCache
from pmrseg.training.options import Augmentation, TrainingOptions
from pmrseg.training.sampling import Sampler

# From the first Dice to the second, the learning rate falls to this share of itself.
_POOR_DICE, _GOOD_DICE, _LOWEST_RATE_SHARE = 0.6, 0.85, 0.03
_OBJECT_PX = 48  # a few of these fit in a crop, and their edges are still sharp
_LARGE_OBJECT = 1 / 12  # of the picture's longer side
_PROBE_PX = 256


@torch.no_grad()
def initial_dice(
    network: Network, card: ModelCard, examples: Sequence[Example], labels: Sequence[int] | None
) -> float:
    """Score a network on the CPU on a few crops, at finding objects of any class.

    If `labels` are given, only the objects of those classes count, unless there are none.
    """
    side = card.preprocessing.field_px if card.preprocessing.framing == "square" else None
    options = TrainingOptions(
        steps=1, batch=8, crop_px=side or _PROBE_PX, focus=0.5, augmentation=Augmentation()
    )
    cases: list[ReadExamples] = [partial(list, [example]) for example in examples]
    images, targets, _ = Sampler(ExampleCache(cases, card, options), options).batch(0)
    counted, wanted = targets.sum(1), targets[:, 1:].sum(1)
    if labels and targets[:, labels].any():
        wanted = targets[:, labels].sum(1)
        counted = targets[:, 0] + wanted
    found = (network.eval()(images).amax(1) > 0) * counted
    return float(2 * (found * wanted).sum() / (found + wanted).sum().clamp(min=1))


def with_adapted_rate(options: TrainingOptions, dice: float) -> TrainingOptions:
    """Lower the learning rate for a model whose initial Dice is high.

    A high rate on a few cases undoes what a good model knows, and a low one teaches a poor one
    nothing.
    """
    closeness = min(1, max(0, (dice - _POOR_DICE) / (_GOOD_DICE - _POOR_DICE)))
    rate = options.learning_rate * _LOWEST_RATE_SHARE**closeness
    return options.model_copy(update={"learning_rate": rate, "frozen_norms": closeness > 0.6})


def with_their_colour(settings: Preprocessing, examples: Sequence[Example]) -> Preprocessing:
    """Let a grey model take colour, if the examples have any."""
    for example in examples:
        if np.ptp(np.atleast_3d(thinned(example.picture)), axis=2).any():
            return settings.model_copy(update={"colour": "rgb"})
    return settings


def for_new_task(examples: Sequence[Example], patch: int, old: Preprocessing) -> Preprocessing:
    """Choose the units and the working scale for a task, from examples that have objects."""
    settings = _intensity_for(examples, old)
    widths = np.array([_thickness(example.objects) for example in examples])
    scale = math.sqrt(patch) * min(1, _OBJECT_PX / np.median(widths))
    if np.median(widths / [max(example.labels.shape) for example in examples]) < _LARGE_OBJECT:
        return settings.model_copy(update={"zoom": max(SMALLEST_ZOOM, round(scale, 2))})
    # Large objects are photographed whole, at any resolution, so the field sets their scale.
    probe = settings.model_copy(update={"field_px": _PROBE_PX})
    scales = [prepare(each.picture, probe).shape[1] / len(each.labels) for each in examples]
    seen = np.median(widths * scales) / np.median(widths)
    return settings.model_copy(update={"field_px": max(32, round(_PROBE_PX * scale / seen))})


def _intensity_for(examples: Sequence[Example], old: Preprocessing) -> Preprocessing:
    if all(example.units.name == "HU" for example in examples):
        return Preprocessing(intensity="hounsfield")
    samples = [np.atleast_3d(thinned(example.picture)) for example in examples]
    if old.dark_background or old.negative:
        # Its features expect bright objects. The choice is made once, as a wrong one ruins a mask.
        bright = all(is_bright_field(sample.T.reshape(sample.shape[2], -1)) for sample in samples)
        return Preprocessing(intensity="range", negative=bright)
    return Preprocessing(intensity="standard")


def classes_keep_sides(examples: Sequence[Example]) -> bool:
    """Say whether two classes always lie the same way round, as the left and right lung do."""
    offsets = defaultdict(list)  # for each pair of labels, in thicknesses of the objects
    for example in examples:
        labels = example.labels * example.objects
        present = np.unique(labels[labels > 0]).tolist()
        centres = np.array(scipy.ndimage.center_of_mass(labels > 0, labels, present))
        for one, other in itertools.combinations(range(len(present)), 2):
            offset = (centres[other] - centres[one]) / _thickness(labels > 0)
            offsets[present[one], present[other]].append(offset)
    for pair in offsets.values():
        if np.linalg.norm(np.mean(pair, 0)) > max(1, 0.9 * np.linalg.norm(pair, axis=1).mean()):
            return True
    return False


def _thickness(objects: np.ndarray) -> float:
    """Give four times the area over the outline: a disc's diameter, or twice a line's width."""
    steps = sum(np.count_nonzero(np.diff(np.pad(objects, 1), axis=axis)) for axis in (0, 1))
    return 16 / math.pi * np.count_nonzero(objects) / steps
