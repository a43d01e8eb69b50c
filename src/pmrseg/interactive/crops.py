"""The crop around a click: a box of the picture, resized to the square that the network sees."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy
from PIL import Image

from pmrseg.imaging.margins import Box
from pmrseg.interactive.clicks import Click
from pmrseg.interactive.prompts import SIDE, CropClick, distance_from

LEAST_PX = 32
_CONTEXT = 1.6  # a crop's side, over its object's
_MOST_RADII = 16  # a crop is at most this many of its object's radii wide, so a vessel is cut
_LONGEST_ASPECT = 1.3
_SAMPLES = 3 * SIDE  # a larger box is thinned first, so that time ignores the picture's size
_SAME_CROP = 0.12  # the share of its side by which a crop may move and still count as the same


@dataclass(frozen=True, eq=False)
class Crop:
    """A box of a picture. Its three arrays each hold a row and a column, in pixels."""

    picture_shape: np.ndarray
    start: np.ndarray
    sides: np.ndarray
    is_partial: bool = False  # it shows only a piece of something long and thin

    @classmethod
    def at(cls, picture_shape: np.ndarray, centre: np.ndarray, sides: np.ndarray | float) -> Self:
        """Make a crop around a centre, moved and cut so that it lies on the picture."""
        fitted = np.minimum(np.maximum(np.round(sides), LEAST_PX), picture_shape).astype(int)
        start = np.round(centre - fitted / 2).clip(0, picture_shape - fitted).astype(int)
        return cls(picture_shape, start, fitted)

    @property
    def box(self) -> Box:
        """The crop's rows and columns in the picture."""
        (top, left), (bottom, right) = self.start, self.start + self.sides
        return slice(top, bottom), slice(left, right)

    @property
    def is_whole(self) -> bool:
        """Whether the crop is all of the picture."""
        return bool((self.sides == self.picture_shape).all())

    def thinned(self, array: np.ndarray) -> np.ndarray:
        """Cut the crop from an array, keeping only as many pixels as resizing needs."""
        down, across = np.maximum(self.sides // _SAMPLES, 1)
        return array[self.box][down // 2 :: down, across // 2 :: across]

    def extract(self, array: np.ndarray, convert: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Cut the crop from an (H, W) or (H, W, C) array, and convert it to (C, SIDE, SIDE)."""
        channels = np.moveaxis(np.atleast_3d(convert(self.thinned(array))), -1, 0)
        return np.stack([resized(channel, (SIDE, SIDE)) for channel in channels])

    def holds(self, click: Click) -> bool:
        """Say whether a click lies in the crop."""
        offset = click.point - self.start
        return bool(((offset >= 0) & (offset < self.sides)).all())

    def locate(self, click: Click, label: int) -> CropClick:
        """Give a click in the crop's pixels. It is positive if it asks for `label`."""
        row, column = (click.point - self.start + 0.5) * SIDE / self.sides - 0.5
        return CropClick(float(row), float(column), click.label == label)

    def around(self, region: np.ndarray, click: CropClick, least_share: float = 0) -> Self:
        """Fit a new crop to a (SIDE, SIDE) region and a click, which are both seen in this one.

        The new crop is at least `least_share` of this one's width.
        """
        pixel_size, point = self.sides / SIDE, (click.row, click.column)
        pixels = np.vstack([np.argwhere(region), point])
        low, high = pixels.min(0), pixels.max(0) + 1
        # Where the region is cut off, there is more of it.
        low = np.where((low <= 0) & (self.start > 0), -SIDE / 4, low)
        has_more = self.start + self.sides < self.picture_shape
        high = np.where((high >= SIDE) & has_more, 1.25 * SIDE, high)
        sides = _CONTEXT * (high - low) * pixel_size
        sides = np.maximum(sides, sides.max() / _LONGEST_ASPECT)

        radius = scipy.ndimage.distance_transform_edt(np.pad(region, 1), pixel_size).max()
        gap = distance_from(click).min(where=region, initial=SIDE) * pixel_size.max()
        widest = max(_MOST_RADII * radius, 4 * gap)
        if sides.max() > widest:
            centre = self.start + np.add(point, 0.5) * pixel_size
            return replace(self.at(self.picture_shape, centre, widest), is_partial=True)
        sides = np.maximum(sides, least_share * self.sides.min())
        return self.at(self.picture_shape, self.start + (low + high) / 2 * pixel_size, sides)

    def is_like(self, other: Self) -> bool:
        """Say whether another crop shows nearly the same part of the picture."""
        corners = np.array([other.start, other.start + other.sides])
        moved = corners - [self.start, self.start + self.sides]
        return bool((abs(moved) <= _SAME_CROP * self.sides).all())


def resized(plane: np.ndarray, shape: tuple[int, int] | np.ndarray) -> np.ndarray:
    """Resize an (H, W) array bilinearly, as float32."""
    image = Image.fromarray(np.ascontiguousarray(plane, np.float32))
    return np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR))
