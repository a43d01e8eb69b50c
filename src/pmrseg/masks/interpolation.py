"""Masks for the slices between two known ones."""

from collections.abc import Iterator

import numpy as np
import scipy

from pmrseg.masks.labels import values_in
from pmrseg.masks.morphology import bounds, fill_holes


def between(first: np.ndarray, last: np.ndarray, count: int) -> np.ndarray:
    """Make (count, H, W) labels whose outlines move evenly from one (H, W) mask to the other."""
    planes, shapes = np.zeros((count, *first.shape), first.dtype), []
    for label in values_in(first) | values_in(last):
        either = (first == label) | (last == label)
        box = bounds(either, margin=max(either[bounds(either)].shape) // 2 + 1)
        # A class is morphed with those that it encloses, so that no gap opens between them.
        ends = [fill_holes(end[box] == label) & (end[box] != 0) for end in (first, last)]
        shapes.append((sum(end.sum() for end in ends), label, box, ends))
    for _, label, box, ends in sorted(shapes, key=lambda shape: -shape[0]):
        for plane, marked in zip(planes, _morphed(ends, count), strict=True):
            plane[box][marked] = label
    return planes


def _morphed(ends: list[np.ndarray], count: int) -> Iterator[np.ndarray]:
    """Blend two shapes' signed distances, while moving one's centre to the other's."""
    first, last = ends
    drift = np.zeros(2)
    if first.any() and last.any():
        start, stop = _signed_distance(first), _signed_distance(last)
        drift = np.subtract(scipy.ndimage.center_of_mass(last), scipy.ndimage.center_of_mass(first))
    elif first.any():  # it tapers to nothing
        start = _signed_distance(first)
        stop = start - start.max()
    else:
        stop = _signed_distance(last)
        start = stop - stop.max()
    for share in np.linspace(0, 1, count + 2)[1:-1]:
        moved_on = scipy.ndimage.shift(start, share * drift, order=1, mode="nearest")
        moved_back = scipy.ndimage.shift(stop, (share - 1) * drift, order=1, mode="nearest")
        yield (1 - share) * moved_on + share * moved_back > 0


def _signed_distance(marked: np.ndarray) -> np.ndarray:
    """Give each pixel's distance to the outline, which is negative outside it."""
    inside = scipy.ndimage.distance_transform_edt(np.pad(marked, 1))[1:-1, 1:-1]
    return np.where(marked, inside - 0.5, 0.5 - scipy.ndimage.distance_transform_edt(~marked))
