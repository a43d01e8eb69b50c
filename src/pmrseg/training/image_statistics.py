"""What a model's card remembers of the images that it learned from."""

from collections.abc import Iterable, Iterator

import numpy as np
import scipy

from pmrseg.masks.example import Example
from pmrseg.models.card import ModelCard
from pmrseg.models.domain_shift import looks_among
from pmrseg.models.image_features import image_features

_KEPT_LOOKS = 40


class Survey:
    def __init__(self) -> None:
        self._traits: list[np.ndarray] = []
        self._widths: list[float] = []

    def watching(self, examples: Iterable[Example]) -> Iterator[Example]:
        for example in examples:
            self._traits.append(image_features(example.picture))
            if (objects := example.objects).any():
                self._widths.append(object_width(objects))
            yield example

    def noted_on(self, card: ModelCard) -> ModelCard:
        looks = (*card.looks, *looks_among(self._traits))[-_KEPT_LOOKS:]
        sized = self._widths and card.preprocessing.field_px is None
        width = round(float(np.median(self._widths)), 1) if sized else card.object_px
        return card.model_copy(update={"looks": looks, "object_px": width})


def object_width(labels: np.ndarray) -> float:
    """The diameter of a disc with the median object's area."""
    objects, _ = scipy.ndimage.label(labels)
    return float(2 * np.sqrt(np.median(np.bincount(objects[objects > 0])[1:]) / np.pi))
