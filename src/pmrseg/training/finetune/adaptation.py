"""Fitting a model and its training to a user's images: channels, units, scale and rate."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import scipy
import torch

from pmrseg.imaging.hounsfield import AIR
from pmrseg.imaging.intensity import is_bright_field, robust_range, sample_stride
from pmrseg.inference.preprocessing import prepare
from pmrseg.masks.example import Example
from pmrseg.masks.labels import values_in
from pmrseg.models.card import ModelCard, Preprocessing
from pmrseg.nets import Network
from pmrseg.training.options import Augmentation, TrainingOptions
from pmrseg.training.sampling import Sampler

# From the first Dice to the second, the rate falls to this share of itself.
_NOVICE, _EXPERT, _GENTLEST = 0.6, 0.85, 0.03
_OBJECT_PX = 48  # a few of these fit in a crop, and their edges are still sharp
_LARGE_OBJECT = 1 / 12  # of the picture's longer side
_PROBE_PX = 256


@torch.no_grad()
def skill(network: Network, card: ModelCard, examples: Sequence[Example]) -> float:
    """How well a network on the CPU finds the objects of any class: its Dice on some crops."""
    side = card.preprocessing.field_px if card.preprocessing.framing == "square" else None
    options = TrainingOptions(
        steps=1, batch=8, crop_px=side or _PROBE_PX, focus=0.5, augmentation=Augmentation()
    )
    images, targets, _ = Sampler(examples, card, options).batch(0)
    found = (network.eval()(images).amax(1) > 0) * targets.sum(1)
    wanted = targets[:, 1:].sum(1)
    return float(2 * (found * wanted).sum() / (found + wanted).sum().clamp(min=1))


def as_gentle_as(skill: float, options: TrainingOptions) -> TrainingOptions:
    """A high rate on a few cases undoes what a good model knows, and a low one teaches nothing."""
    expertise = min(1, max(0, (skill - _NOVICE) / (_EXPERT - _NOVICE)))
    rate = options.rate * _GENTLEST**expertise
    return options.model_copy(update={"rate": rate, "frozen_norms": expertise > 0.6})


def with_their_colour(settings: Preprocessing, examples: Sequence[Example]) -> Preprocessing:
    coloured = any(np.ptp(np.atleast_3d(_thinned(each)), axis=2).any() for each in examples)
    return settings.model_copy(update={"colour": "rgb"}) if coloured else settings


def for_new_task(examples: Sequence[Example], patch: int, old: Preprocessing) -> Preprocessing:
    """From examples that have objects."""
    ranges = [robust_range(_thinned(example)) for example in examples]
    is_ct = all(low < AIR / 2 < 0 < high for low, high in ranges)
    settings = Preprocessing(intensity="hounsfield" if is_ct else "standard")
    if (old.dark_background or old.negative) and not is_ct:
        # Its features expect bright objects. The choice is made once, as a wrong one ruins a mask.
        values = (
            np.atleast_3d(_thinned(example)).T.reshape(example.picture[0, 0].size, -1)
            for example in examples
        )
        settings = Preprocessing(intensity="range", negative=all(map(is_bright_field, values)))
    widths = np.array([_thickness(example.objects) for example in examples])
    scale = math.sqrt(patch) * min(1, _OBJECT_PX / np.median(widths))
    if np.median(widths / [max(example.labels.shape) for example in examples]) < _LARGE_OBJECT:
        return settings.model_copy(update={"zoom": max(0.02, round(scale, 2))})
    # Large objects are photographed whole, at any resolution, so the field sets their scale.
    probe = settings.model_copy(update={"field_px": _PROBE_PX})
    scales = [prepare(each.picture, probe).shape[1] / len(each.labels) for each in examples]
    seen = np.median(widths * scales) / np.median(widths)
    return settings.model_copy(update={"field_px": max(32, round(_PROBE_PX * scale / seen))})


def classes_keep_sides(examples: Sequence[Example]) -> bool:
    """Whether two classes always lie the same way round, as the left and the right lung do."""
    offsets: dict[tuple[int, int], list[np.ndarray]] = {}
    for example in examples:
        labels = example.labels * example.objects
        present = sorted(values_in(labels))
        centres = np.array(scipy.ndimage.center_of_mass(labels > 0, labels, present))
        for (one, here), (other, there) in itertools.combinations(
            zip(present, centres, strict=True), 2
        ):
            offsets.setdefault((one, other), []).append((there - here) / _thickness(labels > 0))
    return any(
        np.linalg.norm(np.mean(pair, 0)) > max(1, 0.9 * np.linalg.norm(pair, axis=1).mean())
        for pair in offsets.values()
    )


def _thinned(example: Example) -> np.ndarray:
    stride = sample_stride(*example.labels.shape)
    return example.picture[::stride, ::stride]


def _thickness(objects: np.ndarray) -> float:
    """Four times the area over the outline: a disc's diameter, or twice a line's width."""
    steps = sum(np.count_nonzero(np.diff(np.pad(objects, 1), axis=axis)) for axis in (0, 1))
    return 16 / math.pi * np.count_nonzero(objects) / steps
