"""Judging the seams that a watershed has drawn: which part two objects, and which cut one."""

from typing import NamedTuple

import numpy as np
import scipy

# A logistic regression on the three features of a seam, fitted on DSB2018's training images.
_WEIGHTS = np.array([0.55, 1.45, 0.8])
_BIAS = -1.15
_NARROW_NECK = 0.7  # a seam's length, over the square root of the smaller piece's area
_MOST_PIECES = 3  # in a typical object: in dense tissue, a typical clump is many objects
_LEAST_MISFIT = 0.005  # even a true ellipse is drawn in pixels


class _Seams(NamedTuple):
    pairs: np.ndarray  # (2, N) numbers of the pieces on either side
    lengths: np.ndarray  # in pixels
    peaks: np.ndarray  # the highest logit along each


def without_false_seams(pieces: np.ndarray, clumps: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """Join the touching pieces that are likely to be one object, and number them again from 1.

    All three arrays are (H, W). `clumps` number a mask's connected components, `pieces` number
    the parts that they were cut into, and `logits` are those of the model that made the mask.
    """
    seams = _find_seams(pieces, logits)
    if not seams.pairs.size:
        return pieces
    first, second = seams.pairs[:, ~_are_true(seams, pieces, clumps, logits)]
    count = int(pieces.max()) + 1
    joins = scipy.sparse.coo_array((np.ones(len(first)), (first, second)), shape=(count, count))
    _, numbers = scipy.sparse.csgraph.connected_components(joins, directed=False)
    return numbers[pieces]


def _find_seams(pieces: np.ndarray, logits: np.ndarray) -> _Seams:
    touching, values = [], []
    for here, there in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        one, other = pieces[here], pieces[there]
        on_seam = np.nonzero((one != other) & (one > 0) & (other > 0))
        touching.append(np.sort([one[on_seam], other[on_seam]], axis=0))
        values.append(np.maximum(logits[here][on_seam], logits[there][on_seam]))
    pairs, seam_numbers = np.unique(np.hstack(touching), axis=1, return_inverse=True)
    return _Seams(pairs, np.bincount(seam_numbers), _highest(np.hstack(values), seam_numbers))


def _are_true(
    seams: _Seams, pieces: np.ndarray, clumps: np.ndarray, logits: np.ndarray
) -> np.ndarray:
    """Say which seams part two objects.

    One at a narrow neck does. For the others, three features speak for two objects, and none of
    them depends on the image's scale:

    - how far the logits dip between the pieces;
    - how large the pieces are together, against a typical object of the image;
    - how much more like an ellipse each is alone than they are together.
    """
    rows, columns = np.nonzero(pieces)
    numbers = pieces[rows, columns]
    terms = (None, rows, columns, rows**2, columns**2, rows * columns)
    moments = np.array([np.bincount(numbers, term) for term in terms])
    areas, apart = moments[0], moments[:, seams.pairs]
    together = apart.sum(1)
    typical_clump = np.median(np.bincount(clumps[rows, columns])[1:])
    typical_area = min(typical_clump, _MOST_PIECES * np.median(areas[1:]))

    dip = _highest(logits[rows, columns], numbers)[seams.pairs].min(0) - seams.peaks
    size = np.log(together[0] / typical_area)
    roundness = np.log(_ellipse_misfit(together) / _ellipse_misfit(apart).max(0))
    is_narrow = seams.lengths < _NARROW_NECK * np.sqrt(areas[seams.pairs].min(0))
    return is_narrow | (_WEIGHTS @ [dip, size, roundness] + _BIAS > 0)


def _highest(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Give the highest value of each group, by the group's number."""
    highest = np.full(groups.max(initial=-1) + 1, -np.inf, values.dtype)
    np.maximum.at(highest, groups, values)
    return highest


def _ellipse_misfit(moments: np.ndarray) -> np.ndarray:
    """Give the share by which a region is smaller than the ellipse that has its moments."""
    area = moments[0]
    row, column, row_squared, column_squared, product = moments[1:] / area
    # A pixel's own variance is a twelfth.
    down, across = row_squared - row**2 + 1 / 12, column_squared - column**2 + 1 / 12
    ellipse_area = 4 * np.pi * np.sqrt(down * across - (product - row * column) ** 2)
    return np.maximum(1 - area / ellipse_area, 0) + _LEAST_MISFIT
