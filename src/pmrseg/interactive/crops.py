"""A box of a picture, as the square that the click network sees."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy
from PIL import Image

from pmrseg.imaging.margins import Box
from pmrseg.interactive.clicks import Click
from pmrseg.interactive.prompts import SIDE, Spot, distance_from

LEAST_PX = 32
_ROOM = 1.6  # a box's side, over its object's
_THIN = 16  # a box is at most this many radii wide, so that a vessel is seen in part
_LONGEST_ASPECT = 1.3
_SAMPLES = 3 * SIDE  # a larger box is thinned first, so that time ignores the picture's size


@dataclass(frozen=True, eq=False)
class CloseUp:
    shape: np.ndarray  # the picture's (H, W)
    start: np.ndarray
    sides: np.ndarray
    partial: bool = False  # it shows a piece of something long and thin

    @classmethod
    def at(cls, shape: np.ndarray, centre: np.ndarray, sides: np.ndarray | float) -> Self:
        """Moved and cut to lie on the picture."""
        fitted = np.minimum(np.maximum(np.round(sides), LEAST_PX), shape).astype(int)
        return cls(shape, np.round(centre - fitted / 2).clip(0, shape - fitted).astype(int), fitted)

    @property
    def box(self) -> Box:
        (top, left), (bottom, right) = self.start, self.start + self.sides
        return slice(top, bottom), slice(left, right)

    @property
    def whole(self) -> bool:
        return bool((self.sides == self.shape).all())

    def thinned(self, array: np.ndarray) -> np.ndarray:
        down, across = np.maximum(self.sides // _SAMPLES, 1)
        return array[self.box][down // 2 :: down, across // 2 :: across]

    def of(self, array: np.ndarray, convert: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """(channels, SIDE, SIDE) of an (H, W) or (H, W, channels) array's converted values."""
        planes = np.moveaxis(np.atleast_3d(convert(self.thinned(array))), -1, 0)
        return np.stack([resized(plane, (SIDE, SIDE)) for plane in planes])

    def holds(self, click: Click) -> bool:
        offset = click[:2] - self.start
        return bool(((offset >= 0) & (offset < self.sides)).all())

    def spot(self, click: Click, label: int) -> Spot:
        row, column = (click[:2] - self.start + 0.5) * SIDE / self.sides - 0.5
        return float(row), float(column), click.label == label

    def around(self, region: np.ndarray, spot: Spot, least: float = 0) -> Self:
        """A better box for the (SIDE, SIDE) region, and for the spot, that are seen in this one.

        It is at `least` that share of this one's width.
        """
        cell = self.sides / SIDE
        cells = np.vstack([np.argwhere(region), spot[:2]])
        low, high = cells.min(0), cells.max(0) + 1
        # Where the region is cut off, there is more of it.
        low = np.where((low <= 0) & (self.start > 0), -SIDE / 4, low)
        high = np.where((high >= SIDE) & (self.start + self.sides < self.shape), 1.25 * SIDE, high)
        sides = _ROOM * (high - low) * cell
        sides = np.maximum(sides, sides.max() / _LONGEST_ASPECT)
        radius = scipy.ndimage.distance_transform_edt(np.pad(region, 1), cell).max()
        gap = distance_from(spot).min(where=region, initial=SIDE) * cell.max()
        if sides.max() > (widest := max(_THIN * radius, 4 * gap)):
            centre = self.start + np.add(spot[:2], 0.5) * cell
            return replace(self.at(self.shape, centre, widest), partial=True)
        sides = np.maximum(sides, least * self.sides.min())
        return self.at(self.shape, self.start + (low + high) / 2 * cell, sides)

    def is_like(self, other: Self) -> bool:
        corners = np.array([other.start, other.start + other.sides])
        moved = corners - [self.start, self.start + self.sides]
        return bool((abs(moved) <= 0.12 * self.sides).all())


def resized(plane: np.ndarray, shape: tuple[int, int] | np.ndarray) -> np.ndarray:
    image = Image.fromarray(np.ascontiguousarray(plane, np.float32))
    return np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR))
