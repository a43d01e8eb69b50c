"""Masks whose numbers count objects."""

import numpy as np
import scipy
import skimage

from pmrseg.core.errors import ImageError
from pmrseg.core.probabilities import SURE, log_odds
from pmrseg.core.progress import OnProgress, each, ignore_progress

_TOUCHING = np.ones((3, 3), bool)
_WAIST = 0.82  # two objects meet where the pass is lower than this share of the lower hill
_BELIEF_WEIGHT = 0.1
_FAINT = 2.2  # log-odds of 90%
_BLUR_PX = 0.8
_LEAST_RADIUS = 2
_CUTS = np.linspace(0, np.pi, 36, endpoint=False)


def split_objects(
    mask: np.ndarray,
    probabilities: np.ndarray | None = None,
    on_progress: OnProgress = ignore_progress,
) -> np.ndarray:
    """Number the objects from 1, and part those that touch at a waist.

    A model's `chances` show the seams better, and objects that it barely believes in are left out.
    In a stack, an object keeps its number for as long as it overlaps itself from plane to plane.
    """
    numbers, count = np.zeros(mask.shape, np.uint16), 0
    for plane in each(list(np.ndindex(mask.shape[:-2])), on_progress):
        pieces = _split_plane(
            mask[plane] != 0, None if probabilities is None else probabilities[plane]
        )
        known = np.zeros(pieces.max() + 1, np.intp)
        if plane and plane[-1]:
            before = numbers[*plane[:-1], plane[-1] - 1]
            forward, back = _partners(before, pieces), _partners(pieces, before)
            known = np.where(forward[back] == np.arange(len(back)), back, 0)
        count = _fill_up(known, count)
        numbers = numbers.astype(
            np.promote_types(numbers.dtype, np.min_scalar_type(count)), copy=False
        )
        numbers[plane] = known.astype(numbers.dtype)[pieces]
    return numbers


def renumbered(numbers: np.ndarray, marked: np.ndarray, highest: int) -> np.ndarray:
    """Numbers for another outline. What is added joins its object, or gets a number of its own."""
    kept = np.where(marked, numbers, 0).astype(np.uint32)
    for plane in np.ndindex(marked.shape[:-2]):
        if (added := marked[plane] & (numbers[plane] == 0)).any():
            clumps, _ = scipy.ndimage.label(marked[plane], _TOUCHING)
            pieces = _split_plane(np.isin(clumps, np.unique(clumps[added])))
            known = _partners(pieces, kept[plane])
            highest = _fill_up(known, highest)
            kept[plane][added] = known[pieces[added]]
    return kept


def far_side(inside: np.ndarray, point: tuple[int, int]) -> np.ndarray:
    """The smaller part of an (H, W) object, when it is cut by the shortest line through a point."""
    (box,) = scipy.ndimage.find_objects(inside.view(np.uint8))
    part, centre = np.pad(inside[box], 2), np.subtract(point, [s.start - 2 for s in box])
    steps = np.arange(0, np.hypot(*part.shape), 0.5)
    ways = np.stack([np.sin(_CUTS), np.cos(_CUTS)])[..., None] * steps
    rays = centre[:, None, None, None] + np.stack([ways, -ways], 1)  # (axis, side, angle, step)
    reach = scipy.ndimage.map_coordinates(part, rays, order=0).argmin(-1)
    angle, cut = reach.sum(0).argmin(), np.zeros_like(part)
    for side in (0, 1):
        cut[*rays[:, side, angle, : reach[side, angle] + 1].round().astype(int)] = True
    pieces, count = scipy.ndimage.label(part & ~cut)
    if count < 2:
        raise ImageError("No cut there parts the object: click where the two meet.")
    pieces = skimage.segmentation.watershed(cut.view(np.uint8), pieces, mask=part)
    far = np.zeros_like(inside)
    far[box] = (pieces == np.argsort(np.bincount(pieces[part]))[-2])[2:-2, 2:-2]
    return far


def _split_plane(marked: np.ndarray, probabilities: np.ndarray | None = None) -> np.ndarray:
    clumps, _ = scipy.ndimage.label(marked, _TOUCHING)
    numbers, count = np.zeros_like(clumps), 0
    for number, box in enumerate(scipy.ndimage.find_objects(clumps), start=1):
        inside = clumps[box] == number
        belief = (
            np.full(inside.shape, SURE) if probabilities is None else log_odds(probabilities[box])
        )
        pieces = _split_clump(inside, belief)
        for own in range(1, pieces.max() + 1):
            if belief[piece := pieces == own].max() > _FAINT:
                numbers[box][piece] = count = count + 1
    return numbers


def _split_clump(inside: np.ndarray, belief: np.ndarray) -> np.ndarray:
    """Each hill is an object. It is high where the clump is wide, and where the model is sure."""
    depth = scipy.ndimage.distance_transform_edt(np.pad(inside, 1))
    depth = scipy.ndimage.gaussian_filter(depth, _BLUR_PX)[1:-1, 1:-1]
    height = inside * depth * np.exp(_BELIEF_WEIGHT * belief)
    peaks = (depth > _LEAST_RADIUS) & inside & (height == scipy.ndimage.maximum_filter(height, 3))
    if peaks.sum() > 1:
        # A hill's top is all that lies less than a waist's dip below its peak.
        floor = skimage.morphology.reconstruction(_WAIST * height, height)
        tops, _ = scipy.ndimage.label(inside & (height > floor), _TOUCHING)
        own = np.unique(tops[peaks & (floor == _WAIST * height)])
        cores, count = scipy.ndimage.label(np.isin(tops, own), _TOUCHING)
        if count > 1:
            return skimage.segmentation.watershed(-height, cores, mask=inside, connectivity=2)
    return inside.view(np.uint8)


def _partners(pieces: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each number of `pieces`, the number of `others` that overlaps it most, or 0."""
    both = (pieces > 0) & (others > 0)
    pairs, sizes = np.unique(pieces[both].astype(np.int64) << 32 | others[both], return_counts=True)
    pairs, partners = pairs[sizes.argsort()], np.zeros(int(pieces.max()) + 1, np.intp)
    partners[pairs >> 32] = pairs & 0xFFFFFFFF
    return partners


def _fill_up(known: np.ndarray, highest: int) -> int:
    """Give new numbers to the pieces that have none, and say which is the highest now."""
    new = np.flatnonzero(known[1:] == 0) + 1
    known[new] = highest + 1 + np.arange(len(new))
    return highest + len(new)
