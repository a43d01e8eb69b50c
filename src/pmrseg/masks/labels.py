"""Small questions about a mask's numbers."""

from typing import Literal

import numpy as np

from pmrseg.core.classes import MAX_CLASSES
from pmrseg.core.errors import ImageError

type LabelKind = Literal["classes", "instances"]


def values_in(mask: np.ndarray) -> set[int]:
    """List a mask's numbers, less the background's 0."""
    return set(np.unique(mask[mask != 0]).tolist())


def counts_objects(mask: np.ndarray) -> bool:
    """Say whether one mask alone has too many numbers for them to be classes."""
    return bool(mask.max() > MAX_CLASSES) and len(values_in(mask)) > MAX_CLASSES


def check_mask(mask: np.ndarray, shape: tuple[int, ...]) -> None:
    """Refuse an array that cannot be the mask of an image of this shape."""
    if mask.shape != shape or mask.dtype.kind not in "bui" or mask.min() < 0:
        raise ImageError(f"A mask of this image is whole numbers of shape {shape}.")
