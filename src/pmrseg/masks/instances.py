"""Instance masks, whose numbers count objects: numbering them, and parting those that touch."""

import numpy as np
import scipy
import skimage

from pmrseg.core.errors import ImageError
from pmrseg.core.probabilities import SURE, log_odds
from pmrseg.core.progress import OnProgress, each, ignore_progress
from pmrseg.masks.seams import without_false_seams

_TOUCHING = np.ones((3, 3), bool)
# Two objects meet where the pass between their hills is under this share of the lower one.
_WAIST_BY_SHAPE = 0.82
_WAIST_WITH_LOGITS = 0.92  # this cuts too often, and the logits then tell which seams are false
_LOGIT_WEIGHT = 0.15
_LEAST_EVIDENCE = 100  # the sum of the logits over a piece that is split off
_BLUR_PX = 0.8
_LEAST_RADIUS = 2
_CUTS = np.linspace(0, np.pi, 36, endpoint=False)


def split_objects(
    mask: np.ndarray,
    probabilities: np.ndarray | None = None,
    on_progress: OnProgress = ignore_progress,
) -> np.ndarray:
    """Number the objects from 1, and part those that touch at a waist.

    The same pixels stay marked. A model's packed `probabilities` show the seams better.
    In a stack, an object keeps its number for as long as it overlaps itself from plane to plane.
    """
    numbers: np.ndarray = np.zeros(mask.shape, np.uint16)
    count = 0
    for plane in each(list(np.ndindex(mask.shape[:-2])), on_progress):
        own_probabilities = None if probabilities is None else probabilities[plane]
        pieces = _split_plane(mask[plane] != 0, own_probabilities)
        known = np.zeros(pieces.max() + 1, np.intp)
        if plane and plane[-1]:
            before = numbers[*plane[:-1], plane[-1] - 1]
            forward, back = _partners(before, pieces), _partners(pieces, before)
            known = np.where(forward[back] == np.arange(len(back)), back, 0)
        count = _fill_up(known, count)
        if count > np.iinfo(numbers.dtype).max:
            numbers = numbers.astype(np.uint32)
        numbers[plane] = known.astype(numbers.dtype)[pieces]
    return numbers


def renumbered(numbers: np.ndarray, marked: np.ndarray, highest: int) -> np.ndarray:
    """Carry numbers over to another outline. What is added joins its object, or is a new one."""
    kept = np.where(marked, numbers, 0).astype(np.uint32)
    for plane in np.ndindex(marked.shape[:-2]):
        added = marked[plane] & (numbers[plane] == 0)
        if added.any():
            clumps, _ = scipy.ndimage.label(marked[plane], _TOUCHING)
            pieces = _split_plane(np.isin(clumps, np.unique(clumps[added])))
            known = _partners(pieces, kept[plane])
            highest = _fill_up(known, highest)
            kept[plane][added] = known[pieces[added]]
    return kept


def far_side(inside: np.ndarray, point: tuple[int, int]) -> np.ndarray:
    """Cut an (H, W) object by the shortest line through a point, and give the smaller part."""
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
    if probabilities is None:
        return _split_clumps(clumps, np.broadcast_to(SURE, marked.shape), _WAIST_BY_SHAPE)
    logits = log_odds(probabilities)
    return without_false_seams(_split_clumps(clumps, logits, _WAIST_WITH_LOGITS), clumps, logits)


def _split_clumps(clumps: np.ndarray, logits: np.ndarray, waist: float) -> np.ndarray:
    numbers, count = np.zeros_like(clumps), 0
    for number, box in enumerate(scipy.ndimage.find_objects(clumps), start=1):
        inside = clumps[box] == number
        pieces = _split_clump(inside, logits[box], waist)
        numbers[box][inside] = count + pieces[inside].astype(numbers.dtype)
        count += int(pieces.max())
    return numbers


def _split_clump(inside: np.ndarray, logits: np.ndarray, waist: float) -> np.ndarray:
    """Number a clump's objects by a watershed of the hills in a landscape.

    The landscape is high where the clump is wide, and where the model is sure.
    """
    from skimage.morphology import reconstruction  # slow to import

    depth = scipy.ndimage.distance_transform_edt(np.pad(inside, 1))
    depth = scipy.ndimage.gaussian_filter(depth, _BLUR_PX)[1:-1, 1:-1]
    height = inside * depth * np.exp(_LOGIT_WEIGHT * logits)
    peaks = (depth > _LEAST_RADIUS) & inside & (height == scipy.ndimage.maximum_filter(height, 3))
    if peaks.sum() < 2:
        return inside.view(np.uint8)
    # A hill's top is all that lies less than a waist's dip below its peak.
    floor = reconstruction(waist * height, height)
    tops, _ = scipy.ndimage.label(inside & (height > floor), _TOUCHING)
    highest = np.unique(tops[peaks & (floor == waist * height)])
    markers, count = scipy.ndimage.label(np.isin(tops, highest[highest > 0]), _TOUCHING)
    if count < 2:
        return inside.view(np.uint8)
    pieces = skimage.segmentation.watershed(-height, markers, mask=inside, connectivity=2)
    # A piece that is too slight to be an object goes to its neighbours.
    is_slight = np.bincount(pieces[inside], logits[inside]) < _LEAST_EVIDENCE
    if not is_slight[1:].any():
        return pieces
    markers, count = scipy.ndimage.label(~is_slight[markers], _TOUCHING)
    if count < 2:
        return inside.view(np.uint8)
    return skimage.segmentation.watershed(-height, markers, mask=inside, connectivity=2)


def _partners(pieces: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Give, for each number of `pieces`, the number of `others` that overlaps it most, or 0."""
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
