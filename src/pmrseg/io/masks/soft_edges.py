"""Masks that were resized or drawn with a soft brush, whose edges blend the classes' values."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from pmrseg.core.classes import MAX_CLASSES
from pmrseg.io.masks.meaning import Source, packed, rgb_of, unpacked

_SAMPLED_PLANES = 4
_LEVELS_APART = 24  # of 255
_BLEND_PX = 4  # how far from a flat area its value may still show


@dataclass(frozen=True)
class Texture:
    """Which of a mask's values fill areas, and whether the others look like blends of those."""

    flat_values: frozenset[int]
    is_soft: bool

    @classmethod
    def of(cls, values: np.ndarray, counts: Mapping[int, int]) -> Self:
        """Look at the fullest planes of a mask, whose pixels by value are `counts`."""
        if len(counts) < 3 or max(counts) <= MAX_CLASSES:
            return cls(frozenset(counts), False)
        planes = values.reshape(-1, *values.shape[-2:])
        fullest = np.argsort([np.count_nonzero(plane) for plane in planes])[-_SAMPLED_PLANES:]
        sample = planes[fullest].reshape(-1, planes.shape[-1])
        # An opening by 2 x 2 keeps the pixels that lie in a square of one value.
        corner = _is_flat(sample, 2)
        in_square = scipy.ndimage.binary_dilation(corner, np.ones((2, 2), bool))
        seen, in_squares = _count(sample), _count(sample[in_square])
        thick = {value for value, count in seen.items() if in_squares[value] > 0.5 * count}
        flat = thick & set(_count(sample[_is_flat(sample, 3)]))

        blends = set(seen) - thick - {0, max(counts)}
        is_soft = False
        if len(blends) >= max(2, len(flat)) and max(blends) > MAX_CLASSES:
            # Thin objects border on the background. Blends border on one another.
            marked = np.where(sample == 0, sample.max(), sample)
            lower = scipy.ndimage.minimum_filter(marked, 3) < sample
            higher = scipy.ndimage.maximum_filter(sample, 3) > sample
            is_soft = (lower | higher)[np.isin(sample, list(blends))].mean() > 0.6
        return cls(frozenset(flat), bool(is_soft) or _was_soft_and_enlarged(counts))


def _is_flat(values: np.ndarray, side: int) -> np.ndarray:
    lowest = scipy.ndimage.minimum_filter(values, side)
    return np.asarray(lowest == scipy.ndimage.maximum_filter(values, side))


def _count(values: np.ndarray) -> Counter[int]:
    found, counts = np.unique(values, return_counts=True)
    return Counter(dict(zip(found.tolist(), counts.tolist(), strict=True)))


def _was_soft_and_enlarged(counts: Mapping[int, int]) -> bool:
    """Say whether a mask is mostly full white, with a long tail of greys that reaches up to it."""
    if max(counts) != 255 or len(counts) <= MAX_CLASSES or sorted(counts)[-2] < 240:
        return False
    marked = sum(count for value, count in counts.items() if value)
    return counts[255] > 0.3 * marked


def levels_among(flat_pixels: Counter[Source], seen: Sequence[Source]) -> tuple[Source, ...]:
    """Choose the values that were blended, from those that fill areas and all that were seen."""
    is_deep = any(isinstance(source, int) and source > 255 for source in seen)
    apart = _LEVELS_APART * (257 if is_deep else 1)
    levels: list[Source] = []
    for source, pixels in flat_pixels.most_common():
        is_speck = len(levels) > 1 and pixels < 0.02 * flat_pixels[levels[1]]
        if not is_speck and all(distance(source, level) > apart for level in levels):
            levels.append(source)
    levels = levels[: MAX_CLASSES + 1] or [0]
    # Lines that are thinner than the blur fill no area, and may never reach their full value.
    farthest = max(seen, key=lambda source: distance(source, levels[0]))
    if distance(farthest, levels[0]) > 1.4 * max(distance(each, levels[0]) for each in levels):
        is_nearly_white = isinstance(farthest, int) and 128 <= farthest <= 255
        levels.append(255 if is_nearly_white else farthest)
    return tuple(levels)


def distance(one: Source, other: Source) -> int:
    """Give the largest difference between two colours' or greys' channels."""
    return max(abs(a - b) for a, b in zip(rgb_of(one), rgb_of(other), strict=True))


def sharpened(values: np.ndarray, levels: Sequence[Source], is_colour: bool) -> np.ndarray:
    """Give each pixel the likest of the levels that are found near it."""
    if not is_colour:
        levels = [level for level in levels if isinstance(level, int)] or [0]
    colours = np.array([rgb_of(level) for level in sorted(levels, key=rgb_of, reverse=True)])
    stored = packed(colours) if is_colour else colours[:, 0]
    sharp = np.empty(values.shape, np.min_scalar_type(int(np.abs(stored).max())))
    for plane in np.ndindex(values.shape[:-2]):
        channels = unpacked(values[plane]) if is_colour else (values[plane],)
        best = np.full(values.shape[-2:], np.inf, np.float32)
        for colour, value in zip(colours.astype(np.float32), stored, strict=True):
            cost = sum(
                (channel - part) ** 2 for channel, part in zip(channels, colour, strict=False)
            )
            # A blend of the darkest and the brightest level passes through those between.
            if len(levels) > 2:
                core = scipy.ndimage.minimum_filter(cost < _LEVELS_APART, 3)
                is_near = scipy.ndimage.maximum_filter(core, 2 * _BLEND_PX + 1)
                is_between = not is_colour and stored.min() < value < stored.max()
                if is_between or (is_colour and core.any()):
                    cost = np.where(is_near, cost, cost + 1e11)
            sharp[plane][cost < best] = value
            best = np.minimum(best, cost)
    return sharp
