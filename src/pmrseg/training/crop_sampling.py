"""Choosing where in an example a crop is taken, with oversampling of the foreground."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pmrseg.imaging.margins import Box
from pmrseg.masks.example import IGNORE_LABEL, Example

_KEPT_POINTS = 512


@dataclass(frozen=True)
class CropCentres:
    """Points that a crop should hold, as (x, y) from 0 to 1 across the framed picture."""

    focus: float  # the share of crops that go to the foreground
    foreground: np.ndarray  # a person's corrections, or else the objects
    labelled: np.ndarray  # the approved part, unless that is all of the picture

    @classmethod
    def of(cls, example: Example, box: Box, focus: float) -> Self:
        """Sample the points of the part of an example that lies in `box`."""
        labelled, nowhere = example.labels[box] != IGNORE_LABEL, np.empty((0, 2))
        foreground = example.objects if example.corrected is None else example.corrected
        return cls(
            focus,
            _points(foreground[box]) if focus else nowhere,
            nowhere if labelled.all() else _points(labelled),
        )

    @property
    def nbytes(self) -> int:
        """The memory that the points take."""
        return self.foreground.nbytes + self.labelled.nbytes

    def draw(self, rng: np.random.Generator) -> np.ndarray | None:
        """Draw a point for a crop to hold, or None if the crop may lie anywhere."""
        if len(self.foreground) and rng.random() < self.focus:
            return rng.choice(self.foreground)
        return rng.choice(self.labelled) if len(self.labelled) else None


def _points(chosen: np.ndarray) -> np.ndarray:
    pixels = np.flatnonzero(chosen)
    pixels = np.random.default_rng(0).choice(pixels, min(_KEPT_POINTS, len(pixels)), replace=False)
    rows, columns = np.divmod(pixels, chosen.shape[1])
    return np.column_stack([columns / chosen.shape[1], rows / chosen.shape[0]])
