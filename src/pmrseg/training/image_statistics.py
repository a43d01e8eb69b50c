"""What a model's card remembers of the images that it learned from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from pmrseg.masks.example import Example, evenly_spread
from pmrseg.models.card import ModelCard
from pmrseg.models.domain_shift import cluster_domains
from pmrseg.models.image_features import image_features

_KEPT_DOMAINS = 40
_PLANES_A_STACK = 8


@dataclass(frozen=True)
class ImageStatistics:
    """The image features of some pictures, and the typical width of the objects in each."""

    features: list[np.ndarray]
    object_widths: list[float]  # in pixels

    @classmethod
    def of(cls, examples: Sequence[Example]) -> Self:
        """Measure one case's examples. A few planes stand for a stack."""
        most = _PLANES_A_STACK if examples[0].stack else len(examples)
        with_objects = [example for example in examples if example.objects.any()]
        return cls(
            [image_features(each.picture, each.units) for each in evenly_spread(examples, most)],
            [object_width(example.objects) for example in evenly_spread(with_objects, most)],
        )

    @classmethod
    def pooled(cls, many: Sequence[Self]) -> Self:
        """Join the statistics of several cases."""
        return cls(
            [features for each in many for features in each.features],
            [width for each in many for width in each.object_widths],
        )

    def noted_on(self, card: ModelCard) -> ModelCard:
        """Copy a card, with these images' domains and object size."""
        domains = (*card.domains, *cluster_domains(self.features))[-_KEPT_DOMAINS:]
        width = card.object_px
        if self.object_widths and card.preprocessing.field_px is None:
            width = round(float(np.median(self.object_widths)), 1)
        return card.model_copy(update={"domains": domains, "object_px": width})


def object_width(labels: np.ndarray) -> float:
    """Give the diameter of a disc with the median object's area."""
    objects, _ = scipy.ndimage.label(labels)
    return float(2 * np.sqrt(np.median(np.bincount(objects[objects > 0])[1:]) / np.pi))
