"""Where in an example its crops are taken."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pmrseg.imaging.margins import Box
from pmrseg.masks.example import IGNORE_LABEL, Example

_KEPT = 512


@dataclass(frozen=True)
class Spots:
    """Points as (x, y), from 0 to 1 across the framed picture."""

    focus: float  # the share of crops that go to `telling`
    telling: np.ndarray  # a person's corrections, or else the objects
    known: np.ndarray  # the approved part, unless that is all of the picture

    @classmethod
    def of(cls, example: Example, box: Box, focus: float) -> Self:
        known, nowhere = example.labels[box] != IGNORE_LABEL, np.empty((0, 2))
        telling = example.objects if example.corrected is None else example.corrected
        return cls(
            focus,
            _points(telling[box]) if focus else nowhere,
            nowhere if known.all() else _points(known),
        )

    def draw(self, rng: np.random.Generator) -> np.ndarray | None:
        """None for anywhere."""
        points = self.telling if len(self.telling) and rng.random() < self.focus else self.known
        return rng.choice(points) if len(points) else None


def _points(chosen: np.ndarray) -> np.ndarray:
    pixels = np.flatnonzero(chosen)
    pixels = np.random.default_rng(0).choice(pixels, min(_KEPT, len(pixels)), replace=False)
    rows, columns = np.divmod(pixels, chosen.shape[1])
    return np.column_stack([columns / chosen.shape[1], rows / chosen.shape[0]])
