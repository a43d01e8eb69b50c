"""Tidying one class of a mask.

Each tool takes (..., H, W) labels of that class alone, and says which pixels it should have.
"""

from collections.abc import Callable
from functools import wraps

import numpy as np
import scipy

type Tool = Callable[[np.ndarray], np.ndarray]

_SPECK_OF_OBJECT, _SPECK_OF_PLANE = 0.1, 0.001
_PIXELS_A_STEP = 1000  # of the longer side: a step is one pixel, and more in a larger image


def bounds(marked: np.ndarray, margin: int = 0) -> tuple[slice, ...]:
    """Find the box around whatever is marked. It is empty if nothing is."""
    box = []
    for axis in range(marked.ndim):
        held = np.flatnonzero(marked.any(tuple(n for n in range(marked.ndim) if n != axis)))
        if held.size:
            box.append(slice(max(int(held[0]) - margin, 0), int(held[-1]) + 1 + margin))
        else:
            box.append(slice(0))
    return tuple(box)


def enclosing_label(mask: np.ndarray, label: int) -> int:
    """Find the label around most of a class: 0, unless the class lies within another."""
    labels = mask[bounds(mask == label, 1)]
    own = labels == label
    return int(np.bincount(labels[grown(own, 1) & ~own], minlength=1).argmax())


def with_class(mask: np.ndarray, label: int, marked: np.ndarray) -> np.ndarray:
    """Copy a mask with a new outline for one class, which takes nothing from its neighbours."""
    enclosing = enclosing_label(mask, label) if mask.max() > 1 else 0
    changed = mask.copy()
    np.putmask(changed, (mask == label) & ~marked, enclosing)
    np.putmask(changed, marked & ((mask == 0) | (mask == enclosing)), label)
    return changed


def object_at(mask: np.ndarray, point: tuple[int, ...]) -> np.ndarray:
    """Mark the connected object that holds a point."""
    from skimage.morphology import label  # slow to import

    pieces = label(mask == mask[point])
    return pieces == pieces[point]


def grown(marked: np.ndarray, pixels: int) -> np.ndarray:
    """Dilate each plane by an octagon, which is nearly as round as a disc and far quicker."""
    square, cross = round(0.41 * pixels), scipy.ndimage.generate_binary_structure(2, 1)
    if square:
        marked = scipy.ndimage.maximum_filter(marked, 2 * square + 1, axes=(-2, -1))
    cross = cross.reshape((1,) * (marked.ndim - 2) + (3, 3))
    return scipy.ndimage.binary_dilation(marked, cross, pixels - square)


def _by_plane(tool: Callable[[np.ndarray, int], np.ndarray]) -> Tool:
    """Make a tool of a function that changes the marked part of one plane by a step."""

    @wraps(tool)
    def each_plane(labels: np.ndarray) -> np.ndarray:
        marked, step = labels != 0, max(1, round(max(labels.shape[-2:]) / _PIXELS_A_STEP))
        for plane in marked.reshape(-1, *marked.shape[-2:]):
            part = plane[bounds(plane, 6 * step)]
            if part.size:
                part[:] = tool(part, step)
        return marked

    return each_plane


@_by_plane
def fill_holes(marked: np.ndarray, step: int) -> np.ndarray:
    """Mark whatever is wholly enclosed."""
    gaps, _ = scipy.ndimage.label(np.pad(~marked, 1, constant_values=True))
    return (gaps != gaps[0, 0])[1:-1, 1:-1]


@_by_plane
def smooth(marked: np.ndarray, step: int) -> np.ndarray:
    """Round off the outline."""
    shades = marked.astype(np.float32)
    for _ in range(2):
        shades = scipy.ndimage.uniform_filter(shades, 2 * step + 1)
    return shades > 0.5


@_by_plane
def grow(marked: np.ndarray, step: int) -> np.ndarray:
    """Move the outline outwards by one step."""
    return grown(marked, step)


@_by_plane
def shrink(marked: np.ndarray, step: int) -> np.ndarray:
    """Move the outline inwards by one step."""
    return ~grown(~marked, step)


def keep_largest(labels: np.ndarray) -> np.ndarray:
    """Remove every object but the largest."""
    return _chosen(labels, lambda sizes: np.arange(len(sizes)) == sizes.argmax())


def drop_specks(labels: np.ndarray) -> np.ndarray:
    """Remove the objects that are small against both a typical object and the picture."""

    def large(sizes: np.ndarray) -> np.ndarray:
        typical = np.quantile(sizes, 0.5, weights=sizes, method="inverted_cdf")
        plane = labels.shape[-2] * labels.shape[-1]
        return sizes >= min(_SPECK_OF_OBJECT * typical, _SPECK_OF_PLANE * plane)

    return _chosen(labels, large)


def _chosen(labels: np.ndarray, choose: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Keep the objects that `choose` picks, given the size of each."""
    from skimage.morphology import label  # slow to import

    marked = labels != 0
    box = bounds(marked)
    part = marked[box]
    if part.size:
        objects = label(labels[box])[part] - 1
        part[part.copy()] = choose(np.bincount(objects))[objects]
    return marked
