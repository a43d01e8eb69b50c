"""What one mask holds, in a few numbers, so that a whole set can be judged without its pixels."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from pmrseg.core.case import Case
from pmrseg.imaging.scan import Scan
from pmrseg.io.masks.meaning import Encoding, StoredMask
from pmrseg.io.masks.soft_edges import Texture

_FINEST_ANATOMY_MM = 0.05


@dataclass(frozen=True)
class Census:
    """The values of one mask, and the signs of what they mean."""

    encoding: Encoding
    pixels: Counter[int]  # by stored value
    border: Counter[int]  # the same, along the edges of its planes
    texture: Texture
    is_anatomy: bool  # its image has a place in a patient
    is_from_cellpose: bool

    @classmethod
    def of(cls, stored: StoredMask, mask: Case, image: Scan) -> Self:
        """Count a mask that was read."""
        values, encoding = stored.values, stored.encoding
        pixels = count_values(values)
        border = count_values(values[..., [0, -1], :]) + count_values(values[..., [0, -1]])
        if encoding.meaning or encoding.palette:
            texture = Texture(frozenset(pixels), is_soft=False)
        elif encoding.has_fractions:
            texture = Texture(frozenset([0, 255]), is_soft=True)
        else:
            texture = Texture.of(values, pixels)
        pixel_mm = image.mask_spacing_mm[-1] or 0
        is_anatomy = bool(image.directions) and pixel_mm > _FINEST_ANATOMY_MM
        return cls(encoding, pixels, border, texture, is_anatomy, "_cp_masks" in mask.name)


def count_values(values: np.ndarray) -> Counter[int]:
    """Count the pixels of each value, one plane at a time so as to need little memory."""
    counts: Counter[int] = Counter()
    for index in np.ndindex(values.shape[:-2]):
        marked = values[index][values[index] != 0]
        found, numbers = np.unique(marked, return_counts=True)
        counts.update(dict(zip(found.tolist(), numbers.tolist(), strict=True)))
    counts[0] = values.size - counts.total()
    return +counts
