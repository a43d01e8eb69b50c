"""Between the pixels of one plane and the closed polygons around them."""

from collections.abc import Sequence

import numpy as np
import skimage

from pmrseg.core.errors import ImageError

_MAX_CROSSINGS = 20_000_000
_ON_A_CENTRE = 0.02  # in pixels


def trace(inside: np.ndarray) -> list[np.ndarray]:
    """Outline each region as (n, 2) rows and columns, halfway between the pixels' centres.

    A hole is joined to its region's outline by a cut of no width. So the outlines give the same
    pixels to a reader that adds them up as to one that subtracts those inside others.
    """
    padded = np.pad(inside, 1)
    outlines = []
    holes: dict[tuple[float, float], np.ndarray] = {}  # by the corner at which their cut starts
    for closed in skimage.measure.find_contours(padded, 0.5):
        corners = np.roll(closed[:-1], -int(closed[:-1, 0].argmin()), axis=0)
        row, column = int(corners[0, 0]), int(corners[0, 1])
        if padded[row, column]:  # the region lies above its topmost corner
            row -= int(padded[row::-1, column].argmin())
            holes[row + 0.5, column] = corners
        else:
            outlines.append(corners)
    return [_without_straight_corners(_with_holes(outline, holes)) - 1 for outline in outlines]


def _with_holes(outline: np.ndarray, holes: dict[tuple[float, float], np.ndarray]) -> np.ndarray:
    if not holes:
        return outline
    corners, waiting = [], list(map(tuple, outline[::-1].tolist()))
    while waiting:
        corners.append(waiting.pop())
        hole = holes.pop(corners[-1], None)
        if hole is not None:
            detour = [*map(tuple, hole.tolist()), tuple(hole[0].tolist()), corners[-1]]
            waiting += detour[::-1]
    return np.array(corners)


def _without_straight_corners(corners: np.ndarray) -> np.ndarray:
    steps = np.roll(corners, -1, axis=0) - corners
    return np.asarray(corners[(steps != np.roll(steps, 1, axis=0)).any(1)])


def fill(polygons: Sequence[np.ndarray], shape: tuple[int, int]) -> np.ndarray:
    """Mark the pixels whose centres lie inside an odd number of some (n, 2) polygons."""
    starts = np.vstack(polygons)
    ends = np.vstack([np.roll(polygon, -1, axis=0) for polygon in polygons])
    # Some programs run their outlines through the centres of a region's outermost pixels.
    through_centres = np.abs(starts - starts.round()).max() < _ON_A_CENTRE
    if through_centres:
        starts, ends = starts.round(), ends.round()

    top, bottom = np.ceil(np.sort([starts[:, 0], ends[:, 0]], axis=0)).clip(0, shape[0]).astype(int)
    edges, steps = _each_step(bottom - top)
    rows, start, end = top[edges] + steps, starts[edges], ends[edges]
    slopes = (end[:, 1] - start[:, 1]) / (end[:, 0] - start[:, 0])
    columns = np.ceil((start[:, 1] + (rows - start[:, 0]) * slopes).round(3)).clip(0, shape[1])
    crossed = np.zeros((shape[0], shape[1] + 1), bool)
    np.logical_xor.at(crossed, (rows, columns.astype(int)), True)
    inside = np.logical_xor.accumulate(crossed, axis=1)[:, :-1]

    if through_centres:
        moves = (ends - starts).astype(int)
        counts = np.gcd(*moves.T).clip(1)
        edges, steps = _each_step(counts)
        centres = starts[edges].astype(int) + moves[edges] // counts[edges, None] * steps[:, None]
        inside[*centres[((centres >= 0) & (centres < shape)).all(1)].T] = True
    return inside


def _each_step(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """List every edge as often as its count says, each time with the number of the step."""
    if counts.sum() > _MAX_CROSSINGS:
        raise ImageError("A contour is too long and tangled to be filled.")
    edges = np.repeat(np.arange(len(counts)), counts)
    return edges, np.arange(len(edges)) - (np.cumsum(counts) - counts)[edges]
