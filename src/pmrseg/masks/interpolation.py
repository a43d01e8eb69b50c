"""Masks for the slices between two known ones."""

from collections.abc import Iterator

import numpy as np
import scipy

from pmrseg.masks.labels import values_in
from pmrseg.masks.morphology import bounds, fill_holes


def between(first: np.ndarray, last: np.ndarray, count: int) -> np.ndarray:
    """(count, H, W) labels in which each label's outline moves evenly from one to the other."""
    planes, shapes = np.zeros((count, *first.shape), first.dtype), []
    for label in values_in(first) | values_in(last):
        either = (first == label) | (last == label)
        box = bounds(either, margin=max(either[bounds(either)].shape) // 2 + 1)
        # With whatever it encloses, which is drawn over it, so that no gap opens between them.
        ends = [fill_holes(end[box] == label) & (end[box] != 0) for end in (first, last)]
        shapes.append((sum(end.sum() for end in ends), label, box, ends))
    for _, label, box, ends in sorted(shapes, key=lambda shape: -shape[0]):
        for plane, marked in zip(planes, _morphed(ends, count), strict=True):
            plane[box][marked] = label
    return planes


def _morphed(ends: list[np.ndarray], count: int) -> Iterator[np.ndarray]:
    depths, drift = [_depth(end) for end in ends if end.any()], np.zeros(2)
    if len(depths) == 1:  # it tapers to nothing
        depths.insert(int(ends[0].any()), depths[0] - depths[0].max())
    else:
        drift = np.subtract(*(scipy.ndimage.center_of_mass(end) for end in ends[::-1]))
    for share in np.linspace(0, 1, count + 2)[1:-1]:
        start, stop = (
            scipy.ndimage.shift(depth, way * drift, order=1, mode="nearest")
            for depth, way in zip(depths, (share, share - 1), strict=True)
        )
        yield (1 - share) * start + share * stop > 0


def _depth(marked: np.ndarray) -> np.ndarray:
    """The distance to the outline, negative outside it."""
    inside = scipy.ndimage.distance_transform_edt(np.pad(marked, 1))[1:-1, 1:-1]
    return np.where(marked, inside - 0.5, 0.5 - scipy.ndimage.distance_transform_edt(~marked))
